"""Typical drivetrains, sized to a joint. Each gives values for the keys of `JointEffects`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

SERVO_MARGIN = 6.0  # a servo whose encoder lies beyond a gear is unstable once it is about as stiff as the gear


class JointSize(NamedTuple):
    torque: float
    inertia: float  # of all that the gear carries
    servo_stiffness: float  # 0 in torque mode
    radian: float  # in the joint's unit


def _stiffness(size: JointSize, twist: float, lowest_hz: float) -> float:
    """Gives `twist` radians at full torque, or less if the link would ring below `lowest_hz` or its servo shake."""
    ringing = size.inertia * (math.tau * lowest_hz) ** 2
    return max(size.torque / (twist * size.radian), ringing, SERVO_MARGIN * size.servo_stiffness)


def _geared_arm(size: JointSize) -> dict[str, Any]:
    """A 100:1 strain-wave gear, whose ripple comes twice in each turn of the motor, and a 19-bit encoder."""
    torque, radian = size.torque, size.radian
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
    torque, radian = size.torque, size.radian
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
    torque, radian = size.torque, size.radian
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
    torque, radian = size.torque, size.radian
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
