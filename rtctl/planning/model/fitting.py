"""Fits inertias, a payload, armature, friction, springs, delay and lag to logged trials.

It minimises the error in joint force, each joint weighed by its own scatter, plus the distance from the
nominal model in prior standard deviations. What the motion does not excite therefore stays nominal.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.optimize import least_squares
from scipy.signal import correlate

from rtctl.planning.model.bodies import COORDINATES
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.equations import TIMING, Equations, split
from rtctl.planning.model.evidence import Log, gather, smoothing_rows
from rtctl.planning.model.levenberg_marquardt import levenberg_marquardt
from rtctl.planning.model.parameters import Parameters, joint_values, with_parameters
from rtctl.planning.model.terms import NEVER_NEGATIVE, Structure, Term
from rtctl_safety.compiled import Matrix, Vector

SCATTER_FLOOR = 1e-3  # of a joint's force: no model is taken to be better than this
GENEROUS = 10.0  # times the prior's width, wherever the unknowns are solved for linearly
OUTLIER = 4.0  # times the 80th percentile of a joint's residuals
MOST_ROUNDS = 10  # of weighing and searching in turn
STUCK_DAMPING = 0.2  # of MuJoCo's, which is over 30 times any damping that feedback adds
FRICTION_MARGIN = 1.5
MIN_EQUATIONS = 30
SETTLED = 0.02  # a fall of the weighted sum of squares, in which 1 is a standard deviation


def refit(nominal: Model, log: Log, name: str, smoothing_s: float = 0.0) -> Iterator[Model]:
    """Models that may explain `log`: with the nominal delay or one of their own, and with more smoothing or less.

    Friction and flex can pass for a delay or a mass, so only a forecast of the closed loop can choose among them.
    """
    least = smoothing_rows(log)
    for width in sorted({least, max(least, smoothing_s / log.step)}, reverse=True):
        evidence = gather(log, width=width)
        if evidence.usable.sum() < MIN_EQUATIONS:
            continue
        with suppress(np.linalg.LinAlgError, ValueError):  # no rigid body explains it, and learning can do without
            fit = Fit(Equations(nominal, [evidence], Structure(carried=True)))
            weights, centre = fit.weights / np.sqrt(_repetition(fit)), np.zeros(fit.basis.shape[1])
            given = fit.equations.expected.copy()
            given[1] = nominal.lag / (nominal.delay + nominal.lag + 1e-300)
            for timing in (given, fit.searched):
                yield fit.model(name, fit.solve(weights, timing, centre))


def _repetition(fit: "Fit") -> Vector:
    """Of each equation: how many in a row tell the same. Missing physics leaves residuals that are far from white."""
    equations, residuals = fit.equations, fit.residuals()
    counts = np.ones(len(residuals))
    for joint in np.unique(equations.joints):
        own = residuals[equations.joints == joint]
        likeness = correlate(own, own)[len(own) - 1 :] / (own @ own + 1e-300)
        counts[equations.joints == joint] = 2 * likeness[: np.argmax(np.append(likeness, -1) < 0)].sum() - 1
    return np.maximum(1.0, counts * equations.independence)


class Solution(NamedTuple):
    """A physically valid one."""

    coordinates: Vector  # in prior standard deviations
    changes: Vector
    searched: Vector


class Fit:
    """To the equations that `used` marks, or to all. A `robust` fit takes longer, and gives outliers no weight."""

    def __init__(self, equations: Equations, used: Vector | None = None, robust: bool = False) -> None:
        self.equations, self.used = equations, np.ones(len(equations.joints), bool) if used is None else used
        self._bodies, self.searched = equations.bodies, equations.expected
        parts = equations.explained, equations.unexplained(self.searched)
        self.forces = np.sum([equations.by_joint(part, self.used) for part in parts], axis=0)
        floor = SCATTER_FLOOR * (self.forces + 0.1 * self.forces.max()) + 1e-100
        self.term_prior = self.prior(equations.terms)
        self.basis = self._slopes(np.zeros(self._bodies.free.size))  # of the changes, in prior standard deviations
        self.scatter = 30 * floor
        self.design, self._shift = equations.scale_free(np.zeros(len(self.basis)), parts[1])
        self._weigh(~equations.sticking / self.scatter[equations.joints])
        self.clear = self.used & ~equations.sticking
        self.trust = np.ones(len(self.used))
        for round_ in range(MOST_ROUNDS):
            if round_ >= robust:  # a long lag could smear an outlier out of sight
                self._search(scan=round_ - robust < (len(self.searched) - TIMING) // 2)
            unexplained = equations.unexplained(self.searched)
            changes = self._linear(self.target(self.searched) * self.weights)
            residuals = unexplained - equations.design @ changes
            self.design, self._shift = equations.scale_free(changes, residuals)
            trust = self._trust(residuals, floor) if robust else self.trust
            is_settled, self.trust = np.abs(trust - self.trust).sum() < 0.05 * (1 - trust).sum() + 1, trust
            self.scatter = np.maximum(equations.by_joint(residuals * trust, self.clear), floor)
            self._weigh(
                trust / np.hypot(self._scatter_by_trial(residuals * trust, floor), robust * self.stiction(changes))
            )
            if is_settled and round_ > robust:
                break
        self.solution = self.solve(self.weights, self.searched, np.zeros(self.basis.shape[1]))

    def solve(self, weights: Vector, searched: Vector, centre: Vector) -> Solution:
        """The linear answer may hold a negative inertia. This is the nearest that is physically valid.

        `centre` is what the coordinates are expected to be.
        """
        count, weighted = self._bodies.free.size, self.design * weights[:, None]
        gram = weighted.T @ weighted
        scale = np.sqrt(np.diag(gram)) + 1e-300
        strengths, directions = np.linalg.eigh(gram / scale / scale[:, None])
        seen = strengths > 1e-12 * strengths.max(initial=0.0)
        root = np.sqrt(strengths[seen])[:, None] * directions.T[seen] * scale
        pull = weighted.T @ (self.target(searched) * weights) / scale
        goal = directions.T[seen] @ pull / np.sqrt(strengths[seen])

        def changes(x: Vector) -> Vector:
            inertial = self._bodies.changes(x[:count].reshape(-1, COORDINATES)).ravel()
            return np.concatenate([inertial, x[count:] * self.term_prior])

        def misfit(x: Vector) -> Vector:
            return np.concatenate([root @ changes(x) - goal, x - centre])

        def slopes(x: Vector) -> Matrix:
            return np.vstack([root @ self._slopes(x[:count]), np.eye(len(x))])

        signed = np.array([term.name not in NEVER_NEGATIVE for term in self.equations.terms], bool)
        reach, least = 10.0 * self._bodies.free.ravel(), np.minimum(0.0, -self.equations.given / self.term_prior)
        bounds = np.append(-reach, np.where(signed, -np.inf, least)), np.append(reach, np.full(len(signed), np.inf))
        found = levenberg_marquardt(misfit, slopes, np.zeros(len(centre)), bounds, SETTLED)
        return Solution(found, changes(found), searched)

    def target(self, searched: Vector) -> Vector:
        """What `design` times the changes should be."""
        return self.equations.unexplained(searched) + self._shift

    def residuals(self) -> Vector:
        """Of every equation, used or not."""
        return self.equations.unexplained(self.searched) - self.equations.design @ self.solution.changes

    def model(self, name: str, solution: Solution | None = None) -> Model:
        nominal, (coordinates, _, searched) = self.equations.nominal, solution or self.solution
        count, joints = self._bodies.free.size, joint_values(nominal)
        for (joint, term), change in zip(self.equations.terms, coordinates[count:] * self.term_prior, strict=True):
            if term in joints:
                joints[term][joint] = max(joints[term][joint] + change, 0.0 if term in NEVER_NEGATIVE else -np.inf)
        if self.equations.structure.friction:
            self._explain_resting(joints["damping"], joints["friction"])
        values = Parameters(*self._bodies.inertials(coordinates[:count].reshape(-1, COORDINATES)), **joints)
        return with_parameters(nominal, name, values, *split(searched))

    def prior(self, terms: list[Term]) -> Vector:
        """Armature may be a third of a joint's inertia, and any other term may explain all its force."""
        equations, nominal = self.equations, self.equations.nominal
        motion = max((part.motion for part in equations.evidence), key=lambda motion: len(motion.positions))
        inertia = np.diag(nominal.linearise(motion.rows([len(motion.positions) // 2])).mass[0])
        forces = self.forces + 0.01 * self.forces.max() + 1e-12
        speed = max(np.abs(part.motion.velocities).max(initial=1e-9) for part in equations.evidence)
        special = {
            "armature": 0.3 * inertia,
            "damping": np.where(equations.resting, nominal.creep_damping, forces / speed),
        }
        special |= {"drag": forces / speed**2, "one_way_damping": forces / speed}
        return np.array([special.get(name, forces)[joint] for joint, name in terms])

    def _explain_resting(self, damping: Vector, friction: Vector) -> None:
        """A resting joint that only creeps under load is stuck. Its friction is at least what it has withstood."""
        equations, nominal = self.equations, self.equations.nominal
        speeds = equations.stack(np.abs(part.motion.velocities) for part in equations.evidence)
        for joint in np.flatnonzero(equations.resting):
            speed = speeds[self.used & (equations.joints == joint)].max(initial=0.0)
            withstood = max(damping[joint] * speed, 3 * self.scatter[joint])
            if withstood > STUCK_DAMPING * nominal.creep_damping[joint] * speed:
                friction[joint] = max(nominal.physics.dof_frictionloss[joint], FRICTION_MARGIN * withstood)
            damping[joint] = nominal.physics.dof_damping[joint]

    def _slopes(self, coordinates: Vector) -> Matrix:
        return block_diag(*self._bodies.slopes(coordinates.reshape(-1, COORDINATES)), np.diag(self.term_prior))

    def stiction(self, changes: Vector) -> Vector:
        """Of each equation. At rest, friction is anywhere within its limit, which counts as that much more noise.

        So does the moment of a reversal, which smoothing shifts. It would pass for a delay.
        """
        equations, limits = self.equations, self.equations.nominal.physics.dof_frictionloss.copy()
        for (joint, name), change in zip(equations.terms, changes[len(changes) - len(equations.terms) :], strict=True):
            limits[joint] += change * (name == "friction")
        turning = equations.stack((1 - part.directions**2) * ~part.resting for part in equations.evidence)
        return np.where(equations.sticking, 1.0, turning) * limits[equations.joints] / np.sqrt(3)

    def _trust(self, residuals: Vector, floor: Vector) -> Vector:
        """A knock, an end stop or a glitch must not bend the model."""
        trust, sizes = np.ones(len(residuals)), np.abs(residuals) + 1e-300
        for joint in np.unique(self.equations.joints[self.clear]):
            own = self.equations.joints == joint
            usual = max(float(np.quantile(sizes[own & self.clear], 0.8)), floor[joint])
            trust[own] = np.minimum(1.0, OUTLIER * usual / sizes[own]) ** 2
        return np.where(self.equations.sticking, 1.0, trust)

    def _scatter_by_trial(self, residuals: Vector, floor: Vector) -> Vector:
        """Of each equation. Trials differ in their noise, but one that happens to fit well must not take over."""
        equations = self.equations
        logs = np.where(equations.sticking, -1, equations.logs)
        own = [equations.by_joint(residuals, logs == log) for log in range(len(equations.evidence))]
        scatter = np.maximum(own, np.maximum(0.5 * self.scatter, floor)) if len(own) > 1 else self.scatter[None]
        return scatter[equations.logs, equations.joints]

    def _weigh(self, precision: Vector) -> None:
        self.weights = self.used * np.sqrt(self.equations.independence) * precision
        self._weighted = self.design * self.weights[:, None]
        basis = GENEROUS * self.basis
        gram = basis.T @ (self._weighted.T @ self._weighted) @ basis
        self._factor = cho_factor(gram + np.diag(1 + 1e-13 * np.diag(gram)))

    def _linear(self, target: Vector) -> Vector:
        basis = GENEROUS * self.basis
        return basis @ cho_solve(self._factor, basis.T @ (self._weighted.T @ target))

    def _left_over(self, searched: Vector) -> Vector:
        target = self.target(searched) * self.weights
        return target - self._weighted @ self._linear(target)

    def _search(self, scan: bool) -> None:
        """For what enters nonlinearly, with the other unknowns solved linearly. A `scan` finds a resonance."""
        equations, shown = self.equations, self.equations.shown

        def whole(values: Vector) -> Vector:
            searched = equations.expected.copy()
            searched[shown] = values
            return searched

        def misfit(values: Vector) -> Vector:
            searched = whole(values)
            return np.append(self._left_over(searched), (searched - equations.expected) / equations.search_prior)

        start, prior = self.searched[shown], equations.search_prior[shown]
        if equations.unsensed and scan:
            guesses = equations.unsensed.guesses(self.searched[TIMING:])
            starts = [np.append(self.searched[:TIMING], guess)[shown] for guess in guesses]
            start = min([start, *starts], key=lambda values: float(np.linalg.norm(misfit(values))))
        bounds = equations.lowest[shown], equations.highest[shown]
        start = np.clip(start, bounds[0] + 2e-3 * prior, bounds[1] - 2e-3 * prior)
        self.searched = whole(least_squares(misfit, start, bounds=bounds, x_scale=prior, ftol=1e-3, max_nfev=12).x)
