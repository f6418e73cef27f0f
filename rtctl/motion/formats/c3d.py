"""The points of a C3D file. Analog channels run on another clock and are left out."""

import struct
from pathlib import Path
from typing import Any

import ezc3d
import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.size import check_shape
from rtctl.motion.units import written_unit
from rtctl_safety.errors import InputError

_BLOCK_BYTES = 512
_SIGNATURE = 0x50
_HEADER_FRAMES = 0xFFFF
# By processor type (Intel, DEC, MIPS): the byte order, and which header byte holds the scale's sign.
_PROCESSORS = {84: ("<", 15), 85: ("<", 13), 86: (">", 12)}
# Gait models store their outputs as points, and list them under these parameters.
_OTHER_KINDS = ("ANGLE", "FORCE", "MOMENT", "POWER", "SCALAR")


def read(path: Path, options: ReadOptions) -> Recording:
    stored = _stored_frames(path)
    try:
        file = ezc3d.c3d(str(path))
    except (OSError, RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: the C3D file is damaged: {error}") from error
    group, header = file["parameters"]["POINT"], file["header"]["points"]
    points = file["data"]["points"]
    rate_hz = options.sample_rate_hz or header["frame_rate"]
    if not rate_hz > 0:
        raise InputError(f"{path}: its header gives no frame rate; set reference.sample_rate_hz")
    expected = max(stored, _frames_in_trial(file["parameters"].get("TRIAL", {})))
    if points.shape[2] < expected:
        raise InputError(
            f"{path}: only {points.shape[2]} of about {expected} frames can be read; the file is truncated, "
            f"or longer than the {_HEADER_FRAMES} frames that a C3D header counts; export it as .trc"
        )

    # A parameter holds at most 255 labels, and the rest follow in LABELS2 and so on.
    labels = [label for part in ["", *range(2, 20)] for label in _value(group, f"LABELS{part}")]
    units = {label: _unit(group, f"{kind}_UNITS") for kind in _OTHER_KINDS for label in _value(group, f"{kind}S")}
    channels = [
        Channel(f"{label}.{axis}", units.get(label, _unit(group, "UNITS")), points[row, index])
        for index, label in enumerate(labels[: points.shape[1]])
        for row, axis in enumerate("xyz")
    ]
    return Recording(path, (header["first_frame"] + np.arange(points.shape[2])) / rate_hz, channels)


def _value(group: Any, name: str) -> list[Any]:
    return list(group[name]["value"]) if name in group else []


def _unit(group: Any, name: str) -> str:
    return written_unit("".join(_value(group, name)[:1]))


def _stored_frames(path: Path) -> int:
    """The least number of frames in the file. ezc3d returns fewer without complaint if it is cut or long."""
    with path.open("rb") as file:
        header = file.read(_BLOCK_BYTES)
        file.seek(max(header[0] - 1, 0) * _BLOCK_BYTES + 3)
        processor = int.from_bytes(file.read(1))
    if len(header) < _BLOCK_BYTES or header[1] != _SIGNATURE or processor not in _PROCESSORS:
        raise InputError(f"{path}: no C3D header; the file is truncated, or is not C3D")
    order, sign_byte = _PROCESSORS[processor]
    points, analogs, first, last, data_block = struct.unpack_from(f"{order}2x4H6xH", header)
    frames = last - first + 1
    check_shape(path, frames, 3 * points)
    # A negative scale means 4-byte floats, a positive one 2-byte integers.
    frame_bytes = (4 * points + analogs) * (4 if header[sign_byte] & 0x80 else 2)
    needed = (data_block - 1) * _BLOCK_BYTES + frames * frame_bytes
    if (size := path.stat().st_size) < needed:
        raise InputError(f"{path}: the file is truncated: its {frames} frames need {needed} bytes, and it has {size}")
    if last < _HEADER_FRAMES or frame_bytes == 0:
        return frames
    # The count has run out, so go by the size, less a block of padding.
    return frames + (size - needed - _BLOCK_BYTES) // frame_bytes


def _frames_in_trial(trial: Any) -> int:
    """A trial too long for the header gives its first and last frame as two 16-bit words each."""
    bounds = [_value(trial, f"ACTUAL_{end}_FIELD") for end in ("START", "END")]
    if any(len(words) != 2 for words in bounds):
        return 0
    first, last = (int(low) % 0x10000 + int(high) * 0x10000 for low, high in bounds)
    return last - first + 1 if last > _HEADER_FRAMES else 0
