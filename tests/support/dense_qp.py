"""The learner's problem in lifted form, with dense matrices and PIQP: the yardstick for the Riccati solver."""

import numpy as np
import piqp

from rtctl.learn.riccati import Stages
from rtctl_safety.compiled import Matrix


class DenseProblem:
    """The unknowns are the commands at all knots."""

    def __init__(self, stages: Stages, linear: Matrix) -> None:
        (count, states), inputs = linear.shape, len(stages.change_cost)
        self._shape, size = (count, inputs), count * inputs
        self._changes = np.eye(size) - np.eye(size, k=-inputs)
        lifted, weighted, state = [], [], np.zeros((states, size))
        for stage, change in enumerate(np.split(self._changes, count)):
            state = stages.transitions[stages.transition_of[stage]] @ np.vstack([state, change])
            lifted.append(state)
            weighted.append((stages.costs[stages.cost_of[stage]] + np.diag(stages.diagonal[stage])) @ state)
        response = np.vstack(lifted)
        self._hessian = response.T @ np.vstack(weighted)
        self._hessian += self._changes.T * np.tile(stages.change_cost, count) @ self._changes
        self._gradient = response.T @ linear.ravel()

    def cost(self, commands: Matrix) -> float:
        return float(commands.ravel() @ (0.5 * self._hessian @ commands.ravel() + self._gradient))

    def free(self) -> Matrix:
        return self._with_changes(np.linalg.solve(self._hessian, -self._gradient))

    def bounded(self, lower: Matrix, upper: Matrix) -> Matrix:
        (x_l, h_l), (x_u, h_u) = ([part.ravel() for part in np.hsplit(side, 2)] for side in (lower, upper))
        solver, scale = piqp.DenseSolver(), np.abs(self._gradient).max()
        solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-10
        hessian, changes = np.asfortranarray(self._hessian / scale), np.asfortranarray(self._changes)
        solver.setup(hessian, self._gradient / scale, G=changes, h_l=h_l, h_u=h_u, x_l=x_l, x_u=x_u)
        if (status := solver.solve()) != piqp.PIQP_SOLVED:
            raise RuntimeError(f"PIQP ended with {status}")
        return self._with_changes(solver.result.x)

    def _with_changes(self, commands: Matrix) -> Matrix:
        return np.hstack([commands.reshape(self._shape), (self._changes @ commands).reshape(self._shape)])
