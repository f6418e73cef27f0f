"""Catches a frozen sensor by the feedback that builds up against it.

Stiff gains ask for full torque long before the reference has moved far, and the rig runs away unseen.
"""

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record, Records, Vector
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Limits, Quantity, Stop

BREAKAWAY = 0.5  # of the torque limit: more than dry friction holds in any joint that can be controlled


@kernel
def check_windup(limits: Limits, at_change: Vector, efforts: Records, estimates: Records, fault: Record) -> None:
    """`at_change` keeps the size of each feedback effort from when its joint's reading last changed.

    A wearable is left alone, because a person may hold still against any torque.
    """
    for index in range(len(efforts)):
        limit, effort = limits.commanded[index], abs(efforts[index].feedback)
        if limit.quantity != Quantity.TORQUE or limits.rig.stop == Stop.FADE:
            continue
        still, allowed = estimates[limit.channel].still, BREAKAWAY * max(limit.upper, -limit.lower)
        at_change[index] = min(effort, at_change[index]) if still else effort
        if still > limits.rig.watchdog and effort - at_change[index] > allowed:
            latch(fault, Fault.WINDUP, limit.channel, effort - at_change[index], allowed)
