"""The learner's problem as a sparse quadratic program, with each stage's change and state as unknowns."""

from pathlib import Path

import numpy as np
from scipy import sparse

from rtctl.learn.riccati import Stages, states_of
from rtctl_safety.compiled import Matrix, Vector
from tools.benchmarks.run import Samples


class SparseProblem:
    def __init__(self, stages: Stages, linear: Matrix, lower: Matrix, upper: Matrix) -> None:
        (count, states), inputs = linear.shape, len(stages.change_cost)
        self._stages, self._inputs = stages, inputs
        costs = stages.costs[stages.cost_of] + stages.diagonal[:, None] * np.eye(states)
        self._hessian = sparse.block_diag([part for cost in costs for part in (np.diag(stages.change_cost), cost)])
        self._gradient = np.hstack([np.zeros((count, inputs)), linear]).ravel()
        # Stage k's rows are [A B -I], on the state before it, its change and the state after it.
        transitions = stages.transitions[stages.transition_of]
        moved = sparse.hstack(
            [sparse.block_diag(transitions).tocsc()[:, states:], sparse.csc_matrix((linear.size, states))]
        )
        self._dynamics = moved - sparse.kron(sparse.eye(count), sparse.eye(states, inputs + states, inputs))
        free = np.full((count, states - inputs), np.inf)
        self._lower = np.hstack([lower[:, inputs:], -free, lower[:, :inputs]]).ravel()
        self._upper = np.hstack([upper[:, inputs:], free, upper[:, :inputs]]).ravel()

    def for_peers(self, folder: Path, cost_unit: float) -> Samples:
        """Their tolerances are absolute, so the cost is given in a unit of its own size."""
        for name, matrix in (("P", sparse.triu(self._hessian) / cost_unit), ("A", self._dynamics)):
            matrix = sparse.csc_matrix(matrix)
            matrix.eliminate_zeros()
            sparse.save_npz(folder / f"{name}.npz", matrix, compressed=False)
        files = {name: str(folder / f"{name}.npz") for name in ("P", "A")}
        return files | {"q": self._gradient / cost_unit, "lower": self._lower, "upper": self._upper}

    def cost(self, changes: Matrix) -> float:
        """With the states that the changes really cause, whatever a solver believed them to be."""
        states = states_of(self._stages, np.hstack([np.cumsum(changes, axis=0), changes]))
        unknowns = np.hstack([changes, states]).ravel()
        return float(unknowns @ (0.5 * (self._hessian @ unknowns) + self._gradient))

    def changes(self, answer: Vector) -> Matrix:
        return answer.reshape(len(self._stages.diagonal), -1)[:, : self._inputs]
