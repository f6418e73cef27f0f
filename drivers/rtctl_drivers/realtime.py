"""Real-time priority, a core and locked memory: each is taken where it may be, and reported where not."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

PRIORITY = 80  # above interrupt threads (50), below the kernel's own watchdogs (99)
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
_PR_SET_TIMERSLACK = 29


class Placement(NamedTuple):
    """Loop and driver share a core, because waking a second one costs more than their work."""

    core: int
    realtime: bool


def choose_placement(lockstep: bool) -> Placement:
    """A lockstep pair never sleeps, so at real-time priority it would freeze its core."""
    cores = sorted(os.sched_getaffinity(0))
    return Placement(cores[os.getpid() % len(cores)], False) if lockstep else Placement(cores[-1], True)


def give_way() -> None:
    """Drop just below the threads that this one has started, so that what it sends leaves before it goes on."""
    if os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setparam(0, os.sched_param(max(1, os.sched_getparam(0).sched_priority - 1)))


@contextmanager
def own_priority() -> Iterator[None]:
    """Gives this thread back the scheduling that it had."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


def claim(placement: Placement) -> list[str]:
    """Place this thread, and so the threads that it starts. Returns what was refused, in plain words."""
    libc, refused = ctypes.CDLL(None, use_errno=True), []
    libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1))  # an ordinary thread's timers are 50 µs late otherwise
    try:
        os.sched_setaffinity(0, {placement.core})
    except OSError as error:
        refused.append(f"core {placement.core} ({error.strerror})")
    if placement.realtime:
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
        except OSError as error:
            refused.append(f"real-time priority ({error.strerror})")
        if libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT):
            refused.append(f"locked memory ({os.strerror(ctypes.get_errno())})")
    return refused
