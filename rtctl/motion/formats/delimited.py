"""CSV, TSV and other tables of text, as people save them."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from rtctl.motion.clock import split_time, time_rank
from rtctl.motion.formats.numbers import is_number
from rtctl.motion.formats.rows import Layout, read_rows
from rtctl.motion.formats.text import Separator, is_blank, read_lines, split_cells
from rtctl.motion.recording import Channel, ReadOptions, Recording
from rtctl.motion.size import MAX_CHANNELS, check_size
from rtctl.motion.units import UNKNOWN, parse_unit, split_unit
from rtctl_safety.errors import InputError

# Ties go to the earlier one: a row of decimal commas also splits at its commas.
_SEPARATORS: tuple[Separator, ...] = ("\t", ";", "|", ",", None)
_HEADER_WITHIN_LINES = 200


def read(path: Path, options: ReadOptions) -> Recording:
    return read_table(path, read_lines(path), options)


def read_table(path: Path, lines: list[str], options: ReadOptions, start: int = 0) -> Recording:
    """The table whose header is at or below `lines[start]`."""
    layout, units = _find_header(path, lines, options, start)
    values, text, line_numbers = read_rows(path, lines, layout, options.decimal)
    columns = [
        _channel(title or f"column {index + 1}", units[index], values[index])
        for index, title in enumerate(layout.names)
        if index not in text and (title or not np.isnan(values[index]).all())
    ]
    time, channels = split_time(path, columns, options)
    words = {layout.names[index]: cells for index, cells in text.items()}
    return Recording(path, time, channels, text=words, lines=line_numbers)


def _channel(title: str, unit_below: str, values: np.ndarray) -> Channel:
    stem, unit = split_unit(title)
    name = stem if title.endswith((")", "]")) else title
    return Channel(name, unit if unit != UNKNOWN else unit_below, values)


def _find_header(path: Path, lines: list[str], options: ReadOptions, start: int) -> tuple[Layout, list[str]]:
    """Of all ways to read the first lines, the one with a time column and the most names above numbers."""
    top = list(islice((i for i in range(start, len(lines)) if not is_blank(lines[i])), _HEADER_WITHIN_LINES))
    if not top:
        raise InputError(f"{path}, line {len(lines)}: no table; the file is empty or truncated")
    widest = max(lines[index].count(mark) for index in top[:20] for mark in "\t;|,")
    check_size(path, widest, MAX_CHANNELS, "columns")

    def merit(candidate: tuple[Layout, list[str]]) -> tuple[bool, bool, int]:
        names, separator, first_row, _ = candidate[0]
        row = split_cells(lines[first_row], separator)
        timed = any(time_rank(name, options) is not None for name in names)
        return timed, len(row) >= len(names) and not any(row[len(names) :]), sum(map(bool, names))

    candidates = [found for separator in _SEPARATORS for found in _headers(lines, top, separator)]
    if not candidates:
        raise InputError(
            f"{path}, line {top[0] + 1}: expected a header that names the columns, such as "
            f"'time,joint1', with rows of numbers under it; found {lines[top[0]][:60]!r}"
        )
    return max(candidates, key=merit)


def _headers(lines: list[str], top: list[int], separator: Separator) -> Iterator[tuple[Layout, list[str]]]:
    """Each row of names that stands above numbers, with the units from a row between them."""
    above: list[list[str]] = []
    run = 0
    for index, following in pairwise([*top, top[-1]]):
        cells = split_cells(lines[index].removeprefix("#").removeprefix("%"), separator)
        if (
            lines[index].startswith("#")
            and above
            and not any(map(is_number, cells))
            and _is_remark(cells, above)
        ):
            continue
        if lines[index].startswith("#") or not _is_data(cells):
            above.append(cells)
            run = 0
            continue
        if above:
            names, units = _names_and_units(above)
            yield Layout(names, separator, index), units
        above = []
        run += 1
        if run > 10 and following:
            return


def _is_remark(cells: list[str], above: list[list[str]]) -> bool:
    return len(cells) < len(above[-1]) and len(cells) < 2


def _is_data(cells: list[str]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers > 0 and (is_number(cells[0]) or numbers > 1) and cells[0].casefold() != "time"


def _names_and_units(above: list[list[str]]) -> tuple[list[str], list[str]]:
    names, units = above[-1], [parse_unit(cell) for cell in above[-1]]
    if len(above) > 1 and 2 * sum(unit != UNKNOWN for unit in units) >= sum(map(bool, names)) > 0:
        names = above[-2]
    else:
        units = []
    while names and not names[-1]:
        names = names[:-1]
    return names, units + [UNKNOWN] * len(names)
