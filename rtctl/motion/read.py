"""Read a motion file of any supported format."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.motion.recording import Channel, ReadOptions, Recording
from rtctl.motion.size import MAX_BYTES, check_size
from rtctl_safety.errors import InputError

# Modules of `formats`, imported on use because some need heavy libraries. Any other suffix is a text table.
_READERS = {
    ".npz": "npz",
    ".mot": "opensim",
    ".sto": "opensim",
    ".trc": "trc",
    ".c3d": "c3d",
    ".yaml": "joint_trajectory",
    ".yml": "joint_trajectory",
    ".db3": "rosbag",
    ".mcap": "rosbag",
}
_SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}


def read_recording(path: Path | str, **options: Any) -> Recording:
    """Everything in the file, in its own units. `options` are the fields of `ReadOptions`."""
    path = Path(path)
    try:
        reader = importlib.import_module(f"rtctl.motion.formats.{_format_of(path)}")
        recording: Recording = reader.read(path, ReadOptions(**options))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: reading it needs the package {error.name}: pip install 'rtctl[{_format_of(path)}]'"
        ) from error
    _check(recording)
    return recording


def describe(path: Path | str, **options: Any) -> dict[str, Any]:
    """The JSON document of `rtctl inspect`."""
    recording = read_recording(path, **options)
    return {
        "samples": len(recording.time),
        "duration_s": float(recording.time[-1] - recording.time[0]),
        "channels": [_summary(channel) for channel in recording.channels],
    }


def _summary(channel: Channel) -> dict[str, Any]:
    known = channel.values[np.isfinite(channel.values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (None, None)
    return {"name": channel.name, "unit": channel.unit, "min": low, "max": high}


def _format_of(path: Path) -> str:
    if (path / "metadata.yaml").is_file():
        return "rosbag"
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path}: is neither a file nor a rosbag2 folder with a metadata.yaml")
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if path.suffix.lower() in _SPREADSHEETS:
        raise InputError(f"{path}: spreadsheets are not read; save the sheet as CSV")
    reader = _READERS.get(path.suffix.lower(), "delimited")
    # A bag may be mostly video, which is never loaded; its limit counts messages instead.
    if reader != "rosbag":
        check_size(path, size, MAX_BYTES, "bytes")
    return reader


def _check(recording: Recording) -> None:
    time = recording.time
    if len(time) == 0 or not recording.channels:
        raise InputError(f"{recording.path}: holds no samples besides time")
    if len(missing := np.flatnonzero(~np.isfinite(time))):
        raise InputError(f"{recording.place(missing[0])}: the time is missing or not finite")
    if len(backward := np.flatnonzero(np.diff(time) < 0)):
        at = backward[0]
        raise InputError(f"{recording.place(at + 1)}: time runs backward, from {time[at]} to {time[at + 1]} s")
