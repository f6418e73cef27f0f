"""Marker trajectories in Motion Analysis's .trc format."""

from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.rows import Layout, check_row_count, read_rows
from rtctl.motion.formats.text import is_blank, read_lines, split_cells
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.units import PER_SECOND, written_unit
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    lines = read_lines(path)
    top = [index for index, line in enumerate(lines[:200]) if not is_blank(line)]
    # The header's rows: field names, their values, marker names, then X1 Y1 Z1.
    at = next((i for i, index in enumerate(top) if lines[index].lstrip(' "').lower().startswith("frame#")), 0)
    if not 2 <= at < len(top) - 2:
        raise InputError(f"{path}: no 'Frame#' row with frames under it; the file is truncated, or is not TRC")
    keys, entries, titles, axes, first_row = (lines[index] for index in top[at - 2 : at + 3])
    if not ("".join(_words(titles)[1:2]).lower().startswith("time") and "x" in axes.lower()):
        raise InputError(f"{path}, line {top[at] + 1}: expected Frame#, Time and the markers, then a row X1 Y1 Z1")
    fields = dict(zip(_words(keys.lower()), _words(entries), strict=False))
    names = [f"{marker}.{axis}" for marker in _words(titles)[2:] for axis in "xyz"]

    separator = _separator(first_row)
    # Between mere spaces an empty cell leaves no trace, and the markers after it would shift.
    layout = Layout(["Frame#", "Time", *names], separator, top[at + 1] + 1, short_rows=separator is not None)
    values, text, line_numbers = read_rows(path, lines, layout, options.decimal)
    if text:
        raise InputError(f"{path}, line {line_numbers[0]}: column {layout.names[min(text)]!r} is not numbers")
    promised = fields.get("numframes", "")
    notes = check_row_count(path, line_numbers, int(promised), "NumFrames") if promised.isdecimal() else []

    time = values[1] / PER_SECOND[options.time_unit or "s"]
    if options.sample_rate_hz:
        time = np.arange(len(time)) / options.sample_rate_hz
    # Some systems write a hidden marker as the origin, which no real marker hits exactly.
    points = values[2:].reshape(-1, 3, len(time))
    hidden = (points == 0).all(axis=1, keepdims=True)
    columns = np.where(hidden, np.nan, points).reshape(-1, len(time))
    unit = written_unit(fields.get("units", ""))
    channels = [Channel(name, unit, column) for name, column in zip(names, columns, strict=True)]
    notes += [f"{hidden.sum()} points at exactly 0, 0, 0 count as hidden"] if hidden.any() else []
    return Recording(path, time, channels, notes=notes, lines=line_numbers)


def _separator(line: str) -> str | None:
    """Tabs by the format, but a spreadsheet or an editor may have replaced them."""
    return next((mark for mark in "\t;," if mark in line), None)


def _words(line: str) -> list[str]:
    return [cell for cell in split_cells(line, _separator(line)) if cell]
