"""Checks a plan against what only its device knows: its own gravity, its speed limit, and which sensors may stop it."""

import math

import numpy as np

from rtctl.planning.plan.homing import move_to, park_pose
from rtctl.planning.plan.limits import command_scale
from rtctl.planning.plan.planner import Planned
from rtctl.planning.plan.setup import Setup
from rtctl_drivers.driver import Description
from rtctl_drivers.registry import find_sensor
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about
from rtctl_safety.limits import Role

GRAVITY_TOLERANCE = 0.1  # of the torque limit: while the rig is armed, feedback has only a quarter to hold it with


def require_fit_for_device(planned: Planned, device: Description) -> None:
    _require_same_gravity(planned, device)
    if all(math.isinf(channel.deceleration) for channel in device.measured):
        return
    (positions, velocities, _), times = planned.cycle.motion, planned.cycle.times - planned.cycle.motion_start
    remedy = "lower reference.speed, or keep the joint farther from that end with reference.offset or reference.scale"
    _require_allowed_speed(device, positions, velocities, times, remedy)
    if (park := park_pose(planned)) is not None:
        with about("on the straight way from the start to stop.park"):
            move = move_to(planned, planned.start, park)
            times, remedy = move.head.step * np.arange(len(move.targets)), "park farther from that end"
            _require_allowed_speed(device, move.targets["value"], move.targets["rate"], times, remedy)


def _require_allowed_speed(
    device: Description, positions: Matrix, velocities: Matrix, times: Vector, remedy: str
) -> None:
    """A joint that must be able to brake before the end of its range may approach that end only slowly."""
    for joint, channel in enumerate(device.measured):
        if math.isinf(channel.deceleration):
            continue
        ends = np.where(velocities[:, joint] > 0, channel.upper, channel.lower)
        braking = np.sqrt(2 * channel.deceleration * np.abs(ends - positions[:, joint]))
        speeds, allowed = np.abs(velocities[:, joint]), np.clip(braking - channel.rate_offset, 0, channel.rate)
        row, unit = (speeds - allowed).argmax(), channel.unit
        if speeds[row] > allowed[row]:
            raise InputError(
                f"{channel.name} needs a velocity of {speeds[row]:.3g} {unit}/s at {times[row]:.3f} s, but at "
                f"{positions[row, joint]:.3f} {unit} the robot allows only {allowed[row]:.3g} {unit}/s toward the end "
                f"of its range, {ends[row]:g} {unit}; {remedy}"
            )


def require_trusted_stop(setup: Setup) -> None:
    roles = dict(zip(setup.signal_names, setup.limits.signals["role"], strict=True))
    for sensor in setup.sensors:
        if Role.STOP in (roles[name] for name in sensor.channels) and not find_sensor(sensor.kind).may_stop:
            raise InputError(
                f"stop.input cannot come from a sensor of kind {sensor.kind!r}, because another device could answer "
                "in its place; wire the button to the rig's device or to a serial port"
            )


def _require_same_gravity(planned: Planned, device: Description) -> None:
    """The device holds its own weight until it is released. From then on the rig gets the model's gravity torque."""
    if not device.gravity:
        return
    poses, theirs = (np.array(column) for column in zip(*device.gravity, strict=True))
    ours, allowed = planned.model.gravity(poses), GRAVITY_TOLERANCE * command_scale(planned.limits)
    excess = np.abs(ours - theirs) / allowed
    pose, joint = np.unravel_index(excess.argmax(), excess.shape)
    if not excess[pose, joint] <= 1:
        name, unit = device.commanded[joint].name, device.commanded[joint].unit
        raise InputError(
            f"the model's gravity is not the robot's, so the rig would sink or rise when released: {name} needs "
            f"{ours[pose, joint]:.3g} {unit} in the model and {theirs[pose, joint]:.3g} {unit} on the robot at the "
            f"pose {np.round(poses[pose], 2).tolist()}, and they may differ by {allowed[joint]:.3g} {unit}; "
            "give the model the full weight of every link, with no gravcomp, and the tool and load set on the robot"
        )
