"""A fit, linearised in the parameters that users know, each in units of its prior standard deviation."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from rtctl.planning.model.equations import Equations
from rtctl.planning.model.fitting import Fit
from rtctl.planning.model.regressor import TRIANGLE, inertia_of
from rtctl.workflows.identify.compliance import Compliance
from rtctl_safety.compiled import Matrix, Vector

BODY_PARAMETERS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz", "mx", "my", "mz", "mass")  # about the body's origin
TIMING_PARAMETERS = ("delay_plus_lag_s", "lag_share", "torque_offset_s")
LINK_PRIOR, END_PRIOR = 0.3, 1.0  # of a body's own mass and size; the end of a chain may carry a payload
NUDGE = 1e-3
EXACT = 1e-10  # of a column's sum of squares: what the others leave of it is rounding
# The familiar base parameters have masses and armature folded into inertias and first moments.
PREFERENCE = {"mx": 1e-4, "my": 1e-4, "mz": 1e-4, "mass": 1e-8, "armature": 1e-8}
SHAKEN_ROWS = 300


class Knowledge:
    def __init__(self, fit: Fit) -> None:
        self.fit, equations = fit, fit.equations
        bodies, physics, joints = equations.bodies, equations.nominal.physics, equations.nominal.mechanism.names
        self._kept = np.concatenate([bodies.free.any(axis=1).repeat(10), ~self._is_unseen(equations), equations.shown])
        hidden = equations.unsensed
        searched = [
            *TIMING_PARAMETERS,
            *(hidden.meaning(np.zeros(hidden.size)) if isinstance(hidden, Compliance) else ()),
        ]
        names = [
            f"{physics.body(body).name or f'body{body}'}.{name}" for body in bodies.indices for name in BODY_PARAMETERS
        ]
        names += [f"{joints[joint]}.{name}" for joint, name in equations.terms] + searched
        self.unseen = [
            name
            for name, term in zip(names[10 * len(bodies.indices) :], self._is_unseen(equations), strict=False)
            if term
        ]
        self.names = [name for name, kept in zip(names, self._kept, strict=True) if kept]
        sizes = bodies.mass[:, None] * bodies.size[:, None] ** np.array([2] * 6 + [1] * 3 + [0])
        sizes *= np.where(bodies.free[:, -1:], END_PRIOR, LINK_PRIOR)
        self.prior = np.concatenate([sizes.ravel(), fit.term_prior, equations.search_prior])[self._kept]
        self._to_known = block_diag(*[_to_known()] * len(bodies.indices), np.eye(len(equations.terms)))
        self.values = self.values_of(np.append(bodies.nominal, equations.given) + fit.solution.changes, fit.searched)
        self.table = self.columns(equations, fit.design) * fit.weights[:, None]
        self.gram = self.table.T @ self.table

    def values_of(self, linear: Vector, searched: Vector) -> Vector:
        """From pseudo-inertias and terms."""
        return np.append(self._to_known @ linear, searched)[self._kept]

    def columns(self, equations: Equations, design: Matrix) -> Matrix:
        """Of any equations of the same structure, with or without its unsensed part."""
        searched = self.fit.searched[: len(equations.expected)]
        nudges = NUDGE * np.diag(equations.search_prior) * np.where(searched > equations.expected, -1, 1)
        here = equations.unexplained(searched)
        slopes = [(here - equations.unexplained(searched + nudge)) / nudge.sum() for nudge in nudges]
        slopes += [0 * here] * (len(self.fit.searched) - len(searched))
        return self._scaled(design, np.column_stack(slopes))

    def noise_gram(self) -> Matrix:
        """The part of `gram` that is only the encoders' noise, and so shows nothing."""
        equations, generator, total = self.fit.equations, np.random.default_rng(0), np.zeros_like(self.gram)
        for log, part in enumerate(equations.evidence):
            rows = slice(None, None, 1 + len(part.rows) * len(equations.evidence) // SHAKEN_ROWS)
            few = replace(part, motion=part.motion.rows(rows), directions=part.directions[rows])
            shaken = equations.coefficients(few.shaken(generator)) - equations.coefficients(few)
            own = equations.logs == log
            weights = np.bincount(equations.joints[own], self.fit.weights[own] ** 2, len(part.resting)) / len(shaken)
            table = (shaken * np.sqrt(weights)[:, None]).reshape(len(shaken) * len(weights), -1)
            table = self._scaled(table, np.zeros((len(table), len(equations.expected))))
            total += table.T @ table
        return total

    def base(self, gram: Matrix) -> tuple[Vector, Matrix]:
        """The parameters that lead a combination, and each combination's share of every parameter.

        Others act on the forces exactly as some blend of the leaders does.
        """
        preference = np.array([PREFERENCE.get(name.rpartition(".")[2], 1.0) for name in self.names])
        preference *= 1 - 1e-6 * np.arange(len(preference))  # of equals, the one nearest the base
        least = EXACT * np.diag(gram) + 1e-14 * np.diag(gram).max(initial=0.0)
        leaders = independent(gram, np.diag(least), 0.0, preference)
        shares = np.linalg.solve(gram[np.ix_(leaders, leaders)], gram[leaders])
        return leaders, np.where(np.abs(shares) > 1e-4, shares, 0.0)

    def _scaled(self, design: Matrix, slopes: Matrix) -> Matrix:
        return np.column_stack([design @ np.linalg.inv(self._to_known), slopes])[:, self._kept] * self.prior

    @staticmethod
    def _is_unseen(equations: Equations) -> Vector:
        """The terms of a joint that never slides."""
        return np.array([equations.resting[term.joint] for term in equations.terms], bool)


def independent(gram: Matrix, noise: Matrix, least: float, preference: Vector) -> Vector:
    """Pivoted Cholesky: the columns that each add more than `least` and `noise` to those chosen before."""
    left, blends, chosen = gram.copy(), np.eye(len(gram)), np.zeros(len(gram), bool)
    while (open_ := ~chosen & (np.diag(left) > np.maximum(least, np.vecdot(blends @ noise, blends)))).any():
        best = int(np.argmax(np.where(open_, np.diag(left) * preference, -1.0)))
        shares, chosen[best] = left[:, best] / left[best, best], True
        left, blends = left - np.outer(shares, left[best]), blends - np.outer(shares, blends[best])
    return np.flatnonzero(chosen)


def _to_known() -> Matrix:
    """From the upper triangle of a pseudo-inertia to `BODY_PARAMETERS`."""
    pseudo = np.zeros((10, 4, 4))
    pseudo[range(10), *TRIANGLE] = pseudo[range(10), *TRIANGLE[::-1]] = 1.0
    return np.hstack([inertia_of(pseudo[:, :3, :3])[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], pseudo[:, 3]]).T
