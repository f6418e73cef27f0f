"""The short moves around a motion: from rest into it, from it to rest, and from one pose to another."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from rtctl.model.dynamics import Trajectory
from rtctl_safety.compiled import Vector

PEAK_OVER_MEAN_SPEED = 1.875  # of a minimum-jerk move


def rest(position: Vector, rows: int) -> Trajectory:
    return Trajectory(np.tile(position, (rows, 1)), *np.zeros((2, rows, len(position))))


def run_out(state: Trajectory, times: Vector, span: float) -> Trajectory:
    """From one row's state at time 0 to rest at `span`, with continuous acceleration, and at rest after it.

    With negative times and span, this is the run-up that arrives at the state.
    """
    position, velocity, acceleration = state
    ends = sorted([(0.0, velocity, acceleration), (span, 0 * velocity, 0 * velocity)], key=lambda end: end[0])
    speed = CubicHermiteSpline(*zip(*ends, strict=True))
    travel, clamped = speed.antiderivative(), np.clip(times, min(span, 0), max(span, 0))
    return Trajectory(position + travel(clamped) - travel(0.0), speed(clamped), speed(clamped, 1))


def minimum_jerk(start: Vector, goal: Vector, span: float, rows: int) -> Trajectory:
    """`rows` rows, the first at `start` and the last, `span` seconds later, at `goal`."""
    shape = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
    progress = np.linspace(0, 1, rows)
    tables = [np.outer(shape.deriv(order)(progress) / span**order, goal - start) for order in range(3)]
    return Trajectory(start + tables[0], *tables[1:])


def join(*parts: Trajectory) -> Trajectory:
    return Trajectory(*(np.concatenate(tables) for tables in zip(*parts, strict=True)))
