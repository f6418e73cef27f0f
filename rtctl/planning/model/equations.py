"""The equations of some trials, stacked: `design @ changes = unexplained(searched)`.

The changes are from the nominal model: ten for each body, then one for each term. What enters nonlinearly is searched
for: the sum of delay and lag, the lag's share of it, a measured torque's offset in time, and what is unsensed.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from rtctl.planning.model.bodies import Bodies
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.model.evidence import Evidence
from rtctl.planning.model.parameters import joint_values
from rtctl.planning.model.regressor import inertial_regressor
from rtctl.planning.model.terms import Structure, Term, columns_of
from rtctl_safety.compiled import Matrix, Vector

MAX_LATENESS_S = 0.2
LATENESS_PRIOR_S = 0.05
LAG_SHARE_PRIOR = 0.25  # about a half; smooth motion shows the sum of delay and lag far better than the split
LIGHTEST, SHRUNK = 0.1, 0.3  # of a nominal inertia
PUSHED = 0.03  # of the force that a joint's own acceleration takes
TIMING = 3  # of the searched values


class Unsensed(Protocol):
    """A part of the rig that no sensor sees. Its values lie between -1 and 1, and are expected to be 0."""

    size: int

    def guesses(self, values: Vector) -> Iterable[Vector]: ...

    def forces(self, log: int, values: Vector) -> Matrix: ...


class Equations:
    def __init__(
        self,
        nominal: Model,
        evidence: Sequence[Evidence],
        structure: Structure = Structure(),  # noqa: B008 (it is immutable)
        unsensed: Unsensed | None = None,
    ) -> None:
        self.nominal, self.evidence, self.structure, self.unsensed = nominal, evidence, structure, unsensed
        self.bodies, self.terms = Bodies(nominal, structure), structure.all_terms(nominal.physics.nv)
        self.resting = np.all([part.resting for part in evidence], axis=0)
        # Rows at rest tell nothing about a joint that slides in another trial: it may be stuck.
        self.usable = [(part.usable | part.sticking) & (part.resting == self.resting) for part in evidence]
        self.sticking = self.stack(part.sticking for part in evidence)
        self.logs = np.concatenate([np.full(usable.sum(), log) for log, usable in enumerate(self.usable)])
        self.joints = np.concatenate([np.nonzero(usable)[1] for usable in self.usable])
        self.independence = np.array([part.independence for part in evidence])[self.logs]
        self.design = self.stack(self.coefficients(part) for part in evidence)
        self.explained = self.stack(self._nominal_forces(part) for part in evidence)
        known = joint_values(nominal)
        self.given = np.array([known[name][joint] if name in known else 0.0 for joint, name in self.terms])
        size = unsensed.size if unsensed else 0
        self.expected = np.array([nominal.delay + nominal.lag, 0.5, 0.0, *[0.0] * size])
        self.search_prior = np.array([LATENESS_PRIOR_S, LAG_SHARE_PRIOR, LATENESS_PRIOR_S, *[1.0] * size])
        self.lowest = np.array([0.0, 0.0, -MAX_LATENESS_S, *[-1.0] * size])
        self.highest = np.array([MAX_LATENESS_S, 1.0, MAX_LATENESS_S, *[1.0] * size])
        # A search nudges one value at a time, and every fold scans the same guesses.
        self._driven, self._hidden = lru_cache(8)(self._stacked_drive), lru_cache(64)(self._stacked_hidden)
        self.drives = self._driven(*self.expected[:TIMING])
        kinds = {part.log.measured for part in evidence}
        self.shown = np.array([False in kinds, False in kinds, True in kinds, *[True] * size])

    def with_terms(self, terms: list[Term]) -> "Equations":
        """Terms that the nominal model lacks."""
        richer = copy.copy(self)
        richer.structure = self.structure._replace(terms=(*self.structure.terms, *terms))
        richer.terms, richer.given = self.terms + terms, np.append(self.given, np.zeros(len(terms)))
        richer.design = np.column_stack([self.design, self.columns(terms)])
        return richer

    def scale_free(self, changes: Vector, residuals: Vector) -> tuple[Matrix, Vector]:
        """The design, and what to add to the unexplained forces, near these `changes` and their `residuals`.

        A joint without a drive has zero on one side, so a link without mass would fit it perfectly. Its residuals
        therefore count per unit of its own inertia. Large ones come from outside and do not grow with the link, so
        they count as they are, unless it has begun to vanish.
        """
        idle = [joint for joint in range(len(self.resting)) if not self.drives[self.joints == joint].any()]
        part = max(self.evidence, key=lambda part: len(part.rows))
        design, shift = self.design.copy() if idle else self.design, np.zeros(len(residuals))
        for joint in idle:
            pose, own = part.motion.positions[[len(part.rows) // 2] * 2], self.joints == joint
            push = Trajectory(pose, 0 * pose, np.outer([0, 1], np.eye(len(self.resting))[joint]))
            slope = np.diff(self.coefficients(replace(part, motion=push, directions=0 * pose))[:, joint], axis=0)[0]
            inertia = np.diff(self.nominal.smooth_forces(push)[:, joint])[0]
            swing = inertia * self.stack(part.motion.accelerations for part in self.evidence)[own]
            is_pushed = np.linalg.norm(residuals[own]) > PUSHED * np.linalg.norm(swing)
            if is_pushed and changes.any() and slope @ changes > -SHRUNK * inertia:
                continue
            shares = residuals[own] / max(inertia + slope @ changes, LIGHTEST * inertia)
            design[own] += np.outer(shares, slope)
            shift[own] = shares * (slope @ changes)
        return design, shift

    def stack(self, tables: Iterable[Matrix]) -> Matrix:
        """One table for each trial, of rows by joints."""
        return np.concatenate([table[usable] for table, usable in zip(tables, self.usable, strict=True)])

    def coefficients(self, part: Evidence) -> Matrix:
        inertial = inertial_regressor(self.nominal, part.motion, self.structure.carried)[:, :, self.bodies.indices]
        flat = inertial.reshape(*inertial.shape[:2], 10 * self.bodies.indices.size)
        return np.concatenate([flat, columns_of(self.terms, part.motion, part.directions)], axis=2)

    def columns(self, terms: list[Term]) -> Matrix:
        return self.stack(columns_of(terms, part.motion, part.directions) for part in self.evidence)

    def drive_forces(self, log: int, searched: Vector, rows: Vector | None = None) -> Matrix:
        part = self.evidence[log]
        lateness = (float(searched[2]), 0.0) if part.log.measured else split(searched)
        return part.drive_forces(self.nominal, *lateness, rows)

    def unexplained(self, searched: Vector) -> Vector:
        left = self._driven(*searched[:TIMING]) - self.explained
        return left - self._hidden(*searched[TIMING:]) if self.unsensed else left

    def by_joint(self, values: Vector, rows: Vector) -> Vector:
        """RMS over the equations that `rows` marks. A joint without any gets zero."""
        joints, count = self.joints[rows], self.nominal.physics.nv
        sums = np.bincount(joints, values[rows] ** 2, count)
        return np.sqrt(sums / np.maximum(np.bincount(joints, minlength=count), 1))

    def _stacked_drive(self, *timing: float) -> Vector:
        return self.stack(self.drive_forces(log, np.array(timing)) for log in range(len(self.evidence)))

    def _stacked_hidden(self, *values: float) -> Vector:
        return self.stack(
            self.unsensed.forces(log, np.array(values)) for log in range(len(self.evidence)) if self.unsensed
        )

    def _nominal_forces(self, part: Evidence) -> Matrix:
        friction = part.directions * self.nominal.physics.dof_frictionloss
        return self.nominal.smooth_forces(part.motion) + friction + part.blur


def split(searched: Vector) -> tuple[float, float]:
    """From their sum and the lag's share of it, to delay and lag."""
    total, share = searched[:2]
    return float(total * (1 - share)), float(total * share)
