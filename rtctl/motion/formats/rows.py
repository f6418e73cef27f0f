"""The rows under a header, as columns. Shared by CSV, OpenSim and TRC tables."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl.motion.formats.numbers import decimal_mark, is_number, parse_number
from rtctl.motion.formats.text import Separator, is_row, split_cells
from rtctl.motion.recording import Floats
from rtctl.motion.size import check_shape
from rtctl_safety.errors import InputError

# Odd cells send only their own block down the slow path, and memory stays near the file's size.
_BLOCK_CELLS = 20_000
# The numbers found so far (columns x rows), and by column the cells that are still to be parsed.
_Block = tuple[Floats | float, Mapping[int, Sequence[str]]]


class Layout(NamedTuple):
    names: list[str]
    separator: Separator
    first_row: int
    units: Sequence[str] = ()
    # Some formats leave out a row's trailing empty cells.
    short_rows: bool = False


class Columns(NamedTuple):
    values: Floats  # columns x rows
    text: dict[int, NDArray[np.str_]]
    lines: NDArray[np.intp]


def read_rows(path: Path, lines: list[str], layout: Layout, decimal: str | None) -> Columns:
    kept = [i for i in range(layout.first_row, len(lines)) if is_row(lines[i])]
    if not kept:
        raise InputError(f"{path}, line {layout.first_row}: no rows under the header; the file may be truncated")
    check_shape(path, len(kept), len(layout.names))
    rows = [lines[i] for i in kept]
    mark = decimal or _find_decimal_mark(path, rows, layout.separator)
    table = _Table(path, layout, rows, np.array(kept) + 1, mark, grouped=decimal is not None)
    columns = table.parse()
    if kept[-1] == len(lines) - 1:
        table.check_unterminated_last_row()
    return columns


def check_row_count(path: Path, lines: NDArray[np.intp], promised: int, key: str, spare: int = 1) -> list[str]:
    """Refuse fewer rows than a header promises, or note the miscount. Real headers are often one over."""
    if len(lines) < promised - spare:
        raise InputError(
            f"{path}, line {lines[-1]}: the file is truncated: it ends after {len(lines)} rows, "
            f"and its header promises {promised}; if rows were removed on purpose, correct {key}"
        )
    return [] if len(lines) == promised else [f"the header counts {promised} rows, and there are {len(lines)}"]


def _find_decimal_mark(path: Path, rows: list[str], separator: Separator) -> str:
    if not any("," in row and (separator != "," or '"' in row) for row in rows):
        return "."
    mark, suspect = decimal_mark(cell for row in rows for cell in split_cells(row, separator))
    if suspect:
        raise InputError(
            f"{path}: the comma in {suspect!r} may be a decimal mark or separate thousands; "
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
    # Cells that are not numbers, by column and row.
    words: dict[int, dict[int, str]] = field(default_factory=dict)
    # Columns in which NumPy's parser would stumble again.
    awkward: set[int] = field(default_factory=set)

    def parse(self) -> Columns:
        width = len(self.layout.names)
        values = np.empty((width, len(self.rows)))
        block = max(1, _BLOCK_CELLS // width)
        for start in range(0, len(self.rows), block):
            span = range(start, min(start + block, len(self.rows)))
            values[:, span.start : span.stop], unparsed = self._parse_plain(span) or self._split(span)
            for column, cells in unparsed.items():
                values[column, span.start : span.stop] = self._parse_cells(column, span, cells)
        return Columns(values, {column: self._as_text(column, values[column]) for column in self.words}, self.lines)

    def _parse_plain(self, span: range) -> _Block | None:
        """NumPy's compiled parser, which hands back the awkward columns' cells as they are."""
        separator, width = self.layout.separator, len(self.layout.names)
        rows = self.rows[span.start : span.stop]
        if separator and rows[0].endswith(separator) and rows[0].count(separator) >= width:
            rows = [row.removesuffix(separator) for row in rows]
        if self.decimal == ",":
            if separator == "," or self.awkward or any("." in row for row in rows):
                return None
            rows = [row.replace(",", ".") for row in rows]
        unparsed: dict[int, list[str]] = {column: [] for column in self.awkward}
        keepers: Any = {column: cells.append for column, cells in unparsed.items()}
        with contextlib.suppress(ValueError):
            values = np.loadtxt(rows, delimiter=separator, comments=None, quotechar='"', ndmin=2, converters=keepers)
            if values.shape == (len(rows), width):
                return values.T, {column: [cell.strip(' \t"') for cell in cells] for column, cells in unparsed.items()}
        return None

    def _split(self, span: range) -> _Block:
        return np.nan, dict(enumerate(zip(*map(self._cells, span), strict=True)))

    def _parse_cells(self, column: int, span: range, cells: Sequence[str]) -> Sequence[float | None]:
        """None, which NumPy stores as NaN, for a word."""
        if "" in cells:
            self.awkward.add(column)
        if self.decimal == "." and "_" not in "".join(cells):
            with contextlib.suppress(ValueError):
                return [float(cell or "nan") for cell in cells]
        parsed = {cell: parse_number(cell, self.decimal, self.grouped) for cell in set(cells)}
        if found := {row: cell for row, cell in zip(span, cells, strict=True) if parsed[cell] is None}:
            self.words.setdefault(column, {}).update(found)
        if found or self.decimal == ".":
            self.awkward.add(column)
        return [parsed[cell] for cell in cells]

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

    def _as_text(self, column: int, numbers: Floats) -> NDArray[np.str_]:
        """Among numbers, a few words or a garbled number are a mistake, not a column of text."""
        words, count = self.words[column], np.count_nonzero(~np.isnan(numbers))
        row, word = next(iter(words.items()))
        if count >= len(words) or (count and re.fullmatch(r"\W*\d[\d\W]*", word)):
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {word[:40]!r} in column "
                f"{self.layout.names[column]!r} is not a number"
                + (f'; if it groups thousands, set reference.decimal = "{self.decimal}"' if is_number(word) else "")
            )
        cells = [words.get(row) or self._cells(row)[column] for row in range(len(self.rows))]
        return np.array(cells, dtype=np.dtypes.StringDType())

    def check_unterminated_last_row(self) -> None:
        """A file cut inside its last number still parses, but that number breaks its column's pattern."""
        rows = [split_cells(row, self.layout.separator) for row in self.rows[-200:]]
        if len(rows[-1]) < min([len(self.layout.names), *map(len, rows[:-1])]):
            raise InputError(f"{self.path}, line {self.lines[-1]}: the file is truncated within this row")
        cells = [row[-1] for row in rows]
        *earlier, last = (re.sub(r"^[-+]?\d*", "", cell) for cell in cells)
        # Only a writer of fixed width keeps trailing zeros. Any other may well end on a short number.
        padded = any(re.fullmatch(r"[.,]\d+0([eE].*)?", tail) for tail in earlier)
        if padded and len(set(map(len, earlier))) == 1 and len(last) < len(earlier[0]):
            raise InputError(
                f"{self.path}, line {self.lines[-1]}: the file looks truncated: it stops at {cells[-1]!r}, "
                "with fewer digits than the rows above; if it is complete, end the file with a line break"
            )
