"""Catches a joint that gravity is winning, as with a weak motor, long before the tracking limit would."""

import math

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record, Records, Vector
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Limits, Quantity, Stop

STRAINING = 0.8  # of the torque limit: below it, an error may just be that of soft gains
LOADED = 0.01  # of the torque limit: below it, gravity is not what moves the joint
SUNK = 0.4  # of the tracking limit: a healthy motor that saturates for a moment stays within it


@kernel
def check_sinking(
    limits: Limits, estimates: Records, targets: Records, commands: Vector, support: Vector, fault: Record
) -> None:
    """`support` is the model's gravity torque. A rig with free joints is meant to swing, and is left alone."""
    if limits.rig.stop != Stop.HOLD or len(commands) < len(estimates):
        return
    for index in range(len(commands)):
        limit, up = limits.commanded[index], math.copysign(1.0, support[index])
        strength = max(up * limit.upper, up * limit.lower)
        is_loaded = limit.quantity == Quantity.TORQUE and abs(support[index]) > LOADED * strength
        depth = up * (targets[limit.channel].value - estimates[limit.channel].value)
        allowed = SUNK * limits.measured[limit.channel].tracking
        if is_loaded and up * commands[index] > STRAINING * strength and depth > allowed:
            latch(fault, Fault.SINKING, limit.channel, depth, allowed)
