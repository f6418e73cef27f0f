"""Side inputs that safety depends on: the participant's stop, and signals that the control cannot do without."""

import math
from enum import IntEnum

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, Record, Records, record
from rtctl_safety.faults import NO_CHANNEL, Fault, latch
from rtctl_safety.limits import Limits, Role

# `time` is when it was measured, on the rig's clock, and `offset` is that clock minus the sensor's own.
SIGNAL = record(value=REAL, time=REAL, offset=REAL)
RELEASED_ABOVE = 0.5


class StopTest(IntEnum):
    """A stop input proves itself by going from released to pressed and back."""

    UNSEEN = 0
    RELEASED = 1
    PRESSED = 2
    PASSED = 3


@kernel
def check_signals(limits: Limits, signals: Records, now: float, test: int, fault: Record) -> int:
    """Latch a fault for each signal that forbids motion now. Returns how far the stop input's test has come.

    The stop input is a heartbeat: only a fresh "released" lets the rig move, so silence and NaN mean stop.
    """
    has_stop = False
    for index in range(len(limits.signals)):
        limit, signal = limits.signals[index], signals[index]
        age = now - signal.time
        fresh = abs(age) <= limit.max_age
        if limit.role == Role.NEEDED and not fresh:
            latch(fault, Fault.SIGNAL_LOST, NO_CHANNEL, age, limit.max_age)
        if limit.role != Role.STOP:
            continue
        has_stop, released = True, RELEASED_ABOVE < signal.value < math.inf
        if not fresh:
            latch(fault, Fault.STOP_SILENT, NO_CHANNEL, age, limit.max_age)
        elif not released:
            latch(fault, Fault.STOP_PRESSED, NO_CHANNEL, signal.value, RELEASED_ABOVE)
        sound = fresh and math.isfinite(signal.value)  # a glitch stops the rig, but proves nothing about the button
        if sound and test != StopTest.PASSED and released == (test != StopTest.RELEASED):
            test += 1
        if test != StopTest.PASSED:
            latch(fault, Fault.STOP_UNTESTED, NO_CHANNEL, 0.0, 0.0)
    return test if has_stop else StopTest.PASSED.value
