"""Biovision's BVH: a skeleton that names the channels, then a table of frames."""

import re
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.numbers import parse_number
from rtctl.motion.formats.rows import Layout, check_row_count, read_rows
from rtctl.motion.formats.text import read_lines
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.units import UNSTATED
from rtctl_safety.errors import InputError

_JOINT_OR_CHANNEL = re.compile(r"\b(?:ROOT|JOINT)[ \t]+([^\n{]+)|\b([XYZ](?:position|rotation|scale))\b", re.I)
_FRAMES = re.compile(r"\bframes\s*:\s*(\d{1,12})\s", re.I)
_FRAME_TIME = re.compile(r"\s*frame\s+time\s*:\s*(\S+)", re.I)


def read(path: Path, options: ReadOptions) -> Recording:
    lines = read_lines(path)
    at, timing = next(((i, found) for i, line in enumerate(lines) if (found := _FRAME_TIME.match(line))), (0, None))
    header = "\n".join(lines[: at + 1])
    names, joint = [], ""
    for opened, channel in _JOINT_OR_CHANNEL.findall(header):
        joint = opened.strip() or joint
        names += [f"{joint}.{channel}"] if channel else []
    if not (timing and names and (frames := _FRAMES.search(header))):
        raise InputError(f"{path}: no CHANNELS, 'Frames:' and 'Frame Time:'; the file is truncated, or is not BVH")
    step = 1 / options.sample_rate_hz if options.sample_rate_hz else parse_number(timing[1].replace(",", "."), ".")
    if not (step and 0 < step < np.inf):
        raise InputError(f"{path}, line {at + 1}: the frame time is {timing[1][:20]!r}; set reference.sample_rate_hz")
    values, text, line_numbers = read_rows(path, lines, Layout(names, None, at + 1), options.decimal)
    if text:
        raise InputError(f"{path}, line {line_numbers[0]}: column {names[min(text)]!r} is not numbers")
    notes = check_row_count(path, line_numbers, int(frames[1]), "Frames")
    # The format has no unit of length, and centimetres, inches and metres are all common.
    units = ["deg" if name.lower().endswith("rotation") else UNSTATED for name in names]
    channels = list(map(Channel, names, units, values))
    return Recording(path, np.arange(len(line_numbers), dtype=float) * step, channels, notes=notes, lines=line_numbers)
