"""The part of a rig's limits that a new reference may use. The rest is for braking and for feedback."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan import moves
from rtctl.planning.plan.actuation import actuation_of
from rtctl.planning.plan.feasibility import COMFORT
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits

END_ROOM = 0.03  # of a joint's range, at each end


class Room(NamedTuple):
    names: list[str]
    limits: Limits
    lower: Vector
    upper: Vector
    speed: Vector
    middle: Vector


def room_for(experiment: Experiment, model: Model) -> Room:
    zero = model.physics.qpos0
    limits = actuation_of(model).limits(experiment, model, moves.rest(zero, 2))
    lower, upper = limits.measured["lower"], limits.measured["upper"]
    half = np.nan_to_num(upper - lower, posinf=0.0) / 2
    middle = np.where(half > 0, lower + half, zero)
    inset = 2 * END_ROOM * half
    return Room(model.mechanism.names, limits, lower + inset, upper - inset, COMFORT * limits.measured["speed"], middle)


def with_braking_room(room: Room, limits: Limits, motion: Trajectory) -> Room | None:
    """Narrower wherever a stop during `motion` would pass the end of a range. None if no stop would."""
    positions, velocities, joints = motion.positions, motion.velocities / COMFORT, limits.measured
    stops = positions + velocities * (limits.rig.reaction + np.abs(velocities) / (2 * joints["braking"]))
    below, above = joints["lower"] - stops.min(axis=0), stops.max(axis=0) - joints["upper"]
    if not (np.maximum(below, above) > 0).any():
        return None
    least = END_ROOM * np.ptp(positions, axis=0)
    return room._replace(
        lower=np.where(below > 0, positions.min(axis=0) + below + least, room.lower),
        upper=np.where(above > 0, positions.max(axis=0) - above - least, room.upper),
    )


def as_pose(values: Sequence[float], room: Room, what: str) -> Vector:
    if len(values) != len(room.names):
        raise InputError(f"the {what} needs a number for each of {', '.join(room.names)}, not {len(values)}")
    for name, value, limit in zip(room.names, values, room.limits.measured, strict=True):
        if not (np.isfinite(value) and limit.lower < value < limit.upper):
            raise InputError(
                f"the {what} puts {name} at {value:g}, and its range is {limit.lower:g} to {limit.upper:g}"
            )
    return np.array(values, float)
