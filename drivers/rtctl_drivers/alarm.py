"""A deadline that is set ahead of time, and can be waited for together with a socket.

Giving each wait a timeout instead reprograms the processor's timer twice within the round trip.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl_drivers.clock import CLOCK_MONOTONIC, TIMER_ABSTIME, set_timespec
from rtctl_drivers.link import Link, poll
from rtctl_native.foreign import ADDRESS, INT, external
from rtctl_native.kernels import kernel

_timerfd_settime = external(None, "timerfd_settime", INT, INT, INT, ADDRESS, ADDRESS)


class Alarm(NamedTuple):
    pollfds: NDArray[np.int32]  # the socket's, then the timer's
    itimerspec: NDArray[np.int64]


@contextmanager
def open_alarm(link: Link) -> Iterator[Alarm]:
    timer = ctypes.CDLL(None, use_errno=True).timerfd_create(CLOCK_MONOTONIC, os.O_CLOEXEC)
    if timer < 0:
        raise OSError(ctypes.get_errno(), "cannot create a timer")
    try:
        yield Alarm(np.array([*link.pollfd, timer, link.pollfd[1]], np.int32), np.zeros(4, np.int64))
    finally:
        os.close(timer)


@kernel
def set_alarm(alarm: Alarm, moment: float) -> None:
    set_timespec(alarm.itimerspec[2:], moment)
    _timerfd_settime(alarm.pollfds[2], TIMER_ABSTIME, alarm.itimerspec.ctypes.data, 0)


@kernel
def wait_for_socket_or_alarm(alarm: Alarm) -> None:
    poll(alarm.pollfds.ctypes.data, 2, 0, 0)
