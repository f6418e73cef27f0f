"""NumPy archives: one array per channel, or matrices with a list of names."""

import zipfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from rtctl.motion.clock import split_time, time_rank
from rtctl.motion.recording import Channel, ReadOptions, Recording
from rtctl.motion.size import MAX_BYTES, check_shape, check_size
from rtctl.motion.units import UNKNOWN, parse_unit, split_unit
from rtctl_safety.errors import InputError

_NAME_LISTS = ("joint_names", "joints", "names", "columns")
_POSITIONS = ("positions", "position", "pos", "q", "qpos", "joint_positions", "joint_pos")


def read(path: Path, options: ReadOptions) -> Recording:
    arrays = _load(path)
    numeric = {key: array for key, array in arrays.items() if array.dtype.kind in "fiub" and array.ndim in (1, 2)}
    if not numeric:
        raise InputError(f"{path}: no array of numbers with one or two dimensions among {', '.join(arrays)}")
    clocks = [array.size for key, array in numeric.items() if time_rank(key, options) is not None]
    samples = clocks[0] if clocks else Counter(map(len, numeric.values())).most_common(1)[0][0]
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


def _sole_unit(stated: list[str]) -> str:
    return parse_unit(stated[0]) if len(set(stated)) == 1 else "/".join(stated)


def _words(arrays: dict[str, np.ndarray], key: str) -> list[str]:
    return arrays[key].astype(str).ravel().tolist() if key in arrays and arrays[key].dtype.kind in "US" else []


def _load(path: Path) -> dict[str, np.ndarray]:
    """Never unpickles, because a pickle can run any code."""
    arrays, place = {}, str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(entry.file_size for entry in archive.infolist()), MAX_BYTES, "unpacked bytes")
            for name in archive.namelist():
                place = f"{path}, array {name.removesuffix('.npy')!r}"
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{place}: the archive is truncated or damaged: {error}") from error
    except (ValueError, MemoryError, NotImplementedError) as error:
        raise InputError(f"{place}: is not a plain array of numbers or strings: {error}") from error
    return arrays
