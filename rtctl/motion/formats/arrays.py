"""Named arrays as channels: one array each, or matrices with a list of names. Shared by NumPy, MATLAB and HDF5."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.clock import split_time, time_rank
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.size import check_shape
from rtctl.motion.units import UNKNOWN, parse_unit, split_unit
from rtctl_safety.errors import InputError

_NAME_LISTS = ("joint_names", "joints", "names", "columns")
_POSITIONS = ("positions", "position", "pos", "q", "qpos", "joint_positions", "joint_pos")
_RATES = ("fps", "fs", "rate", "rate_hz", "sample_rate", "sample_rate_hz")
_MOST_JOINTS = 64


def numbered(path: Path, table: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a table that has no names."""
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(f"{path}: its array has the shape {table.shape}; a motion has samples, or samples by columns")
    columns = table.reshape(_samples(table), -1).T if _samples(table) == len(table) else table
    check_shape(path, columns.shape[1], len(columns))
    return {f"column {index + 1}": column for index, column in enumerate(columns)}


def by_short_names(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`observations/qpos` goes by `qpos`, if no other array does."""
    short = {name: name.rpartition("/")[2] for name in arrays}
    counts = Counter(short.values())
    return {short[name] if counts[short[name]] == 1 else name: array for name, array in arrays.items()}


def from_arrays(path: Path, arrays: dict[str, np.ndarray], options: ReadOptions) -> Recording:
    numeric = {key: array for key, array in arrays.items() if array.dtype.kind in "fiub" and array.ndim in (1, 2)}
    if not numeric:
        raise InputError(f"{path}: no array of numbers with one or two dimensions among {', '.join(arrays)}")
    clocks = [array.size for key, array in numeric.items() if time_rank(key, options) is not None]
    samples = clocks[0] if clocks else Counter(map(_samples, numeric.values())).most_common(1)[0][0]
    if not (clocks or options.time_column or options.sample_rate_hz):
        options = replace(options, sample_rate_hz=_stated_rate(arrays))
    tables = {
        key: (array if len(array) == samples else array.T).reshape(samples, -1)
        for key, array in numeric.items()
        if samples in array.shape and array.size
    }
    check_shape(path, samples, sum(table.shape[1] for table in tables.values()))

    names = next((words for key in _NAME_LISTS if (words := _words(arrays, key))), [])
    named = [key for key, table in tables.items() if numeric[key].ndim == 2 and table.shape[1] == len(names)]
    stated = _words(arrays, "unit") or _words(arrays, "units")
    columns = []
    for key, table in tables.items():
        stem, unit = split_unit(key)
        is_position = stem.lower() in _POSITIONS or named == [key]
        if key in named and time_rank(key, options) is None:
            titles = names if is_position else [f"{name}.{key}" for name in names]
        else:
            titles = [key] if table.shape[1] == 1 else [f"{key}[{i}]" for i in range(table.shape[1])]
        for index, title in enumerate(titles):
            given = [unit, split_unit(title)[1]]
            if time_rank(title, options) is None and (is_position or key not in named) and stated:
                given.append(parse_unit(stated[index]) if len(stated) == len(titles) else _sole_unit(stated))
            known = next((found for found in given if found != UNKNOWN), UNKNOWN)
            columns.append(Channel(title, known, table[:, index].astype(np.float64)))

    time, channels = split_time(path, columns, options)
    unused = [key for key in numeric if key not in tables]
    if not channels and unused:
        raise InputError(f"{path}: the time has {samples} samples, but {unused[0]!r} is {numeric[unused[0]].shape}")
    return Recording(path, time, channels, notes=[f"{key} has another length and is left out" for key in unused])


def _samples(array: np.ndarray) -> int:
    """Where no time says so. A few very long rows are joints, as MATLAB's users often have them."""
    return array.shape[-1] if len(array) <= _MOST_JOINTS < array.shape[-1] else len(array)


def _stated_rate(arrays: dict[str, np.ndarray]) -> float | None:
    lone = {key.lower(): float(a.item()) for key, a in arrays.items() if a.size == 1 and a.dtype.kind in "fiu"}
    usable = {key: value for key, value in lone.items() if 0 < value < np.inf}
    return next((usable[key] for key in _RATES if key in usable), 1 / usable["dt"] if "dt" in usable else None)


def _sole_unit(stated: list[str]) -> str:
    return parse_unit(stated[0]) if len(set(stated)) == 1 else "/".join(stated)


def _words(arrays: dict[str, np.ndarray], key: str) -> list[str]:
    return arrays[key].astype(str).ravel().tolist() if key in arrays and arrays[key].dtype.kind in "US" else []
