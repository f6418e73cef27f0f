"""Typical drivetrains, sized to a joint. Each gives values for the keys of `JointEffects`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

SLIDE_RADIAN_M = 0.1  # the travel of a slide that stands for a hinge's radian
TOP_ACCELERATION = 200.0  # rad/s²: a torque limit above this, or none, says nothing about the motor's size


class JointSize(NamedTuple):
    torque: float
    inertia: float  # of all that the gear carries
    radian: float  # in the joint's unit


def joint_size(torque_limit: float, free_inertia: float, link_inertia: float, is_slide: bool) -> JointSize:
    """`free_inertia` is what the motor feels while the other joints give way."""
    radian = SLIDE_RADIAN_M if is_slide else 1.0
    return JointSize(min(torque_limit, free_inertia * TOP_ACCELERATION * radian), link_inertia, radian)


def _stiffness(size: JointSize, twist: float, lowest_hz: float) -> float:
    """Twists by `twist` radians at full torque, unless the link would then ring below `lowest_hz`."""
    return max(size.torque / (twist * size.radian), size.inertia * (math.tau * lowest_hz) ** 2)


def _geared_arm(size: JointSize) -> dict[str, Any]:
    """A 100:1 strain-wave gear, whose ripple comes twice in each turn of the motor, and a 19-bit encoder."""
    torque, _, radian = size
    return {
        "dry_friction": 0.02 * torque,
        "viscous_friction": 0.015 * torque / radian,
        "load_friction": 0.05,
        "breakaway_ratio": 1.3,
        "stribeck_velocity": 0.05 * radian,
        "presliding": 2e-4 * radian,
        "gear_stiffness": _stiffness(size, 4e-3, 20),
        "gear_ripple": 5e-5 * radian,
        "gear_ripple_period": math.tau / 200 * radian,
        "encoder_resolution": math.tau / 2**19 * radian,
        "torque_constant_ratio": 0.95,
        "warm_friction_ratio": 0.85,
        "warm_torque_ratio": 0.98,
    }


def _hobby_servo(size: JointSize) -> dict[str, Any]:
    """Spur gears with a third of a degree of play, and a 12-bit encoder on the horn."""
    torque, _, radian = size
    return {
        "dry_friction": 0.02 * torque,
        "viscous_friction": 0.02 * torque / radian,
        "load_friction": 0.12,
        "breakaway_ratio": 1.4,
        "stribeck_velocity": 0.1 * radian,
        "presliding": 5e-4 * radian,
        "gear_stiffness": _stiffness(size, 1e-2, 15),
        "backlash": 6e-3 * radian,
        "encoder_resolution": math.tau / 2**12 * radian,
        "torque_constant_ratio": 0.9,
        "warm_friction_ratio": 0.9,
        "warm_torque_ratio": 0.9,
    }


def _ball_screw(size: JointSize) -> dict[str, Any]:
    """On a slide: a preloaded screw with a lead of 10 mm, and a 17-bit encoder on its motor."""
    torque, _, radian = size
    lead = 0.1 * radian
    return {
        "dry_friction": 0.04 * torque,
        "viscous_friction": 0.03 * torque / radian,
        "load_friction": 0.05,
        "breakaway_ratio": 1.2,
        "stribeck_velocity": 0.02 * radian,
        "presliding": 1e-4 * radian,
        "gear_stiffness": _stiffness(size, 1e-4, 100),
        "gear_ripple": 2e-5 * radian,
        "gear_ripple_period": lead,
        "cogging": 0.003 * torque,
        "cogging_period": lead / 12,
        "encoder_resolution": lead / 2**17,
        "encoder_side": "motor",
        "torque_constant_ratio": 0.96,
        "warm_friction_ratio": 0.85,
    }


def _linear_motor(size: JointSize) -> dict[str, Any]:
    """On a slide: an iron-core motor with a pole pitch of 16 mm, rolling guides, and a scale that reads 10 nm."""
    torque, _, radian = size
    return {
        "dry_friction": 0.005 * torque,
        "viscous_friction": 0.002 * torque / radian,
        "breakaway_ratio": 1.1,
        "stribeck_velocity": 0.02 * radian,
        "presliding": 2e-4 * radian,
        "cogging": 0.01 * torque,
        "cogging_period": 0.16 * radian,
        "encoder_resolution": 1e-7 * radian,
        "torque_constant_ratio": 0.97,
        "warm_torque_ratio": 0.98,
    }


PRESETS: dict[str, Callable[[JointSize], dict[str, Any]]] = {
    "geared-arm": _geared_arm,
    "hobby-servo": _hobby_servo,
    "ball-screw": _ball_screw,
    "linear-motor": _linear_motor,
}
