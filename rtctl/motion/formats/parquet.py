"""Parquet tables, and one episode of a LeRobot data set, which keeps its columns' names in meta/info.json."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rtctl.config.reading import ReadOptions
from rtctl.motion.clock import split_time
from rtctl.motion.formats.text import read_text
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.size import check_shape
from rtctl.motion.units import UNKNOWN, split_unit
from rtctl_safety.errors import InputError

_INFO, _EPISODE, _STATE = Path("meta", "info.json"), "episode_index", "observation.state"
_BOOKKEEPING = {_EPISODE, "frame_index", "task_index", "index", "__index_level_0__"}


def read(path: Path, options: ReadOptions) -> Recording:
    file, *info = files(path, options)
    with _refusing(file):
        table = _episode(file, options.episode)
        names = _feature_names(info[0]) if info else {}
        wanted = [key for key in table.column_names if _EPISODE not in table.column_names or key not in _BOOKKEEPING]
        columns = [column for key in wanted for column in _columns(file, key, table[key], names.get(key, []))]
    check_shape(file, table.num_rows, len(columns))
    return Recording(path, *split_time(path, columns, options))


def files(path: Path, options: ReadOptions) -> list[Path]:
    """The table that holds the episode and, in a data set, its description."""
    if not path.is_dir():
        root = Path(os.path.normpath(path / "../../.."))  # ROOT/data/chunk-000/FILE
        return [path, root / _INFO] if (root / _INFO).is_file() else [path]
    tables = sorted(path.glob("data/*/*.parquet"))
    if options.episode is None and len(tables) > 1:
        raise InputError(f"{path}: the data set has several episodes; choose one with reference.episode, from 0")
    for table in tables:
        with _refusing(table):
            if options.episode is None or options.episode in pq.read_table(table, columns=[_EPISODE])[0].to_numpy():
                return [table, path / _INFO]
    raise InputError(f"{path}: no table under data/ holds episode {options.episode or 0}")


@contextmanager
def _refusing(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file}: the file is truncated or damaged: {' '.join(str(error).split())}") from error


def _episode(file: Path, episode: int | None) -> Any:
    """Its columns of numbers. Images are never loaded."""
    source = pq.ParquetFile(file)
    wanted = [field.name for field in source.schema_arrow if _holds_numbers(field.type)]
    check_shape(file, source.metadata.num_rows, len(wanted))
    table = source.read(wanted)
    held = np.unique(table[_EPISODE].to_numpy()).tolist() if _EPISODE in table.column_names else []
    if episode is None and len(held) <= 1:
        return table
    if episode not in held:
        found = f"episodes {held[0]} to {held[-1]}; choose one with" if held else "no episodes; leave out"
        raise InputError(f"{file}: it holds {found} reference.episode")
    return table.filter(pc.equal(table[_EPISODE], episode))


def _is_list(kind: Any) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_time(kind: Any) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_duration(kind)


def _holds_numbers(kind: Any) -> bool:
    item = kind.value_type if _is_list(kind) else kind
    return _is_time(kind) or pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_boolean(item)


def _columns(file: Path, key: str, cells: Any, names: list[str]) -> list[Channel]:
    if _is_time(cells.type):
        stamps = cells.to_numpy()
        return [Channel(key, "s", (stamps - stamps[:1]) / np.timedelta64(1, "s"))]
    if not _is_list(cells.type):
        return [Channel(key, split_unit(key)[1], _floats(cells))]
    lengths = _floats(pc.list_value_length(cells))
    width = int(np.nanmax(lengths, initial=0))
    whole = lengths == width
    for row in np.flatnonzero(~whole & (lengths > 0)):
        raise InputError(f"{file}, sample {row + 1}: {key!r} has {lengths[row]:g} values, and others have {width}")
    check_shape(file, len(cells), width)
    table = np.full((len(cells), width), np.nan)
    table[whole] = _floats(pc.list_flatten(cells)).reshape(whole.sum(), width)
    if len(names) != width:
        return [Channel(f"{key}[{index}]", split_unit(key)[1], column) for index, column in enumerate(table.T)]
    titles = names if key == _STATE else [f"{name}.{key}" for name in names]
    return [Channel(title, UNKNOWN, column) for title, column in zip(titles, table.T, strict=True)]


def _floats(cells: Any) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy()


def _feature_names(info: Path) -> dict[str, list[str]]:
    """Older data sets put a feature's names under "motors"."""
    try:
        listed = {key: feature.get("names") or [] for key, feature in json.loads(read_text(info))["features"].items()}
        return {
            key: list(map(str, names.get("motors", []) if isinstance(names, dict) else names))
            for key, names in listed.items()
        }
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"{info}: it does not list a LeRobot data set's features: {error}") from error
