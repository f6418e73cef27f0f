"""How compiled code and the records that it works on are declared."""

import contextlib
import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable
from numpy.typing import NDArray

from rtctl_safety.linking import EntryCompiler, PartCompiler

Vector: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a `record` dtype; it refers to its array, so writes go through
Records: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

REAL, WHOLE = "<f8", "<i8"
_IMPORT = re.compile(r"^from (rtctl[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def record(**fields: Any) -> np.dtype[Any]:
    """A packed row whose fields read as attributes, in compiled code and in Python alike."""
    return np.dtype((np.record, list(fields.items())))


def blank(dtype: np.dtype[Any]) -> Record:
    return np.zeros(1, dtype)[0]


def kernel(function: Function) -> Function:
    """Compile for the real-time path: no GIL, and no runtime, so an allocation is a compile error.

    There is no `fastmath`, which would make `isfinite(nan)` true.
    """
    entry = _compile(function, "entries", _nrt=False, pipeline_class=EntryCompiler)
    if isinstance(entry, CPUDispatcher):  # it is not, under NUMBA_DISABLE_JIT
        entry.__class__ = _Kernel
    return entry


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Python calls it, but compiled code sees a twin that is left to be optimised with its caller."""

    @functools.cached_property
    def _numba_type_(self) -> Any:
        self._twin = _compile(self.py_func, "parts", _nrt=False, pipeline_class=PartCompiler, no_cpython_wrapper=True)
        return numba.typeof(self._twin)


def kernel_part(function: Function) -> Function:
    """A piece of a kernel that Python never calls. It has no cache of its own, which shortens a warm start."""
    return register_jitable(error_model="numpy", _nrt=False, pipeline_class=PartCompiler)(function)


def solver(function: Function) -> Function:
    """Compile for work between trials, which may allocate."""
    return _compile(function, "solvers", _nrt=True)


def _compile(function: Function, kind: str, **options: Any) -> Function:
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, f"{_cache_folder(function.__module__)}/{kind}"
    try:
        shared = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(**shared, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def _cache_folder(module: str) -> str:
    """Numba keeps stale code when a callee in another file changes, so all that a module imports names the folder."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found[name], imported = _digest_and_imports(name)
            waiting += [other for other in imported if other in sys.modules]
    key = hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:16]
    return str(_cache_root() / key)


def _cache_root() -> Path:
    """A service account may have no home. Its cache is code, so it goes where nobody else can write."""
    home = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for root in (home / "rtctl", Path(tempfile.gettempdir(), f"rtctl-cache-{os.geteuid()}")):
        with contextlib.suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid == os.geteuid() and os.access(root, os.W_OK):
                return root
    return Path(tempfile.mkdtemp(prefix="rtctl-cache-"))


@functools.cache
def _digest_and_imports(module: str) -> tuple[str, list[str]]:
    """Any imported name may itself be a module."""
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return hashlib.sha256(source.encode()).hexdigest(), imported
