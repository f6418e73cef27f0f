"""MATLAB's .mat files before version 7.3, which is HDF5."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.arrays import by_short_names, from_arrays
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_VALUES, check_size
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    try:
        check_size(path, sum(math.prod(shape) for _, shape, _ in whosmat(path)), MAX_VALUES, "values")
        variables = loadmat(path, simplify_cells=True)
    except InputError:
        raise
    except Exception as error:  # SciPy raises whichever kind the damage happens to cause
        raise InputError(
            f"{path}: the file is truncated or damaged, or holds MATLAB objects such as tables ({error}); "
            "save plain arrays, or use writetable to make a CSV"
        ) from error
    return from_arrays(path, by_short_names(dict(_arrays(variables, ""))), options)


def _arrays(struct: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            array = np.asarray(value, object if isinstance(value, list) else None)
            is_text = array.dtype.kind in "UO" and all(isinstance(cell, str) for cell in array.flat)
            yield prefix + name, np.strings.strip(array.astype(str)) if is_text else array  # MATLAB pads with spaces
