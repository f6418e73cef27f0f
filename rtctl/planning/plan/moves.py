"""The short moves around a motion: from rest into it, from it to rest, and from one pose to another."""

import numpy as np

from rtctl.planning.model.dynamics import Trajectory
from rtctl_safety.compiled import Vector

PEAK_OVER_MEAN_SPEED = 1.875  # of a minimum-jerk move
MOVE_ROWS, MOVE_GAIN_ROWS = 4000, 100  # a longer move spaces its rows wider


def rest(position: Vector, rows: int) -> Trajectory:
    return Trajectory(np.tile(position, (rows, 1)), *np.zeros((2, rows, len(position))))


def run_out(state: Trajectory, times: Vector, spans: Vector) -> Trajectory:
    """From one row's state at time 0 to rest at each joint's span, with continuous acceleration, and at rest after it.

    With negative times and spans, this is the run-up that arrives at the state.
    """
    progress, (position, velocity, acceleration) = np.clip(times[:, None] / spans, 0, 1), state
    by_velocity, by_acceleration = (np.polynomial.Polynomial(shape).integ() for shape in ([1, 0, -3, 2], [0, 1, -2, 1]))
    travel, speed, change = (
        (velocity * by_velocity.deriv(order)(progress) + acceleration * spans * by_acceleration.deriv(order)(progress))
        * spans ** (1.0 - order)
        for order in range(3)
    )
    return Trajectory(position + travel, speed, change)


def minimum_jerk(start: Vector, goal: Vector, span: float, rows: int) -> Trajectory:
    """`rows` rows, the first at `start` and the last, `span` seconds later, at `goal`."""
    shape = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
    progress = np.linspace(0, 1, rows)
    tables = [np.outer(shape.deriv(order)(progress) / span**order, goal - start) for order in range(3)]
    return Trajectory(start + tables[0], *tables[1:])


def join(*parts: Trajectory) -> Trajectory:
    return Trajectory(*(np.concatenate(tables) for tables in zip(*parts, strict=True)))
