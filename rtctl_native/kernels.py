"""How compiled code is declared."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.registry import CPUDispatcher
from numba.extending import overload, register_jitable

from rtctl_native.cache import cache_folder
from rtctl_native.linking import EntryCompiler, PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])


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


def kernel_overload(function: Callable[..., Any], choose: Callable[..., Callable[..., Any]]) -> None:
    """Let kernels call `function`. `choose` is given the types of a call's arguments, and returns what to compile."""
    overload(function, jit_options={"_nrt": False}, strict=False)(choose)


def compiled_for(entry: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like these, which no longer looks up their types at each call."""
    return entry.compile(tuple(map(numba.typeof, arguments)))


def solver(function: Function) -> Function:
    """Compile for work between trials, which may allocate."""
    return _compile(function, "solvers", _nrt=True)


def _compile(function: Function, kind: str, **options: Any) -> Function:
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, f"{cache_folder(function.__module__)}/{kind}"
    try:
        shared = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(**shared, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
