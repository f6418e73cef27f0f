"""MATLAB's .mat files before version 7.3, which is HDF5."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.arrays import by_short_names, from_arrays
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_VALUES, check_size
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    script = Path(__file__).with_name("matlab_child.py")
    child = subprocess.run([sys.executable, "-P", script, path, str(MAX_VALUES)], capture_output=True, check=False)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "SciPy's reader crashed"
        raise InputError(
            f"{path}: the file is truncated or damaged, or holds MATLAB objects such as tables ({cause}); "
            "save plain arrays, or use writetable to make a CSV"
        )
    count, variables = pickle.loads(child.stdout)
    check_size(path, count, MAX_VALUES, "values")
    return from_arrays(path, by_short_names(dict(_arrays(variables, ""))), options)


def _arrays(struct: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            array = np.asarray(value, object if isinstance(value, list) else None)
            is_text = array.dtype.kind in "UO" and all(isinstance(cell, str) for cell in array.flat)
            yield prefix + name, np.strings.strip(array.astype(str)) if is_text else array  # MATLAB pads with spaces
