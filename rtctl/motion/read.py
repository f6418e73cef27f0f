"""Read a motion file of any supported format."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.clock import NoTimeError
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.size import MAX_BYTES, check_size
from rtctl_safety.errors import InputError

# Modules of `formats`, imported on use because some need heavy libraries. Any other suffix is a text table.
_READERS = {
    ".npz": "npz",
    ".npy": "npz",
    ".mat": "matlab",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".parquet": "parquet",
    ".bvh": "bvh",
    ".mot": "opensim",
    ".sto": "opensim",
    ".trc": "trc",
    ".c3d": "c3d",
    ".yaml": "joint_trajectory",
    ".yml": "joint_trajectory",
    ".bag": "rosbag",
    ".db3": "rosbag",
    ".mcap": "rosbag",
}
_SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}


def read_recording(path: Path | str, **options: Any) -> Recording:
    """Everything in the file, in its own units. `options` are the fields of `ReadOptions`."""
    path, chosen = Path(path), ReadOptions(**options)
    if chosen.sample_rate_hz is not None and not 0 < chosen.sample_rate_hz < np.inf:
        raise InputError(f"--sample-rate-hz should be greater than 0, not {chosen.sample_rate_hz:g}")
    with _reader_of(path) as reader:
        recording: Recording = reader.read(path, chosen)
    _check(recording)
    return recording


def motion_files(path: Path, options: ReadOptions) -> list[Path]:
    """The files that the recording is read from."""
    with _reader_of(path) as reader:
        if hasattr(reader, "files"):
            return reader.files(path, options)
        return sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]


@contextmanager
def _reader_of(path: Path) -> Iterator[ModuleType]:
    try:
        yield importlib.import_module(f"rtctl.motion.formats.{_format_of(path)}")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: reading it needs the package {error.name}: pip install 'rtctl[{_format_of(path)}]'"
        ) from error


def describe(path: Path | str, **options: Any) -> dict[str, Any]:
    """The JSON document of `rtctl inspect`. Robots' HDF5 episodes seldom have a time, and then no duration."""
    try:
        recording = read_recording(path, **options)
    except NoTimeError:
        if _format_of(Path(path)) != "hdf5" or options.get("time_column"):
            raise
        return describe(path, **options | {"sample_rate_hz": 1.0}) | {"duration_s": None}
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
    if (path / "meta" / "info.json").is_file():
        return "parquet"
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(
            f"{path}: is not a file, a rosbag2 folder (metadata.yaml) or a LeRobot data set (meta/info.json)"
        )
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if path.suffix.lower() in _SPREADSHEETS:
        raise InputError(f"{path}: spreadsheets are not read; save the sheet as CSV")
    reader = _READERS.get(path.suffix.lower(), "delimited")
    if reader == "matlab":
        with path.open("rb") as file:
            reader = "hdf5" if file.read(10) == b"MATLAB 7.3" else reader
    # These may be mostly video, which is never loaded; their limits count messages or values instead.
    if reader not in ("rosbag", "hdf5", "parquet"):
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
