"""Time-varying LQR.

Minimises the sum of x'Qx + u'Ru over ticks, for x[k+1] = A x[k] + B u[k], and gives K in u = -K x.

The cost to go, P, changes little from one tick to the next. So the Riccati recursion is followed as an integrator
follows a differential equation: by Heun's rule over many ticks at once, and over fewer where that is not accurate.
A stride of one tick is the exact recursion.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from rtctl_native.kernels import kernel, solver
from rtctl_safety.compiled import Matrix

TOLERANCE = 2.5e-3  # by how much of its size the corrector may move a gain


class Regulator(NamedTuple):
    """A, B and R are given at knots `spacing` ticks apart, and are linear between them."""

    a: Matrix
    b: Matrix
    q: Matrix
    r: Matrix
    spacing: int


class _Scratch(NamedTuple):
    a: Matrix
    b: Matrix
    r: Matrix
    pull: Matrix  # B'P
    inverse: Matrix  # of R + B'PB
    cross: Matrix  # B'PA
    kept: Matrix  # A'PA
    saved: Matrix  # by the feedback: K'B'PA


def tvlqr(problem: Regulator, exact: bool = False) -> Matrix:
    """The gains at the knots. The last cost is that of regulating for ever, or the gains would fade near the end.

    Raises `numpy.linalg.LinAlgError` if the last pose cannot be stabilised.
    """
    a, b, q, r = map(np.ascontiguousarray, problem[:4])
    scale = np.abs(r[-1]).max()  # the gains do not depend on it, but the solver's accuracy does
    last = scale * solve_discrete_are(a[-1], b[-1], q / scale, r[-1] / scale)
    scratch = _Scratch(*(np.empty(like.shape) for like in (q, b[0], r[0], b[0].T, r[0], b[0].T, q, q)))
    gains = np.empty((len(b) + 1, *b[0].T.shape))
    longest = 1 if exact else min(problem.spacing, _stable_stride(a[-1], b[-1], r[-1], last))
    _sweep(Regulator(a, b, q, r, problem.spacing), longest, scratch, np.tile(last, (4, 1, 1)), gains)
    return gains[:-1]


def _stable_stride(a: Matrix, b: Matrix, r: Matrix, cost: Matrix) -> int:
    """An error in P dies as a product of two closed-loop poles does. A longer stride would make it ring."""
    poles = np.linalg.eigvals(a - b @ np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a))
    return max(1, int(1 / (np.abs(1 - np.outer(poles, poles)).max() + 1e-9)))


@solver
def _sweep(problem: Regulator, longest: int, scratch: _Scratch, costs: Matrix, gains: Matrix) -> None:
    """`costs` is four copies of the last cost, and `gains` has a row to spare for the predictor's."""
    cost, change, ahead, change_ahead = costs[0], costs[1], costs[2], costs[3]
    spacing, stride = problem.spacing, longest
    tick = (len(problem.a) - 1) * spacing
    _step(problem, tick, cost, scratch, change, gains[-2])
    while tick > 0:
        knot = (tick - 1) // spacing
        ticks = min(stride, tick - knot * spacing)
        _add(cost, float(ticks), change, ahead)
        if ticks > 1:
            _step(problem, tick - ticks, ahead, scratch, change_ahead, gains[-1])
            _add(ahead, (ticks - 1) / 2, change_ahead, ahead)
            _add(ahead, (1 - ticks) / 2, change, ahead)
        _step(problem, tick - ticks, ahead, scratch, change_ahead, gains[knot])
        if ticks > 1 and not _agree(gains[-1], gains[knot], ahead):
            stride = ticks // 2
        else:
            cost, change, ahead, change_ahead = ahead, change_ahead, cost, change
            tick -= ticks
            stride += tick % spacing == 0 and stride < longest


@solver
def _step(problem: Regulator, tick: int, cost: Matrix, scratch: _Scratch, change: Matrix, gain: Matrix) -> None:
    """The gain at `tick`, and what that tick adds to `cost`."""
    a, b, r, pull, inverse, cross, kept, saved = scratch
    _blend(problem.a, tick, problem.spacing, a)
    _blend(problem.b, tick, problem.spacing, b)
    _blend(problem.r, tick, problem.spacing, r)
    np.dot(b.T, cost, pull)
    np.dot(pull, b, inverse)
    _add(inverse, 1.0, r, inverse)
    invert(inverse)
    np.dot(pull, a, cross)
    np.dot(inverse, cross, gain)
    np.dot(cost, a, saved)
    np.dot(a.T, saved, kept)
    np.dot(cross.T, gain, saved)
    for row in range(len(cost)):
        for column in range(row + 1):  # rounding grows without bound in the part that is not symmetric
            both = kept[row, column] + kept[column, row] - saved[row, column] - saved[column, row]
            change[row, column] = change[column, row] = problem.q[row, column] + 0.5 * both - cost[row, column]


@kernel
def _blend(knots: Matrix, tick: int, spacing: int, out: Matrix) -> None:
    knot, part = tick // spacing, tick % spacing / spacing
    before, after = knots[knot], knots[min(knot + 1, len(knots) - 1)]
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = before[row, column] + part * (after[row, column] - before[row, column])


@kernel
def _add(first: Matrix, factor: float, second: Matrix, out: Matrix) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = first[row, column] + factor * second[row, column]


@kernel
def _agree(predicted: Matrix, corrected: Matrix, cost: Matrix) -> bool:
    """For each input. States are measured by what they cost, so their units do not matter."""
    for row in range(len(corrected)):
        moved = size = 0.0
        for state in range(len(cost)):
            weight = 1.0 / cost[state, state] if cost[state, state] else 0.0
            moved += abs(weight) * (corrected[row, state] - predicted[row, state]) ** 2
            size += weight * corrected[row, state] ** 2
        if not moved < TOLERANCE**2 * size < math.inf:
            return False
    return True


@kernel
def invert(matrix: Matrix) -> None:
    """In place, for a positive definite matrix. At this size LAPACK's overhead is most of its cost."""
    for pivot in range(len(matrix)):
        scale = 1.0 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
