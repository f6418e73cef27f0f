"""Bounded Levenberg-Marquardt, with a correction for curvature.

Data fix sums of products of the unknowns, such as mass times reach. A plain step soon leaves the curve on which they
hold, so each one is bent back onto it. SciPy's solvers do not, and take ten times as long.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rtctl_safety.compiled import Matrix, Vector

MAX_STEPS = 200
BENDS = 2
MAX_DAMPING = 1e14


def levenberg_marquardt(
    misfit: Callable[[Vector], Vector],
    slopes: Callable[[Vector], Matrix],
    start: Vector,
    bounds: tuple[Vector, Vector],
    tolerance: float,
) -> Vector:
    """Iterates until a step lowers the sum of squares by less than `tolerance`."""
    x, error = start, misfit(start)
    damping = float(np.linalg.norm(error))
    for _ in range(MAX_STEPS):
        jacobian = slopes(x)
        curvature = jacobian.T @ jacobian
        while damping < MAX_DAMPING:
            trial, free, factor = _bounded_step(x, jacobian.T @ error, curvature, damping, bounds)
            expected, found = error + jacobian @ (trial - x), misfit(trial)
            for _ in range(BENDS):
                trial[free] -= cho_solve(factor, (jacobian.T @ (found - expected))[free])
                trial = np.clip(trial, *bounds)
                found = misfit(trial)
            if (gain := error @ error - found @ found) >= 0:
                break
            damping = 8 * damping + 0.1
        else:
            break
        x, error, damping = trial, found, damping / 5
        if gain < tolerance * min(1.0, 10 / (damping + 1e-9)) or gain == 0:
            break
    return x


def _bounded_step(
    x: Vector, gradient: Vector, curvature: Matrix, damping: float, bounds: tuple[Vector, Vector]
) -> tuple[Vector, Vector, tuple[Matrix, bool]]:
    """Whatever would cross a bound stays on it, and the rest is solved for again."""
    free = ~((x <= bounds[0]) & (gradient >= 0) | (x >= bounds[1]) & (gradient <= 0))
    trial = x.copy()
    while True:
        factor = cho_factor(curvature[np.ix_(free, free)] + np.diag(damping + 1e-13 * np.diag(curvature)[free]))
        pull = gradient + curvature @ np.where(free, 0.0, trial - x)
        trial[free] = x[free] - cho_solve(factor, pull[free])
        inside = np.clip(trial, *bounds)
        if (inside == trial).all():
            return trial, free, factor
        trial, free = inside, free & (inside == trial)
