"""The rows under a header, as columns. Shared by CSV, OpenSim and TRC tables."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl.motion.formats.numbers import decimal_mark, parse_number
from rtctl.motion.formats.text import Separator, is_blank, split_cells
from rtctl.motion.recording import Floats
from rtctl.motion.size import check_shape
from rtctl_safety.errors import InputError

# Odd cells send only their own block down the slow path, and memory stays near the file's size.
_BLOCK_CELLS = 20_000


class Layout(NamedTuple):
    names: Sequence[str]
    separator: Separator
    first_row: int
    # Some formats leave out a row's trailing empty cells.
    short_rows: bool = False


class Columns(NamedTuple):
    values: Floats  # columns x rows
    text: dict[int, NDArray[np.str_]]
    lines: NDArray[np.intp]


def read_rows(path: Path, lines: list[str], layout: Layout, decimal: str | None) -> Columns:
    kept = [i for i in range(layout.first_row, len(lines)) if _is_row(lines[i])]
    if not kept:
        raise InputError(
            f"{path}, line {layout.first_row}: no rows under the header; the file may be truncated"
        )
    check_shape(path, len(kept), len(layout.names))
    rows = [lines[i] for i in kept]
    mark = decimal or _find_decimal_mark(path, rows, layout.separator)
    table = _Table(path, layout, rows, np.array(kept) + 1, mark, grouped=decimal is not None)
    columns = table.parse()
    if kept[-1] == len(lines) - 1:
        table.check_unterminated_last_row()
    return columns


def _is_row(line: str) -> bool:
    return line[:1].isdigit() or not (is_blank(line) or line.lstrip().startswith("#"))


def _find_decimal_mark(path: Path, rows: list[str], separator: Separator) -> str:
    if not any("," in row and (separator != "," or '"' in row) for row in rows):
        return "."
    mark, doubtful = decimal_mark(cell for row in rows for cell in split_cells(row, separator))
    if doubtful:
        raise InputError(
            f"{path}: the comma in {doubtful!r} may be a decimal mark or separate thousands; "
            'set reference.decimal to "," or "."'
        )
    return mark


@dataclass
class _Table:
    path: Path
    layout: Layout
    rows: list[str]
    lines: NDArray[np.intp]
    decimal: str
    grouped: bool

    def parse(self) -> Columns:
        width = len(self.layout.names)
        values = np.empty((width, len(self.rows)))
        words: dict[int, dict[int, str]] = {}
        block = max(1, _BLOCK_CELLS // width)
        for start in range(0, len(self.rows), block):
            span = range(start, min(start + block, len(self.rows)))
            plain = None if words else self._parse_plain(span)
            values[:, span.start : span.stop] = self._parse_cells(span, words) if plain is None else plain
        text = {column: self._as_text(column, values[column], found) for column, found in words.items()}
        return Columns(values, text, self.lines)

    def _parse_plain(self, span: range) -> Floats | None:
        """NumPy's compiled parser, for a block of nothing but numbers."""
        separator = self.layout.separator
        rows = self.rows[span.start : span.stop]
        if separator and rows[0].endswith(separator):
            rows = [row.rstrip(separator) for row in rows]
        if self.decimal == ",":
            if separator == "," or any("." in row for row in rows):
                return None
            rows = [row.replace(",", ".") for row in rows]
        with contextlib.suppress(ValueError):
            values = np.loadtxt(rows, delimiter=separator, comments=None, quotechar='"', ndmin=2)
            if values.shape == (len(rows), len(self.layout.names)):
                return values.T
        return None

    def _parse_cells(self, span: range, words: dict[int, dict[int, str]]) -> Floats:
        """Cells that are not numbers become NaN, and are added to `words` by column and row."""
        values = np.empty((len(self.layout.names), len(span)))
        for column, cells in enumerate(zip(*map(self._cells, span), strict=True)):
            if self.decimal == "." and "_" not in "".join(cells):
                with contextlib.suppress(ValueError):
                    values[column] = [float(cell or "nan") for cell in cells]
                    continue
            parsed = {cell: parse_number(cell, self.decimal, self.grouped) for cell in set(cells)}
            values[column] = [parsed[cell] for cell in cells]
            if found := {row: cell for row, cell in zip(span, cells, strict=True) if parsed[cell] is None}:
                words.setdefault(column, {}).update(found)
        return values

    def _cells(self, row: int) -> list[str]:
        width = len(self.layout.names)
        cells = split_cells(self.rows[row], self.layout.separator)
        if len(cells) == width:
            return cells
        if any(cells[width:]) or (len(cells) < width and not self.layout.short_rows):
            cut = row == len(self.rows) - 1 and len(cells) < width
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {len(cells)} cells under a header of {width} columns"
                + ("; the file is truncated" if cut else "")
            )
        return (cells + [""] * width)[:width]

    def _as_text(self, column: int, numbers: Floats, words: dict[int, str]) -> NDArray[np.str_]:
        """A few words among numbers are a mistake, not a column of text."""
        if np.count_nonzero(~np.isnan(numbers)) >= len(words):
            row, word = next(iter(words.items()))
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {word[:40]!r} in column "
                f"{self.layout.names[column]!r} is not a number (the decimal mark here is {self.decimal!r})"
            )
        cells = [words.get(row) or self._cells(row)[column] for row in range(len(self.rows))]
        return np.array(cells, dtype=np.dtypes.StringDType())

    def check_unterminated_last_row(self) -> None:
        """A file cut inside its last number still parses, but that number breaks its column's pattern."""
        cells = [split_cells(row, self.layout.separator)[-1] for row in self.rows[-20:]]
        *earlier, last = (re.sub(r"^[-+]?\d*", "", cell) for cell in cells)
        lengths = {len(tail) for tail in earlier}
        if (
            len(earlier) > 2
            and len(lengths) == 1
            and earlier[0][:1] == self.decimal
            and len(last) < min(lengths)
        ):
            raise InputError(
                f"{self.path}, line {self.lines[-1]}: the file looks truncated: it stops at {cells[-1]!r}, "
                "with fewer digits than the rows above; if it is complete, end the file with a line break"
            )
