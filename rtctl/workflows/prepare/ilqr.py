"""Iterative LQR with bounds on torque and its rate.

The cost is a weighted square of each state's distance from its target and from its allowed range, plus that of
each change of torque. Every iteration solves the bounded linear problem that learning also solves.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtctl.learn.riccati import Solver, Stages, states_of
from rtctl.workflows.prepare.shooting import Box, Engine, Shot, differentiate, shoot
from rtctl_safety.compiled import Matrix, Vector

CONVERGED = 1e-4  # of the cost: what the linear problem may still promise
NO_COST = 1e-6  # a motion that takes no effort could be improved by a share of its cost forever
STEP_SHARES = (1.0, 0.5, 0.25, 0.1, 0.03)
CAUTIONS = (1e-6, 1e9)  # the least and the most, in units of the cost of a change of torque
Ending = Literal["converged", "iteration limit", "no progress"]


@dataclass(frozen=True)
class Problem:
    """Tables have a row for each knot after the first, and a column for each state."""

    targets: Matrix
    weights: Matrix
    lower: Vector
    upper: Vector
    fence: Vector  # the weight of lying outside those two
    change_weights: Vector
    box: Box

    def cost(self, shot: Shot) -> float:
        states = shot.states[1:]
        with np.errstate(over="ignore", invalid="ignore"):
            squares = self.weights * (states - self.targets) ** 2 + self.fence * self.outside(states) ** 2
            return float(np.nan_to_num(squares.sum() + (self.change_weights * shot.inputs**2).sum(), nan=np.inf) / 2)

    def outside(self, states: Matrix) -> Matrix:
        return states - np.clip(states, self.lower, self.upper)


class Optimum(NamedTuple):
    shot: Shot
    cost: float
    ending: Ending
    iterations: int


def ilqr(engine: Engine, problem: Problem, shot: Shot, max_iterations: int) -> Optimum:
    cost, caution = problem.cost(shot), 1.0
    path = np.empty((len(shot.inputs) * engine.substeps, len(engine.qpos)))
    for iteration in range(max_iterations):
        slopes = differentiate(engine, shot)
        while True:
            step, gains, promise = _step(problem, shot, slopes, caution)
            # Caution alone can make a promise small, so only a nearly undamped one counts.
            if caution <= 1.0 and abs(promise) < CONVERGED * max(cost, NO_COST):
                return Optimum(shot, cost, "converged", iteration)
            moved = (Shot(*(old + share * new for old, new in zip(shot, step, strict=True))) for share in STEP_SHARES)
            tries = ((index, shoot(engine, around, gains, problem.box, path)) for index, around in enumerate(moved))
            if better := next(((index, new) for index, new in tries if problem.cost(new) < cost), None):
                break
            caution = max(10 * caution, 0.1)
            if caution > CAUTIONS[1]:
                return Optimum(shot, cost, "no progress", iteration)
        shot, cost = better[1], problem.cost(better[1])
        caution = max(CAUTIONS[0], caution * (0.2, 0.7, 2.0)[min(better[0], 2)])
    return Optimum(shot, cost, "iteration limit", max_iterations)


def _step(problem: Problem, shot: Shot, slopes: Matrix, caution: float) -> tuple[Shot, Matrix, float]:
    """The change that the linear problem asks for, the feedback around it, and the cost that it should save."""
    states, motors, box = shot.states[1:], shot.inputs.shape[1], problem.box
    outside, knots = problem.outside(states), np.arange(len(states))
    curvature = problem.weights + problem.fence * (outside != 0)
    linear = problem.weights * (states - problem.targets) + problem.fence * outside
    # An input is the difference of two knots' torques, so its slope can be put on those.
    by_change = problem.change_weights * shot.inputs
    linear[:, -motors:] += by_change - np.vstack([by_change[1:], np.zeros(motors)])
    damped = curvature.copy()
    damped[:, -motors:] += caution * problem.weights[0, -motors:]
    no_costs = np.zeros((1, states.shape[1], states.shape[1]))
    solver = Solver(Stages(slopes, knots, no_costs, 0 * knots, damped, (1 + caution) * problem.change_weights))
    now = np.hstack([states[:, -motors:], shot.inputs])
    sliver = 1e-9 * (box.upper - box.lower)
    bounded = solver.solve(linear, box.lower - now - sliver, box.upper - now + sliver).bounded
    moved, changes = states_of(solver.stages, bounded), np.ascontiguousarray(bounded[:, motors:])
    promise = -np.vdot(linear + curvature * moved / 2, moved) - (problem.change_weights * changes**2).sum() / 2
    return Shot(np.vstack([np.zeros(states.shape[1]), moved]), changes), solver.gains, float(promise)
