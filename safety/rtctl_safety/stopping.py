"""The controlled stop. The driver host carries it out alone, so it works when the loop is dead."""

from typing import NamedTuple

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, Record, Records, Vector, blank, record
from rtctl_safety.limits import Limits, Quantity, Stop

REST_TIME = 0.05  # longer than the instant of zero speed at the turn of a swing

STOPPING = record(elapsed=REAL, rested=REAL, softened=REAL)  # `softened` is the share of its bandwidth given up


class Stopping(NamedTuple):
    head: Record
    pose: Vector  # at the trip
    base: Vector  # the command that the stop's feedback adds to


def new_stopping(measured: int, commanded: int) -> Stopping:
    return Stopping(blank(STOPPING), np.zeros(measured), np.zeros(commanded))


@kernel
def begin_stop(limits: Limits, stop: Stopping, estimates: Records, applied: Vector, support: Vector) -> None:
    """`support` is the model's gravity torque: the last command also holds inertia, and would not do."""
    stop.head.elapsed = 0.0
    stop.head.rested = 0.0
    stop.head.softened = 0.0
    for channel in range(len(estimates)):
        stop.pose[channel] = estimates[channel].value
    for index in range(len(applied)):
        if limits.rig.stop == Stop.FADE:
            stop.base[index] = applied[index]
        else:
            stop.base[index] = support[index] if limits.rig.stop == Stop.HOLD else 0.0


@kernel
def idle_command(limits: Limits, applied: Vector, wanted: Vector) -> None:
    """No effort: zero torque or velocity, and a position target that stays where it is."""
    for index in range(len(applied)):
        wanted[index] = applied[index] if limits.commanded[index].quantity == Quantity.POSITION else 0.0


@kernel
def stop_command(
    limits: Limits, stop: Stopping, estimates: Records, elapsed: float, applied: Vector, wanted: Vector
) -> bool:
    """One tick of the stop. Returns whether it is over, so that the device can take the rig."""
    rig, head = limits.rig, stop.head
    head.elapsed += elapsed
    idle_command(limits, applied, wanted)
    resting, locks, firmness = True, False, 1.0 - head.softened
    for index in range(len(applied)):
        limit = limits.commanded[index]
        resting &= abs(estimates[limit.channel].rate) <= limits.measured[limit.channel].rest_speed
        # A motor that takes a speed cannot fade: at zero it locks, and it follows a limb too late not to push it.
        locks |= rig.stop == Stop.FADE and limit.quantity == Quantity.VELOCITY
        if limit.quantity != Quantity.TORQUE:
            continue
        if rig.stop == Stop.FADE:
            wanted[index] = stop.base[index] * max(0.0, 1.0 - head.elapsed / rig.stop_time)
            continue
        wanted[index] = stop.base[index]
        for channel in range(len(estimates)):
            offset = stop.pose[channel] - estimates[channel].value
            wanted[index] += firmness**2 * limits.stop_stiffness[index, channel] * offset
            wanted[index] -= firmness * limits.stop_damping[index, channel] * estimates[channel].rate
    head.rested = head.rested + elapsed if resting else 0.0
    return locks or head.elapsed >= rig.stop_time or (rig.stop != Stop.FADE and head.rested >= REST_TIME)
