"""The norm-optimal step: the bounded change of a table that best removes an error, on the linear closed loop.

It minimises the weighted square error plus the square of the acceleration that the change causes, over
cutoff^4. So errors below that frequency are removed, and those above it are mostly left.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from rtctl.learn.closed_loop import ClosedLoop
from rtctl.learn.filters import resample
from rtctl.learn.riccati import Solver, Stages, states_of
from rtctl.learn.weights import Weights, state_at
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds

CHANGE_COST = 0.01  # of the cost of size; it only keeps the last knots, which move nothing in time, smooth


class Move(NamedTuple):
    commands: Matrix
    velocities: Matrix  # that they cause


class Correction:
    """The change is zero at the first row, and linear between knots."""

    def __init__(self, loop: ClosedLoop, weights: Weights, step: float, bandwidth: float, cutoff: float) -> None:
        rows, self._step, self._weights = len(weights.by_row), step, weights
        self._stride, self._knots, nearest = loop.knots(rows, step, bandwidth)
        self._times, self._felt_at = np.arange(rows) * step, self._knots * step + loop.delay
        stride, transitions = self._stride, loop.transitions(self._stride * step)
        states, self._inputs = transitions.shape[1], loop.b.shape[2]
        self._diagonal = np.zeros((len(self._knots), states))
        self._diagonal[:, : loop.joints] = resample(self._times, weights.by_row, self._felt_at)
        typical = np.exp(np.log(weights.by_row).mean(axis=0))
        effort = loop.effort(cutoff)
        effort = effort.swapaxes(1, 2) * typical @ effort
        costs = np.zeros((len(transitions), states, states))
        costs[:, -self._inputs :, -self._inputs :] = effort
        self._points = []
        all_costs, cost_of = list(costs), nearest.copy()
        for point in weights.instants:
            stage = int(np.abs(self._felt_at - point.row * step).argmin())
            shift = np.kron([[1, point.row * step - self._felt_at[stage]], [0, 1]], np.eye(loop.joints))
            jacobian = np.zeros((len(point.jacobian), states))
            jacobian[:, : 2 * loop.joints] = point.jacobian @ shift
            self._points.append((stage, jacobian.T * weights.motion_entries / stride))
            all_costs.append(all_costs[cost_of[stage]] + self._points[-1][1] @ jacobian)
            cost_of[stage] = len(all_costs) - 1
        change_cost = CHANGE_COST * np.diagonal(effort, axis1=1, axis2=2).min(axis=0)
        self.solver = Solver(Stages(transitions, nearest, np.array(all_costs), cost_of, self._diagonal, change_cost))

    def solve(self, table: Matrix, errors: Matrix, bounds: Bounds) -> Move:
        """`table` is within `bounds` and leaves `errors`."""
        bounded = self.solver.solve(self.linear_cost(errors), *self.knot_bounds(table, bounds)).bounded
        joints = errors.shape[1]
        velocities = states_of(self.solver.stages, bounded)[:, joints : 2 * joints]
        return Move(self.on_rows(bounded), resample(self._felt_at, velocities, self._times))

    def unbounded(self, errors: Matrix) -> Matrix:
        return self.on_rows(self.solver.unbounded(self.linear_cost(errors)))

    def on_rows(self, bounded: Matrix) -> Matrix:
        values = np.vstack([np.zeros(self._inputs), bounded[:, : self._inputs]])
        return resample(np.append(0, self._knots) * self._step, values, self._times)

    def linear_cost(self, errors: Matrix) -> Matrix:
        joints = errors.shape[1]
        linear = np.zeros_like(self._diagonal)
        linear[:, :joints] = -self._diagonal[:, :joints] * resample(self._times, errors, self._felt_at)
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
