"""Time-varying LQR.

Minimises the sum of x'Qx + u'Ru over ticks, for x[k+1] = A x[k] + B u[k], and gives K in u = -K x.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from rtctl_safety.compiled import Matrix, solver


class Regulator(NamedTuple):
    """A, B and R are given at knots `spacing` ticks apart, and are linear between them."""

    a: Matrix
    b: Matrix
    q: Matrix
    r: Matrix
    spacing: int


def tvlqr(problem: Regulator) -> Matrix:
    """The gains at the knots. The last cost is that of regulating for ever, or the gains would fade near the end.

    Raises `numpy.linalg.LinAlgError` if the last pose cannot be stabilised.
    """
    scale = np.abs(problem.r[-1]).max()  # the gains do not depend on it, but the solver's accuracy does
    last = solve_discrete_are(problem.a[-1], problem.b[-1], problem.q / scale, problem.r[-1] / scale)
    return _sweep(*problem, np.ascontiguousarray(last * scale))


@solver
def _sweep(a: Matrix, b: Matrix, q: Matrix, r: Matrix, spacing: int, cost: Matrix) -> Matrix:
    gains = np.empty((len(a), b.shape[2], b.shape[1]))
    for tick in range((len(a) - 1) * spacing, -1, -1):
        knot, offset = divmod(tick, spacing)
        later, part = min(knot + 1, len(a) - 1), offset / spacing
        a_now = a[knot] + part * (a[later] - a[knot])
        b_now = b[knot] + part * (b[later] - b[knot])
        r_now = r[knot] + part * (r[later] - r[knot])
        pull = b_now.T @ cost
        inverse = r_now + pull @ b_now
        invert(inverse)
        gain = inverse @ (pull @ a_now)
        cost = q + a_now.T @ (cost @ a_now - pull.T @ gain)
        cost = 0.5 * (cost + cost.T)  # rounding grows without bound in the part that is not symmetric
        if offset == 0:
            gains[knot] = gain
    return gains


@solver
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
