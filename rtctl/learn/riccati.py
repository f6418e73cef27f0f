"""A linear-quadratic problem with bounds, solved in time linear in its length.

Minimise the sum over k of x'Qx/2 + q'x + u'Ru/2, for x[k+1] = A x[k] + B u[k] and x[0] = 0. The last entries
of x, as many as u has, are a command, and u is its change to the next knot. Both have bounds.

Each Newton step of Mehrotra's interior-point method is a problem of the same form, with the barrier's
curvature added to two diagonals, so one Riccati sweep solves it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtctl.realtime.control.tvlqr import invert
from rtctl_native.kernels import solver
from rtctl_safety.compiled import Matrix, Vector

MAX_ITERATIONS = 50
TO_BOUNDARY = 0.995


class Stages(NamedTuple):
    """Neighbouring stages share matrices. Stage k leads from x[k] to x[k+1], and costs u[k] and x[k+1]."""

    transitions: Matrix  # [A B]
    transition_of: NDArray[np.int64]
    costs: Matrix  # Q, but for `diagonal`
    cost_of: NDArray[np.int64]
    diagonal: Matrix  # stages by states
    change_cost: Vector  # the diagonal of R


class Factors(NamedTuple):
    gains: Matrix
    inverses: Matrix


class Solution(NamedTuple):
    bounded: Matrix  # stages by (command after the stage, its change over the stage)
    iterations: int
    converged: bool


class Solver:
    def __init__(self, stages: Stages) -> None:
        self.stages = stages
        self._shape = (len(stages.diagonal), 2 * len(stages.change_cost))
        self._free = _factor(stages, np.zeros(self._shape))

    @property
    def gains(self) -> Matrix:
        """K in u = -K x, where no bound is met."""
        return self._free.gains

    def unbounded(self, linear: Matrix) -> Matrix:
        return _substitute(self.stages, self._free, linear, np.zeros(self._shape))

    def solve(self, linear: Matrix, lower: Matrix, upper: Matrix, tolerance: float = 1e-4) -> Solution:
        """`linear` is q by stage. The bounds are finite, and shaped like the solution.

        `tolerance` is on the cost, as a share of what the bounds could cost at most.
        """
        free = self.unbounded(linear)
        if ((free >= lower) & (free <= upper)).all():
            return Solution(free, 0, True)
        return _Interior(self.stages, linear, lower, upper, free).solve(tolerance)


class _Interior:
    """Slacks and multipliers are stacked: lower bounds, then upper bounds."""

    def __init__(self, stages: Stages, linear: Matrix, lower: Matrix, upper: Matrix, free: Matrix) -> None:
        self._stages, self._linear = stages, linear
        self._signs = np.array([1.0, -1.0])[:, None, None]
        self._bounds, self._point = np.stack([lower, -upper]), np.zeros_like(free)
        width = (upper - lower).mean(axis=0) + 1e-300
        self._slacks = np.maximum(-self._bounds, 0.1 * width)
        self._gain = -0.5 * np.vdot(linear, states_of(stages, free)) + 1e-300  # what solving freely would save
        self._multipliers = self._gain / self._slacks.size / self._slacks
        self._width = width

    def solve(self, tolerance: float) -> Solution:
        for iteration in range(MAX_ITERATIONS):
            slacks, multipliers = self._slacks, self._multipliers
            excess = self._signs * self._point - self._bounds - slacks
            gap = float(np.vdot(slacks, multipliers))
            if gap < tolerance**2 * self._gain and np.abs(excess / self._width).max() < tolerance**2:
                return Solution(self._point, iteration, True)
            curvature = multipliers / slacks
            factors = _factor(self._stages, curvature.sum(axis=0))
            slopes = self._slopes()
            _, slack_step, multiplier_step = self._newton(factors, slopes, curvature, excess, 0.0)
            reach = _reach(slacks, slack_step, multipliers, multiplier_step)
            centring = (np.vdot(slacks + reach * slack_step, multipliers + reach * multiplier_step) / gap) ** 3
            pull = (centring * gap / slacks.size - slack_step * multiplier_step) / slacks
            step, slack_step, multiplier_step = self._newton(factors, slopes, curvature, excess, pull)
            reach = min(1.0, TO_BOUNDARY * _reach(slacks, slack_step, multipliers, multiplier_step))
            self._point = self._point + reach * step
            self._slacks, self._multipliers = (
                slacks + reach * slack_step,
                multipliers + reach * multiplier_step,
            )
        return Solution(self._point, MAX_ITERATIONS, False)

    def _slopes(self) -> tuple[Matrix, Matrix]:
        """Of the cost at the present point, by the states and by the bounded values.

        Solving for a step from there, and not for the new point, lets later steps mend the rounding of earlier ones.
        """
        stages, states = self._stages, states_of(self._stages, self._point)
        by_states = self._linear + stages.diagonal * states + _times_costs(stages, states)
        return by_states, self._point * np.append(0 * stages.change_cost, stages.change_cost)

    def _newton(
        self, factors: Factors, slopes: tuple[Matrix, Matrix], curvature: Matrix, excess: Matrix, pull: Matrix | float
    ) -> tuple[Matrix, Matrix, Matrix]:
        force = pull - curvature * excess
        step = _substitute(self._stages, factors, slopes[0], slopes[1] + force[1] - force[0])
        slack_step = self._signs * step + excess
        return step, slack_step, pull - self._multipliers - curvature * slack_step


@solver
def _reach(slacks: Matrix, slack_step: Matrix, multipliers: Matrix, multiplier_step: Matrix) -> float:
    """The longest step, up to a little over 1, that keeps both positive."""
    reach = 1.01
    for values, steps in (
        (slacks.ravel(), slack_step.ravel()),
        (multipliers.ravel(), multiplier_step.ravel()),
    ):
        for index in range(len(values)):
            if values[index] + reach * steps[index] < 0.0:
                reach = -values[index] / steps[index]
    return min(reach, 1.0 / TO_BOUNDARY)


@solver
def _times_costs(stages: Stages, states: Matrix) -> Matrix:
    """Gathering each stage's matrix first, for one product, would take longer than the products."""
    products = np.empty_like(states)
    for stage in range(len(states)):
        np.dot(stages.costs[stages.cost_of[stage]], states[stage], products[stage])
    return products


