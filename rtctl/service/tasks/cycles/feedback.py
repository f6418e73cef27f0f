"""One leg's torque feedback: an observer on a believed spring and motor, or plain gains where there is no model.

Errors come in the order torque, joint angle, motor speed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from rtctl.config.continuous import Spring, TorqueFeedback
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

CHANNELS = 3
RATE_FILTER_S = 0.005
STRETCH, ANGLE, SPEED, JOINT_SPEED, JOINT_ACCELERATION, JOINT_JERK, MOTION_STATES = range(7)
MAX_DELAY_TICKS = 50
MOTOR_STD = 0.15  # of the joint's speed: how far the motor may be from its model
SPRING_STD = 0.1  # the same for the spring, or the observer would trust its model over the torque sensor
SPEED_NOISE = 0.003  # of the joint's speed
RESPONSE_LAG = 1.5  # over the bandwidth: how long the loop takes to answer, beyond the delay


class LegDesign(NamedTuple):
    """Tables have a row for each tick of the cycle."""

    feedforward: Vector
    motor_speed: Vector  # beyond the joint's
    gains: Matrix  # rows by (command, then observer states) by (errors, then their rates)
    observer: Matrix  # from (states, last command) to (command, states)
    authority: Vector  # the change of feedforward that shifts the torque by one unit
    lead: float | None  # how long that takes


def plain_design(feedback: TorqueFeedback, rows: int) -> LegDesign:
    gains = np.zeros((rows, 1, 2 * CHANNELS))
    gains[:, 0, 0], gains[:, 0, 2] = feedback.proportional, feedback.damping
    gains[:, 0, CHANNELS + 1] = -feedback.angle_feedforward  # the error is minus the joint's speed
    return LegDesign(np.zeros(rows), np.zeros(rows), gains, np.zeros((1, 1)), gains[:, 0, 0], None)


def observer_design(spring: Spring, bandwidth: float, torque: Vector, step: float) -> LegDesign:
    """LQG. A Kalman filter predicts the joint's motion across the delay, and the motor is sent there ahead of it.

    The cost is the square of the spring's stretch error plus that of its acceleration over bandwidth^4.
    """
    a, b, effort = _plant(spring, step)
    try:
        regulate, correct = _regulator(a, b, effort, bandwidth), _kalman_gain(spring, a, step)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError(f"no observer can be designed for this [model] and bandwidth: {error}") from error
    from_estimate = np.vstack([-regulate, a])
    observer = from_estimate @ (np.eye(len(a)) - correct @ np.eye(CHANNELS, len(a))) @ np.hstack([np.eye(len(a)), b])
    stretch, stiffness = _stretch(spring, torque)
    gains = np.zeros((len(torque), len(from_estimate), 2 * CHANNELS))
    gains[:, :, :CHANNELS] = -from_estimate @ correct  # an error is minus a deviation
    gains[:, :, 0] /= stiffness[:, None]
    _read_angle_from_rate(gains, step)
    speed = _slope(stretch, step)
    feedforward = np.roll(speed + spring.lag_s * _slope(speed, step), -round(spring.delay_s / step))
    lead = spring.delay_s + RESPONSE_LAG / bandwidth
    return LegDesign(feedforward, speed, gains, observer, regulate[0, STRETCH] / stiffness, lead)


def _read_angle_from_rate(gains: Matrix, step: float) -> None:
    """The same observer, with its angle counted from a sum of the filtered rates, which it can undo exactly.

    After a stall the angle itself has moved by many ticks' worth, and the observer would take that for one tick's
    and lash out. The rate is over the time that really passed.
    """
    gains[:, :, CHANNELS + ANGLE] = (step + RATE_FILTER_S) * gains[:, :, ANGLE]
    gains[:, 1 + ANGLE, CHANNELS + ANGLE] += step
    gains[:, :, ANGLE] = 0.0


def _plant(spring: Spring, step: float) -> tuple[Matrix, Matrix, Vector]:
    """A, B, and the stretch's acceleration as a function of the state. The last states are commands on their way."""
    ticks, corner = max(1, round(spring.delay_s / step)), 2 * np.pi * spring.joint_bandwidth_hz
    if ticks > MAX_DELAY_TICKS:
        raise InputError(f"model.delay_s may be at most {MAX_DELAY_TICKS} ticks")
    rates = np.zeros((MOTION_STATES + 1, MOTION_STATES + 1))
    rates[STRETCH, [SPEED, JOINT_SPEED]] = 1, -1
    rates[SPEED, [SPEED, -1]] = -1 / spring.lag_s, 1 / spring.lag_s
    # The joint's speed is white noise through a third-order Butterworth filter.
    rates[ANGLE, JOINT_SPEED] = 1
    rates[JOINT_SPEED, JOINT_ACCELERATION] = corner
    rates[JOINT_ACCELERATION, JOINT_JERK] = corner
    rates[JOINT_JERK, JOINT_SPEED : JOINT_JERK + 1] = -corner * np.array([1, 2, 2])
    size, used = MOTION_STATES + ticks, [*range(MOTION_STATES), -1]
    a, effort = np.eye(size, k=-1), np.zeros(size)
    a[: MOTION_STATES + 1] = 0
    a[:MOTION_STATES, used] = expm(rates * step)[:MOTION_STATES]
    effort[used] = rates[SPEED] - rates[JOINT_SPEED]
    return a, np.eye(size)[:, [MOTION_STATES]], effort


def _regulator(a: Matrix, b: Matrix, effort: Vector, bandwidth: float) -> Matrix:
    """The joint's angle is left out: nothing depends on it, and no command can hold it."""
    kept = np.arange(len(a)) != ANGLE
    cost = np.outer(effort, effort) / bandwidth**2 + bandwidth**2 * np.diag(np.arange(len(a)) == STRETCH)
    a, b, tiny = a[kept][:, kept], b[kept], np.array([[1e-9]])
    to_go = solve_discrete_are(a, b, cost[kept][:, kept], tiny)
    gain = np.zeros((1, len(kept)))
    gain[:, kept] = np.linalg.solve(tiny + b.T @ to_go @ b, b.T @ to_go @ a)
    return gain


def _kalman_gain(spring: Spring, a: Matrix, step: float) -> Matrix:
    noise = np.diag([spring.torque_noise / spring.stiffness, spring.angle_noise, SPEED_NOISE * spring.joint_speed]) ** 2
    upset = np.zeros(len(a))
    upset[JOINT_JERK] = 3 * spring.joint_speed**2 * 2 * np.pi * spring.joint_bandwidth_hz * step
    upset[SPEED] = (MOTOR_STD * spring.joint_speed * step / spring.lag_s) ** 2
    upset[STRETCH] = (SPRING_STD * spring.joint_speed * step) ** 2
    sensed, scale = np.eye(CHANNELS, len(a)), noise[0, 0]
    covariance = solve_discrete_are(a.T, sensed.T, np.diag(upset) / scale, noise / scale) * scale
    return covariance @ sensed.T @ np.linalg.inv(sensed @ covariance @ sensed.T + noise)


def _stretch(spring: Spring, torque: Vector) -> tuple[Vector, Vector]:
    """The stretch that gives each torque, and the stiffness there."""
    linear = torque / spring.stiffness
    root = np.sqrt(3 * spring.hardening)
    stretch = 2 / root * np.sinh(np.arcsinh(1.5 * root * linear) / 3) if root else linear
    return stretch, spring.stiffness * (1 + 3 * spring.hardening * stretch**2)


def _slope(values: Vector, step: float) -> Vector:
    return (np.roll(values, -1) - np.roll(values, 1)) / (2 * step)
