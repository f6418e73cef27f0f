"""The monotonic clock, for compiled code."""

import numpy as np
from numpy.typing import NDArray

from rtctl_native.foreign import ADDRESS, INT, external
from rtctl_native.kernels import kernel

Timespec = NDArray[np.int64]

CLOCK_MONOTONIC = 1  # never stepped, so a correction of the wall clock cannot move a deadline
TIMER_ABSTIME = 1
_NANO = 1_000_000_000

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
