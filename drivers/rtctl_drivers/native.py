"""Calls from compiled code into C libraries that are already loaded, and the monotonic clock."""

import ctypes
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from rtctl_safety.compiled import kernel

Timespec = NDArray[np.int64]
ADDRESS, INT = types.uintp, types.intc

CLOCK_MONOTONIC = 1  # never stepped, so a correction of the wall clock cannot move a deadline
TIMER_ABSTIME = 1
_NANO = 1_000_000_000


def external(library: str | None, name: str, result: Any, *arguments: Any) -> Any:
    """Declare a C function of `library` or of what it links. Linked by name, so its callers can be cached."""
    function = getattr(ctypes.CDLL(library), name)
    llvmlite.binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(name, result(*arguments))


_clock_gettime = external(None, "clock_gettime", INT, INT, ADDRESS)
_clock_nanosleep = external(None, "clock_nanosleep", INT, INT, INT, ADDRESS, ADDRESS)


def new_timespec() -> Timespec:
    return np.zeros(2, np.int64)


@kernel
def set_timespec(timespec: Timespec, seconds: float) -> int:
    """Returns its address."""
    timespec[0], timespec[1] = divmod(int(seconds * _NANO), _NANO)
    return timespec.ctypes.data


@kernel
def monotonic(timespec: Timespec) -> float:
    _clock_gettime(CLOCK_MONOTONIC, timespec.ctypes.data)
    return timespec[0] + timespec[1] / _NANO


@kernel
def sleep_until(timespec: Timespec, moment: float) -> None:
    while _clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, set_timespec(timespec, moment), 0):
        pass  # woken by a signal


def _fence(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.none(), generate


fence: Any = intrinsic(_fence)  # orders reads and writes of memory that another process shares
