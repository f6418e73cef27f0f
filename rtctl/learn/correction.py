"""The norm-optimal step: the bounded change of a table that best removes an error, on the linear closed loop.

It minimises the weighted square error plus the square of the acceleration that the change causes, over
boldness^4. So errors below that frequency are removed, and those above it are mostly left.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from rtctl.learn.closed_loop import ClosedLoop
from rtctl.learn.filters import resample
from rtctl.learn.riccati import Solver, Stages, states_of
from rtctl.learn.weights import Weights, state_at
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds

KNOTS_PER_RADIAN = 0.7  # of the bandwidth: over four knots to a period
MIN_KNOTS = 40
CHANGE_COST = 0.01  # of the cost of size; it only keeps the last knots, which move nothing in time, smooth


class Change(NamedTuple):
    commands: Matrix
    velocities: Matrix  # that they cause
    is_held_back: bool = False  # by a bound


class Correction:
    """The change is zero at the first row, and linear between knots."""

    def __init__(self, loop: ClosedLoop, weights: Weights, step: float, bandwidth: float, boldness: float) -> None:
        rows, self._step, self._weights = len(weights.by_row), step, weights
        self._stride = stride = max(1, min(round(1 / (KNOTS_PER_RADIAN * bandwidth * step)), rows // MIN_KNOTS))
        self._knots = np.arange(1, math.ceil((rows - 1) / stride) + 1) * stride
        self._times, self._felt_at = np.arange(rows) * step, self._knots * step + loop.delay
        transitions = loop.transitions(stride * step)
        states, self._inputs = transitions.shape[1], loop.b.shape[2]
        nearest = np.minimum(np.rint((self._felt_at - stride * step / 2) / loop.step), len(transitions) - 1).astype(
            np.int64
        )
        self._diagonal = np.zeros((len(self._knots), states))
        self._diagonal[:, : loop.joints] = resample(self._times, weights.by_row, self._felt_at)
        typical = np.exp(np.log(weights.by_row).mean(axis=0))
        effort = loop.effort(boldness)
        self._effort = effort.swapaxes(1, 2) * typical @ effort
        costs = np.zeros((len(transitions), states, states))
        costs[:, -self._inputs :, -self._inputs :] = self._effort
        self._nearest, self._points = nearest, []
        all_costs, cost_of = list(costs), nearest.copy()
        for point in weights.instants:
            stage = int(np.abs(self._felt_at - point.row * step).argmin())
            shift = np.kron([[1, point.row * step - self._felt_at[stage]], [0, 1]], np.eye(loop.joints))
            jacobian = np.zeros((len(point.jacobian), states))
            jacobian[:, : 2 * loop.joints] = point.jacobian @ shift
            self._points.append((stage, jacobian.T * weights.motion_entries / stride))
            all_costs.append(all_costs[cost_of[stage]] + self._points[-1][1] @ jacobian)
            cost_of[stage] = len(all_costs) - 1
        change_cost = CHANGE_COST * np.diagonal(self._effort, axis1=1, axis2=2).min(axis=0)
        self.solver = Solver(Stages(transitions, nearest, np.array(all_costs), cost_of, self._diagonal, change_cost))

    def solve(self, table: Matrix, errors: Matrix, spent: Matrix, bounds: Bounds) -> Change:
        """`table` is within `bounds` and leaves `errors`. `spent` is the change so far, which also costs."""
        bounded, iterations, _ = self.solver.solve(self.linear_cost(errors, spent), *self.knot_bounds(table, bounds))
        joints = errors.shape[1]
        velocities = states_of(self.solver.stages, bounded)[:, joints : 2 * joints]
        return Change(self.on_rows(bounded), resample(self._felt_at, velocities, self._times), iterations > 0)

    def on_rows(self, bounded: Matrix) -> Matrix:
        values = np.vstack([np.zeros(self._inputs), bounded[:, : self._inputs]])
        return resample(np.append(0, self._knots) * self._step, values, self._times)

    def linear_cost(self, errors: Matrix, spent: Matrix) -> Matrix:
        joints = errors.shape[1]
        linear = np.zeros_like(self._diagonal)
        linear[:, :joints] = -self._diagonal[:, :joints] * resample(self._times, errors, self._felt_at)
        spent_at_knots = spent[np.minimum(self._knots, len(spent) - 1)]
        linear[:, -self._inputs :] = np.einsum("kij,kj->ki", self._effort[self._nearest], spent_at_knots)
        for point, (stage, pull) in zip(self._weights.instants, self._points, strict=True):
            linear[stage] -= pull @ point.jacobian @ state_at(errors, point.row, self._step)
        return linear

    def knot_bounds(self, table: Matrix, bounds: Bounds) -> tuple[Matrix, Matrix]:
        """Each knot takes the tightest bound of the rows that it touches, so every row is legal."""
        stride, knots = self._stride, np.minimum(self._knots, len(table) - 1)
        lower = maximum_filter1d(bounds.lower - table, 2 * stride - 1, axis=0, mode="nearest")[knots]
        upper = minimum_filter1d(bounds.upper - table, 2 * stride - 1, axis=0, mode="nearest")[knots]
        change, starts = np.diff(table, axis=0), self._knots - stride
        widest = (upper - lower).max(axis=0) + 1e-12
        fall = np.minimum(stride * np.minimum.reduceat(bounds.fall + change, starts), widest)
        rise = np.minimum(stride * np.minimum.reduceat(bounds.rise - change, starts), widest)
        sliver = 1e-9 * widest  # an interior-point method needs an interior
        return np.minimum(np.hstack([lower, -fall]), -np.tile(sliver, 2)), np.maximum(
            np.hstack([upper, rise]), np.tile(sliver, 2)
        )
