"""NumPy's files: an .npz archive of named arrays, or one array in an .npy file. Nothing is ever unpickled."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.arrays import from_arrays, numbered
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_BYTES, check_size
from rtctl_safety.errors import InputError


def read(path: Path, options: ReadOptions) -> Recording:
    return from_arrays(path, _columns(path) if path.suffix.lower() == ".npy" else _archive(path), options)


def _columns(path: Path) -> dict[str, np.ndarray]:
    with _refusing(str(path)), path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    return {name: array[name] for name in array.dtype.names} if array.dtype.names else numbered(path, array)


def _archive(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with _refusing(str(path)), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()), MAX_BYTES, "unpacked bytes")
        for name in archive.namelist():
            key = name.removesuffix(".npy")
            with _refusing(f"{path}, array {key!r}"), archive.open(name) as file:
                arrays[key] = np.lib.format.read_array(file, allow_pickle=False)
    return arrays


@contextmanager
def _refusing(place: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{place}: the file is truncated or damaged: {error}") from error
    except (ValueError, TypeError, MemoryError, NotImplementedError) as error:
        raise InputError(f"{place}: is not a plain array of numbers or strings, or is truncated: {error}") from error
