"""CSV, TSV and other tables of text, as people save them."""

from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.clock import split_time, time_rank
from rtctl.motion.formats import deepmimic
from rtctl.motion.formats.header import find_layout
from rtctl.motion.formats.rows import read_rows
from rtctl.motion.formats.stacked import read_stacked
from rtctl.motion.formats.text import join_quoted_lines, read_lines
from rtctl.motion.recording import Channel, Floats, Recording
from rtctl.motion.units import UNKNOWN, split_unit, written_unit
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    lines = read_lines(path)
    if deepmimic.OPENING.match("\n".join(lines[:50])):
        return deepmimic.read_clip(path, "\n".join(lines), options)
    lines = join_quoted_lines(lines)
    return read_stacked(path, lines, options) or read_table(path, lines, options)


def read_table(path: Path, lines: list[str], options: ReadOptions, start: int = 0) -> Recording:
    """The table whose header is at or below `lines[start]`."""
    layout = find_layout(path, lines, options, start)
    values, text, line_numbers = read_rows(path, lines, layout, options.decimal)
    units = dict(enumerate(layout.units))
    columns = [
        _channel(title or f"column {index + 1}", units.get(index, ""), values[index])
        for index, title in enumerate(layout.names)
        if index not in text and (title or not np.isnan(values[index]).all())
    ]
    words = {layout.names[index]: cells for index, cells in text.items()}
    if not options.sample_rate_hz and all(time_rank(column.name, options) is None for column in columns):
        for name in (name for name in words if time_rank(name, options) is not None):
            raise InputError(
                f"{path}, line {line_numbers[0]}: column {name!r} holds text like {words[name][0][:40]!r}; "
                "give the time as plain numbers, or set reference.sample_rate_hz"
            )
    time, channels = split_time(path, columns, options)
    return Recording(path, time, channels, text=words, lines=line_numbers)


def _channel(title: str, unit_below: str, values: Floats) -> Channel:
    stem, unit = split_unit(title)
    name = stem if not title[-1].isalpha() else title
    return Channel(name, unit if unit != UNKNOWN else written_unit(unit_below), values)