@solver
def _factor(stages: Stages, curvature: Matrix) -> Factors:
    count, states = stages.diagonal.shape
    inputs = len(stages.change_cost)
    gains, inverses = np.empty((count, inputs, states)), np.empty((count, inputs, inputs))
    to_go, correction = np.zeros((states, states)), np.empty((states, states))
    pushed, joint = np.empty((states, states + inputs)), np.empty((states + inputs, states + inputs))
    for stage in range(count - 1, -1, -1):
        cost = stages.costs[stages.cost_of[stage]]
        for row in range(states):
            for column in range(states):
                to_go[row, column] += cost[row, column]
            to_go[row, row] += stages.diagonal[stage, row]
        for index in range(inputs):
            to_go[states - inputs + index, states - inputs + index] += curvature[stage, index]
        transition = stages.transitions[stages.transition_of[stage]]
        np.dot(to_go, transition, pushed)
        np.dot(transition.T, pushed, joint)
        inverse, gain, cross = inverses[stage], gains[stage], np.empty((inputs, states))
        for row in range(inputs):
            for column in range(states):
                cross[row, column] = joint[states + row, column]
            for column in range(inputs):
                inverse[row, column] = joint[states + row, states + column]
            inverse[row, row] += stages.change_cost[row] + curvature[stage, inputs + row]
        invert(inverse)
        np.dot(inverse, cross, gain)
        np.dot(cross.T, gain, correction)
        for row in range(states):
            for column in range(row + 1):
                both = joint[row, column] + joint[column, row] - correction[row, column] - correction[column, row]
                to_go[row, column] = to_go[column, row] = 0.5 * both
    return Factors(gains, inverses)


@solver
def _substitute(stages: Stages, factors: Factors, linear: Matrix, on_bounded: Matrix) -> Matrix:
    """The minimiser, with `on_bounded` as a further linear cost on the commands and their changes."""
    count, states = linear.shape
    inputs = len(stages.change_cost)
    slope, joint, nudges = np.zeros(states), np.zeros(states + inputs), np.zeros((count, inputs))
    for stage in range(count - 1, -1, -1):
        for row in range(states):
            slope[row] += linear[stage, row]
        for index in range(inputs):
            slope[states - inputs + index] += on_bounded[stage, index]
        np.dot(slope, stages.transitions[stages.transition_of[stage]], joint)
        for row in range(states):
            slope[row] = joint[row]
        for index in range(inputs):
            pull = joint[states + index] + on_bounded[stage, inputs + index]
            for row in range(states):
                slope[row] -= factors.gains[stage, index, row] * pull
            for row in range(inputs):
                nudges[stage, row] -= factors.inverses[stage, row, index] * pull
    bounded, state = np.empty((count, 2 * inputs)), np.zeros(states)
    for stage in range(count):
        for row in range(states):
            joint[row] = state[row]
        for index in range(inputs):
            change = nudges[stage, index]
            for row in range(states):
                change -= factors.gains[stage, index, row] * state[row]
            joint[states + index] = bounded[stage, inputs + index] = change
        np.dot(stages.transitions[stages.transition_of[stage]], joint, state)
        for index in range(inputs):
            bounded[stage, index] = state[states - inputs + index]
    return bounded


def states_of(stages: Stages, bounded: Matrix) -> Matrix:
    return simulate(stages.transitions, stages.transition_of, bounded[:, len(stages.change_cost) :].copy())


@solver
def simulate(transitions: Matrix, transition_of: NDArray[np.int64], changes: Matrix) -> Matrix:
    """x after each stage, for these u."""
    states, joint = np.zeros((len(changes), transitions.shape[1])), np.zeros(transitions.shape[2])
    for stage in range(len(states)):
        for index in range(changes.shape[1]):
            joint[states.shape[1] + index] = changes[stage, index]
        np.dot(transitions[transition_of[stage]], joint, states[stage])
        for index in range(states.shape[1]):
            joint[index] = states[stage, index]
    return states
