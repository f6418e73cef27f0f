"""Keeps one site inside a box. The kinematics are data, so the loop needs no physics library."""

import math

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record, Records
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Limits

Point = tuple[float, float, float]


@kernel
def move_point(point: Point, link: Record, position: float) -> Point:
    """Carry `point` along with one joint, whose axis and anchor are given at the zero pose."""
    amount = position - link.zero
    ax, ay, az = link.axis.x, link.axis.y, link.axis.z
    if link.slides:
        return point[0] + ax * amount, point[1] + ay * amount, point[2] + az * amount
    x, y, z = point[0] - link.anchor.x, point[1] - link.anchor.y, point[2] - link.anchor.z
    cos, sin = math.cos(amount), math.sin(amount)
    along = (ax * x + ay * y + az * z) * (1.0 - cos)
    return (
        link.anchor.x + x * cos + (ay * z - az * y) * sin + ax * along,
        link.anchor.y + y * cos + (az * x - ax * z) * sin + ay * along,
        link.anchor.z + z * cos + (ax * y - ay * x) * sin + az * along,
    )


@kernel
def check_workspace(limits: Limits, estimates: Records, fault: Record) -> None:
    """The site must be inside the box now, and with every joint at its `stops_at`."""
    rig = limits.rig
    here = stopped = (rig.site.x, rig.site.y, rig.site.z)
    for index in range(len(limits.chain)):
        link = limits.chain[index]
        here = move_point(here, link, estimates[link.channel].value)
        stopped = move_point(stopped, link, estimates[link.channel].stops_at)
    lower = (rig.box_lower.x, rig.box_lower.y, rig.box_lower.z)
    upper = (rig.box_upper.x, rig.box_upper.y, rig.box_upper.z)
    for point in (here, stopped):
        for axis in range(3):
            if not point[axis] >= lower[axis]:
                latch(fault, Fault.WORKSPACE, axis, point[axis], lower[axis])
            if not point[axis] <= upper[axis]:
                latch(fault, Fault.WORKSPACE, axis, point[axis], upper[axis])
