"""HDF5 files, such as ALOHA's episodes and MATLAB's from version 7.3 on. Images and other volumes are never loaded."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.arrays import by_short_names, from_arrays
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_CHANNELS, MAX_VALUES, check_size
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    try:
        with h5py.File(path, "r") as file:
            arrays = _arrays(path, file, options.topic or "/")
    except InputError:
        raise
    except Exception as error:  # h5py raises whichever kind the damage happens to cause
        raise InputError(f"{path}: the file is truncated or damaged: {error}") from error
    return from_arrays(path, arrays, options)


def _arrays(path: Path, file: Any, group: str) -> dict[str, np.ndarray]:
    if not isinstance(file.get(group), h5py.Group):
        raise InputError(f"{path}: reference.topic should name a group in it; at its top are {', '.join(file)}")
    items: dict[str, Any] = {}
    file[group].visititems(items.__setitem__)
    tables = {name: item for name, item in items.items() if not name.startswith("#") and _is_table(item)}
    check_size(path, sum(table.size for table in tables.values()), MAX_VALUES, "values")
    stated = {name: np.asarray(value) for name, value in file[group].attrs.items()}
    return {name: _as_text(value) for name, value in stated.items() if value.ndim == 0 or value.dtype.kind in "OSU"} | (
        by_short_names({name: _values(file, table) for name, table in tables.items()})
    )


def _is_table(item: Any) -> bool:
    """ALOHA keeps each compressed image as one long row of bytes. A dataset may also point into any other file."""
    if not isinstance(item, h5py.Dataset) or item.shape is None or item.external or item.is_virtual:
        return False
    is_images = item.ndim == 2 and item.dtype == np.uint8 and min(item.shape) > 1 and item.shape[1] > MAX_CHANNELS // 10
    return item.ndim <= 2 and not is_images


def _values(file: Any, table: Any) -> np.ndarray:
    if (kind := table.attrs.get("MATLAB_class")) is None:
        return _as_text(np.asarray(table[()]))
    array = table[()].T.squeeze()  # MATLAB writes column by column
    if kind == b"char":
        return np.array(["".join(map(chr, row)).strip() for row in np.atleast_2d(array)])
    if kind == b"cell":
        cells = [file[reference] for reference in array.flat]
        return np.ravel([_values(file, cell) for cell in cells if cell.attrs.get("MATLAB_class") == b"char"])
    return array


def _as_text(array: np.ndarray) -> np.ndarray:
    """Strings as NumPy's own, and anything else as it is."""
    if array.dtype.kind in "OS" and all(isinstance(cell, bytes | str) for cell in array.flat):
        return np.array([cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in array.flat])
    return array
