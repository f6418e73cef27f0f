"""The last step before an actuator: a legal command passes unchanged, and any other comes out legal."""

import math

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record, Vector
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Limits


@kernel
def filter_command(limits: Limits, wanted: Vector, previous: Vector, elapsed: float, out: Vector, fault: Record) -> int:
    """Limit each command's size, then its change from `previous`. Returns how many were limited.

    `previous` is what the drive last received, because that is what the drive itself checks. A late
    tick earns no larger step, since a drive counts per message. A command that is not finite is a fault
    and repeats `previous`: clipping it would give full torque.
    """
    interval = min(elapsed, limits.rig.period)
    limited = 0
    for index in range(len(wanted)):
        limit, asked, before = limits.commanded[index], wanted[index], previous[index]
        for given in (asked, before):
            if not math.isfinite(given):
                latch(fault, Fault.BAD_COMMAND, limit.channel, given, 0.0)
        if not math.isfinite(before):  # there is nothing to repeat, and no step to measure
            value = _clip(asked if math.isfinite(asked) else 0.0, limit.lower, limit.upper)
        elif math.isfinite(asked) and elapsed > 0.0:
            value = _clip(asked, limit.lower, limit.upper)
            value = _clip(value, before - limit.fall * interval, before + limit.rise * interval)
        else:
            value = before
        limited += value != asked
        out[index] = value
    return limited


@kernel
def _clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)
