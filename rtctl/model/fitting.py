"""Fits inertias, a payload, armature, friction, delay and lag to logged trials.

It minimises the error in joint force, each joint weighed by its own scatter, plus the distance from the
nominal model in units of doubt. What the motion does not excite therefore stays nominal.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.optimize import least_squares

from rtctl.model.bodies import COORDINATES, Bodies
from rtctl.model.dynamics import Model
from rtctl.model.evidence import Evidence, Log, gather
from rtctl.model.parameters import Parameters, parameters_of, with_parameters
from rtctl.model.regressor import inertial_regressor
from rtctl_safety.compiled import Matrix, Vector

MAX_LATENESS_S = 0.2
LAG_SHARE_DOUBT = 0.25  # about a half; smooth motion shows the sum of delay and lag far better than the split
SCATTER_FLOOR = 1e-3  # of a joint's force: no model is taken to be better than this
STUCK_GRIP = 0.2  # of MuJoCo's, which is over 30 times any damping that feedback adds
FRICTION_MARGIN = 1.5
MIN_EQUATIONS = 30
BLOCKS, HELD_OUT_EVERY = 15, 5
BETTER = 0.8  # of the held-out error of the model in use


def refit(nominal: Model, current: Model, log: Log, name: str) -> tuple[Model | None, float | None]:
    """A model that predicts held-out stretches of `log` better than `current`, if there is one.

    Also returns the ratio of the two held-out errors.
    """
    evidence = gather(log)
    held_out = (np.arange(len(evidence.rows)) * BLOCKS // max(len(evidence.rows), 1) % HELD_OUT_EVERY == 2)[:, None]
    testing, training = evidence.usable & held_out, evidence.usable & ~held_out
    if training.sum() < MIN_EQUATIONS or not testing.any():
        return None, None
    fit = Fit(nominal, [replace(evidence, usable=training)])
    model = fit.model(name)
    new, old = (np.linalg.norm((evidence.residuals(rival) / fit.scatter)[testing]) for rival in (model, current))
    ratio = float(new / (old + 1e-300))
    return (model if ratio < BETTER else None), ratio


class Fit:
    """The unknowns are changes from the nominal model: ten for each body, then armature, damping and friction."""

    def __init__(self, nominal: Model, evidence: Sequence[Evidence]) -> None:
        self._nominal, self._evidence, self._bodies = nominal, evidence, Bodies(nominal)
        self._resting = np.all([part.resting for part in evidence], axis=0)
        self._given = np.concatenate(parameters_of(nominal)[3:])
        self._joints = np.concatenate([np.nonzero(part.usable)[1] for part in evidence])
        self._design = np.concatenate([self._coefficients(part)[part.usable] for part in evidence])
        self._explained = np.concatenate([self._nominal_forces(part)[part.usable] for part in evidence])
        forces = self._by_joint(self._explained) + self._by_joint(self._unexplained(0.0, 0.0))
        self._floor = SCATTER_FLOOR * (forces + 0.1 * forces.max()) + 1e-300
        self._joint_doubt = self._doubt(forces)
        self.scatter = 30 * self._floor
        self.lateness = np.array([nominal.delay + nominal.lag, 0.5])
        for _ in range(2):
            self._weigh()
            self._find_lateness()
            changes = self._linear_changes(self._target(self.lateness))
            residuals = self._unexplained(*_split(self.lateness)) - self._design @ changes
            self.scatter = np.maximum(self._by_joint(residuals), self._floor)
        self._weigh()

    def model(self, name: str) -> Model:
        """The linear answer may hold a negative inertia. This is the nearest that is physically valid."""
        count, gram = self._bodies.indices.size * COORDINATES, self._weighted.T @ self._weighted
        scale = np.sqrt(np.diag(gram)) + 1e-300
        strengths, directions = np.linalg.eigh(gram / scale / scale[:, None])
        seen = strengths > 1e-12 * strengths[-1]
        root = np.sqrt(strengths[seen])[:, None] * directions.T[seen] * scale
        goal = directions.T[seen] @ (self._weighted.T @ self._target(self.lateness) / scale) / np.sqrt(strengths[seen])

        def misfit(x: Vector) -> Vector:
            inertial = self._bodies.changes(x[:count].reshape(-1, COORDINATES)).ravel()
            return np.concatenate([root @ np.concatenate([inertial, x[count:] * self._joint_doubt]) - goal, x])

        def slopes(x: Vector) -> Matrix:
            return np.vstack([root @ self._slopes(x[:count].reshape(-1, COORDINATES)), np.eye(len(x))])

        lowest = np.concatenate([np.full(count, -10.0), -self._given / self._joint_doubt - 1e-12])
        highest = np.concatenate([np.full(count, 10.0), np.full(len(self._given), np.inf)])
        start = np.maximum(0.0, lowest + 0.01)
        found = least_squares(misfit, start, slopes, (lowest, highest), ftol=1e-3, max_nfev=40).x
        joints = np.maximum(self._given + found[count:] * self._joint_doubt, 0.0).reshape(3, -1)
        self._explain_resting(joints[1], joints[2])
        values = Parameters(*self._bodies.inertials(found[:count].reshape(-1, COORDINATES)), *joints)
        return with_parameters(self._nominal, name, values, *_split(self.lateness))

    def _explain_resting(self, damping: Vector, friction: Vector) -> None:
        """A resting joint that only creeps under load is stuck. Its friction is at least what it has withstood."""
        nominal = self._nominal.physics
        for joint in np.flatnonzero(self._resting):
            speeds = np.concatenate([part.motion.velocities[part.usable[:, joint], joint] for part in self._evidence])
            withstood = max(damping[joint] * np.abs(speeds).max(initial=0.0), 3 * self.scatter[joint])
            if withstood > STUCK_GRIP * self._nominal.grip[joint] * np.abs(speeds).max(initial=0.0):
                friction[joint] = max(nominal.dof_frictionloss[joint], FRICTION_MARGIN * withstood)
            damping[joint] = nominal.dof_damping[joint]

    def _coefficients(self, part: Evidence) -> Matrix:
        inertial = inertial_regressor(self._nominal, part.motion)[:, :, self._bodies.indices]
        own = np.eye(part.directions.shape[1])
        by_joint = (part.motion.accelerations, part.motion.velocities, part.directions)
        return np.concatenate(
            [inertial.reshape(*inertial.shape[:2], -1), *(own * v[:, None] for v in by_joint)], axis=2
        )

    def _nominal_forces(self, part: Evidence) -> Matrix:
        return self._nominal.smooth_forces(part.motion) + part.directions * self._nominal.physics.dof_frictionloss

    def _unexplained(self, delay: float, lag: float) -> Vector:
        forces = [part.drive_forces(self._nominal, delay, lag)[part.usable] for part in self._evidence]
        return np.concatenate(forces) - self._explained

    def _by_joint(self, values: Vector) -> Vector:
        """RMS. A joint without equations gets zero."""
        joints = self._nominal.physics.nv
        counts = np.bincount(self._joints, minlength=joints)
        return np.sqrt(np.bincount(self._joints, values**2, joints) / np.maximum(counts, 1))

    def _doubt(self, forces: Vector) -> Vector:
        """Armature may be a third of a joint's inertia, and either friction may explain all its force."""
        motion = self._evidence[0].motion
        inertia = np.diag(self._nominal.linearise(motion.rows([len(motion.positions) // 2])).mass[0])
        forces = forces + 0.01 * forces.max() + 1e-12
        damping = np.where(self._resting, self._nominal.grip, forces / np.abs(motion.velocities).max())
        return np.concatenate([0.3 * inertia, damping, forces])

    def _slopes(self, coordinates: Matrix) -> Matrix:
        return block_diag(*self._bodies.slopes(coordinates), np.diag(self._joint_doubt))

    def _weigh(self) -> None:
        """Delay and lag are searched for with the other unknowns solved linearly, under a generous prior."""
        self._weights = np.sqrt(self._evidence[0].independence) / self.scatter[self._joints]
        self._weighted = self._design * self._weights[:, None]
        self._basis = 10 * self._slopes(np.zeros((self._bodies.indices.size, COORDINATES)))
        self._scaled = self._weighted @ self._basis
        self._factor = cho_factor(self._scaled.T @ self._scaled + np.eye(self._scaled.shape[1]))

    def _target(self, lateness: Vector) -> Vector:
        return self._unexplained(*_split(lateness)) * self._weights

    def _linear_changes(self, target: Vector) -> Vector:
        return self._basis @ cho_solve(self._factor, self._scaled.T @ target)

    def _find_lateness(self) -> None:
        def misfit(lateness: Vector) -> Vector:
            target = self._target(lateness)
            return np.append(
                target - self._weighted @ self._linear_changes(target), (lateness[1] - 0.5) / LAG_SHARE_DOUBT
            )

        bounds = ([0, 0], [MAX_LATENESS_S, 1])
        start = np.clip(self.lateness, 1e-4, [0.99 * MAX_LATENESS_S, 0.99])
        self.lateness = least_squares(misfit, start, bounds=bounds, x_scale=[0.01, 1], ftol=1e-3, max_nfev=10).x


def _split(lateness: Vector) -> tuple[float, float]:
    """From their sum and the lag's share of it, to delay and lag."""
    total, share = lateness
    return float(total * (1 - share)), float(total * share)
