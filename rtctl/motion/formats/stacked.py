"""The tables that Vicon's and OptiTrack's programs export, in which a column's name is spread over several rows."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.numbers import is_number, parse_number
from rtctl.motion.formats.rows import Columns, Layout, check_row_count, read_rows
from rtctl.motion.formats.text import is_blank, is_row, split_cells
from rtctl.motion.recording import Channel, Floats, Recording, fold
from rtctl.motion.units import UNKNOWN, written_unit
from rtctl_safety.errors import InputError

_WITHIN_LINES = 30
# The row of axes. Its first separator is the table's.
_VICON = re.compile(r'[ "]*frame[ "]*([,;\t|])[ "]*sub[ _-]?frame[ "]*\1', re.I)
_MOTIVE = re.compile(r'[ "]*frame[ "]*([,;\t|])[ "]*time[^,;\t|]*\1[ "]*x[ "]*\1', re.I)


def read_stacked(path: Path, lines: list[str], options: ReadOptions) -> Recording | None:
    """None if it is no such export."""
    top = [index for index, line in enumerate(lines[:_WITHIN_LINES]) if not is_blank(line)]
    for count, index in enumerate(top):
        if (found := _VICON.match(lines[index])) and count >= 3:
            return _vicon(path, lines, found[1], options)
        if (found := _MOTIVE.match(lines[index])) and count >= 4:
            rows = [split_cells(lines[above], found[1]) for above in top[: count + 1]]
            if {"position", "rotation"} & set(map(fold, rows[-2])):
                return _motive(path, lines, rows, Layout([], found[1], index + 1), options)
    return None


def _vicon(path: Path, lines: list[str], separator: str, options: ReadOptions) -> Recording:
    """Each section has its title, its rate, the markers' names, their axes and the units, and then its frames."""
    rows = [index for index, line in enumerate(lines) if is_row(line)]
    starts = [at - 3 for at, index in enumerate(rows) if at >= 3 and _VICON.match(lines[index])]
    sections = {split_cells(lines[rows[a]], separator)[0]: rows[a:b] for a, b in pairwise([*starts, len(rows)])}
    wanted = options.topic or (next(iter(sections)) if len(sections) == 1 else "Trajectories")
    section = next((own for title, own in sections.items() if fold(title) == fold(wanted)), None)
    if section is None:
        raise InputError(f"{path}: set reference.topic to one of its sections: {', '.join(sections)}")
    if len(section) < 6:
        raise InputError(f"{path}, line {section[-1] + 1}: no frames under the header; the file may be truncated")
    _, rate, markers, axes, units = (split_cells(lines[index], separator) for index in section[:5])
    has_units = not any(map(is_number, units[:2]))
    rate_hz = options.sample_rate_hz or parse_number(rate[0].replace(",", "."), ".")
    if not (rate_hz and 0 < rate_hz < np.inf):
        raise InputError(f"{path}, line {section[1] + 1}: expected the frame rate; set reference.sample_rate_hz")
    width = max(index for index, axis in enumerate(axes) if axis) + 1
    owners: Iterable[str] = accumulate(_padded(markers, width), lambda before, name: name or before)
    names = [f"{owner}.{axis.lower()}" if owner else axis for owner, axis in zip(owners, axes, strict=False)]
    layout = Layout(names, separator, section[4 + has_units], short_rows=True)
    table = read_rows(path, lines[: section[-1] + 1] + [""] * (section[-1] < len(lines) - 1), layout, options.decimal)
    frames, parts = table.values[:2]
    # A device that samples faster than the cameras has several rows in each frame.
    samples = (frames - frames[0]) * (np.nanmax(parts, initial=0) + 1) + parts
    time = (np.arange(len(frames)) if options.sample_rate_hz else samples) / rate_hz
    return _recording(path, time, names, list(map(written_unit, _padded(units if has_units else [], width))), table)


def _motive(path: Path, lines: list[str], rows: list[list[str]], layout: Layout, options: ReadOptions) -> Recording:
    """A row of keys and values; rows for each column's type, name and id; what it measures; and its axis."""
    fields = {fold(key): value for row in rows[:-5] for key, value in pairwise(row)}
    named = next((at for at, row in enumerate(rows) if "name" in map(fold, row[:2])), len(rows) - 4)
    width = max(index for index, cell in enumerate(rows[-2]) if cell) + 1
    turning = "quaternion" if fold(fields.get("rotationtype", "quaternion")) == "quaternion" else "deg"
    names, units = [], []
    for kind, name, quantity, axis in zip(
        *(_padded(rows[at], width) for at in (named - 1, named, -2, -1)), strict=True
    ):
        # A "Rigid Body Marker" or "Bone Marker" is where the solver puts the measured marker of the same name.
        parts = [name, "solved" * kind.lower().endswith(" marker"), quantity.lower() * (fold(quantity) != "position")]
        names.append(".".join(filter(None, [*parts, axis.lower()])))
        units.append(turning if fold(quantity) == "rotation" else written_unit(fields.get("lengthunits", "")))
        units[-1] = UNKNOWN if "quality" in fold(quantity) else units[-1]
    table = read_rows(path, lines, layout._replace(names=["Frame", "Time", *names[2:]]), options.decimal)
    if (promised := fields.get("totalexportedframes", "")).isdecimal():
        check_row_count(path, table.lines, int(promised), "Total Exported Frames")
    time = np.arange(len(table.lines)) / options.sample_rate_hz if options.sample_rate_hz else table.values[1]
    return _recording(path, time, names, units, table)


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _recording(path: Path, time: Floats, names: Sequence[str], units: Sequence[str], table: Columns) -> Recording:
    """The first two columns count the frames or the time."""
    channels = [Channel(names[at], units[at], table.values[at]) for at in range(2, len(names)) if at not in table.text]
    return Recording(path, time, channels, {names[at]: cells for at, cells in table.text.items()}, lines=table.lines)
