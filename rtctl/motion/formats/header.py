"""Find a text table's separator and header among titles, comments and rows of units."""

import re
from collections.abc import Iterator
from pathlib import Path

from rtctl.config.reading import ReadOptions
from rtctl.motion.clock import time_rank
from rtctl.motion.formats.numbers import is_number, parse_number
from rtctl.motion.formats.rows import Layout
from rtctl.motion.formats.text import Separator, is_blank, is_row, split_cells
from rtctl.motion.size import MAX_CHANNELS, check_size
from rtctl.motion.units import UNKNOWN, parse_unit
from rtctl_safety.errors import InputError

# Ties go to the earlier one: a row of decimal commas also splits at its commas.
_SEPARATORS: tuple[Separator, ...] = ("\t", ";", "|", ",", None)
_HEADER_WITHIN_LINES = 200
_STARTS_WITH_NUMBER = re.compile(r'[\s"]*[-+]?[.,]?\d')


def find_layout(path: Path, lines: list[str], options: ReadOptions, start: int) -> Layout:
    """Of all ways to read the first lines: one with a time column, that fits its rows, with most names."""
    top = _top_lines(lines, start)
    if not top:
        raise InputError(f"{path}, line {len(lines)}: no table; the file is empty or truncated")
    check_size(path, max(lines[i].count(mark) for i in top for mark in "\t;|,"), MAX_CHANNELS, "columns")

    def merit(layout: Layout) -> tuple[bool, bool, int]:
        row, width = split_cells(lines[layout.first_row], layout.separator), len(layout.names)
        fits = len(row) >= width and not any(row[width:])
        return _has_time(layout.names, options), fits, sum(map(_is_word, layout.names))

    candidates = [layout for separator in _SEPARATORS for layout in _layouts(lines, top, separator, options)]
    if not any(any(merit(layout)[:2]) for layout in candidates) and (bare := _without_header(lines, top, options)):
        return bare
    if not candidates:
        raise InputError(
            f"{path}, line {top[0] + 1}: expected a header such as 'time,joint1' with rows of numbers "
            f"under it; the file starts with {lines[top[0]][:60]!r} and may be truncated"
        )
    return max(candidates, key=merit)


def _top_lines(lines: list[str], start: int) -> list[int]:
    """The lines that are not blank, until the numbers have clearly begun."""
    top, numeric_run = [], 0
    for index in range(start, len(lines)):
        if not is_blank(lines[index]):
            top.append(index)
            numeric_run = numeric_run + 1 if _STARTS_WITH_NUMBER.match(lines[index]) else 0
        if numeric_run > 10 or len(top) > _HEADER_WITHIN_LINES:
            break
    return top


def _layouts(lines: list[str], top: list[int], separator: Separator, options: ReadOptions) -> Iterator[Layout]:
    """Each row of names that stands above numbers, perhaps with a row of units between."""
    rows = {index: split_cells(lines[index], separator) for index in top if is_row(lines[index])}
    for index in top:
        # NumPy and rostopic write the header as a comment.
        names = split_cells(lines[index].lstrip("#%"), separator)
        while names and not names[-1]:
            names.pop()
        timed = _has_time(names, options)
        if not timed and (any(map(is_number, names)) or not any(map(_is_word, names))):
            continue
        below = [row for row in rows if row > index][:2]
        holds_numbers = [any(map(is_number, rows[row])) for row in below]
        if holds_numbers[:1] == [True]:
            yield Layout(names, separator, below[0])
        elif holds_numbers == [False, True]:
            units = rows[below[0]]
            if not _has_time(units, options) and (timed or any(parse_unit(u) != UNKNOWN for u in units)):
                yield Layout(names, separator, below[1], units)


def _without_header(lines: list[str], top: list[int], options: ReadOptions) -> Layout | None:
    """Numbers with at most titles above them. The columns are numbered from 1."""
    for separator in _SEPARATORS:
        for index in (index for index in top if is_row(lines[index])):
            cells = split_cells(lines[index], separator)
            is_split = separator is None or (len(cells) > 1 and (separator != options.decimal or '"' in lines[index]))
            are_values = all(parse_number(cell, ".") is not None or is_number(cell) for cell in cells)
            if is_split and are_values and any(map(is_number, cells)):
                return Layout([f"column {at + 1}" for at in range(len(cells) - (not cells[-1]))], separator, index)
            if sum(map(bool, cells)) > 1 or _STARTS_WITH_NUMBER.match(lines[index]):
                break
    return None


def _has_time(names: list[str], options: ReadOptions) -> bool:
    return any(time_rank(name, options) is not None for name in names)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell))
