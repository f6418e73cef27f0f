"""A fixed rate from absolute deadlines. After a stall it skips what it missed; it never catches up."""

import os
from typing import NamedTuple

from rtctl_drivers.clock import Timespec, monotonic, new_timespec, sleep_until
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, blank, record

SPIN_S = 150e-6  # covers a timer's wake-up latency, which in a virtual machine often passes 100 µs
ORDINARY_SPIN_S = 40e-6  # without priority, a busy scheduler makes a thread wait for what it has spent
MAX_SPIN_SHARE = 0.2  # of a period: a real-time thread that never sleeps freezes its core

PACER = record(origin=REAL, period=REAL, spin=REAL, tick=WHOLE, missed=WHOLE)


class Pacer(NamedTuple):
    head: Record
    timespec: Timespec


def new_pacer(period: float) -> Pacer:
    pacer = Pacer(blank(PACER), new_timespec())
    spin = SPIN_S if os.sched_getscheduler(0) == os.SCHED_FIFO else ORDINARY_SPIN_S
    pacer.head.period, pacer.head.spin = period, min(spin, MAX_SPIN_SHARE * period)
    pacer.head.origin = monotonic(pacer.timespec)
    return pacer


@kernel
def next_tick(head: Record, now: float) -> float:
    """Move on to the first deadline that is still ahead of `now`, and return it."""
    ahead = max(head.tick + 1, int((now - head.origin) / head.period) + 1)
    head.missed += ahead - head.tick - 1
    head.tick = ahead
    return head.origin + ahead * head.period


@kernel
def wait_for_tick(pacer: Pacer) -> float:
    return wait_until(pacer, next_tick(pacer.head, monotonic(pacer.timespec)))


@kernel
def wait_until(pacer: Pacer, deadline: float) -> float:
    """Sleep until just before the deadline and spin for the rest. Returns the time on waking."""
    sleep_until(pacer.timespec, deadline - pacer.head.spin)
    now = monotonic(pacer.timespec)
    while now < deadline:
        now = monotonic(pacer.timespec)
    return now
