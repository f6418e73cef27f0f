"""Norm-optimal learning on the closed loop: plain, and the default that refits the model and adapts its steps."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.correction import Change, Correction
from rtctl.learn.filters import lowpass, resample
from rtctl.learn.law import Law, Step
from rtctl.learn.projection import project
from rtctl.learn.weights import Weights
from rtctl.plan.draft import REST_S
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.gate import Rehearsal

UNFITTED_BANDWIDTHS = 4.0  # of the feedback's: an unknown delay must stay a small angle
FITTED_BANDWIDTHS = 20.0
MAX_LATE_ANGLE = 2.5  # radians of fitted lateness at the bandwidth, so that a fifth of it may be wrong
MAX_PASSES = 2
FRICTION_BANDWIDTH = 0.25  # of the bandwidth: at rest, friction magnifies the noise in a velocity
TRIES = ((1.0, 1.0), (1.0, 0.0), (0.3, 0.0))  # shares of the step and of its friction, until the model gains by one
BOLDNESS = 0.4  # of the bandwidth: above this the step tapers off, which averages the sensor's noise
AUTHORITY = 0.25  # of the trust region: what removing the largest error at that frequency may take


class NormOptimal(Law):
    """u ← Q u + L Q e, with the bounds inside L.

    The model is asked to move by the error that was measured. Simulating it, and not only its
    linearisation, accounts for friction, saturation and where the last trial left the rig.
    """

    _latest: tuple[tuple[Belief, Weights, float, float], Correction] | None = None

    def bandwidth(self, belief: Belief) -> float:
        feedback, model = belief.survey.bandwidth(), belief.model
        if not belief.is_fitted:
            return min(UNFITTED_BANDWIDTHS * feedback, 1 / (model.delay + 1e-9))
        return min(FITTED_BANDWIDTHS * feedback, MAX_LATE_ANGLE / (model.delay + model.lag + 1e-9))

    def propose(self, step: Step) -> Matrix:
        belief, period = step.belief, step.belief.planned.cycle.step
        # What the trial's start explains is not learned. The return is, and that mends the next start.
        ideal = belief.rehearse(step.parent)
        errors = step.errors + (step.as_run.positions - ideal.positions) * step.seen.trust[:, None]
        goal = ideal.positions + step.gain * lowpass(errors, step.bandwidth, period)

        def cost(table: Matrix) -> float:
            shortfall = step.weights.features(goal - belief.rehearse(table).positions, whole_cycle=True)
            return float(np.nan_to_num(np.linalg.norm(shortfall), nan=np.inf))

        best = base = min(_starting_points(step), key=cost)
        if not np.isfinite(cost(base)):
            return step.parent
        boldness = _boldness(step, goal - belief.rehearse(base).positions)
        correction = self._correction(step, boldness)
        for _ in range(MAX_PASSES if step.far_from_floor else 1):
            rehearsed = belief.rehearse(best)
            shortfall = lowpass(goal - rehearsed.positions, 2 * step.bandwidth, period)
            change = self.solve(correction, best, shortfall, best - base, step)
            tables = (
                _finish(step, best + share * _with_friction(step, rehearsed, change, friction))
                for share, friction in TRIES
            )
            better = _first_better(step, tables, best, cost)
            if better is None:
                break
            best = better
            if change.is_held_back and belief.planned.returns:  # another pass would meet the same bounds
                break
        return best

    def _correction(self, step: Step, boldness: float) -> Correction:
        """Near the floor each update has the same one, and it is costly to make."""
        made_of = step.belief, step.weights, step.bandwidth, boldness
        if self._latest is None or self._latest[0] != made_of:
            self._latest, period = None, step.belief.planned.cycle.step  # or two would be in memory at once
            self._latest = made_of, Correction(step.belief.closed_loop, step.weights, period, step.bandwidth, boldness)
        return self._latest[1]

    def solve(self, correction: Correction, table: Matrix, errors: Matrix, spent: Matrix, step: Step) -> Change:
        return correction.solve(table, errors, spent, step.bounds)

    def gain_by_frequency(self, belief: Belief, response: Matrix, frequencies: Vector, bandwidth: float) -> Matrix:
        adjoint = response.conj().swapaxes(-1, -2)
        effort = belief.survey.effort(BOLDNESS * bandwidth)[:, None]
        return np.linalg.solve(adjoint @ response + effort.swapaxes(-1, -2) @ effort, adjoint)


def _first_better(step: Step, tables: Iterator[Matrix], best: Matrix, cost: Callable[[Matrix], float]) -> Matrix | None:
    """`tables` run from the whole step to the smallest."""
    tried = []
    for table in tables:
        if cost(table) < cost(best):
            return table
        tried.append(table)
    # Where a free joint sticks, the model's cost has cliffs that the rig's noise smooths out. Then the slope decides.
    return tried[0] if not step.belief.planned.returns and cost(tried[0]) < cost(tried[-1]) else None


def _starting_points(step: Step) -> list[Matrix]:
    """The parent, forgetting what it has learned above the bandwidth; and a fitted model's own command."""
    belief, period = step.belief, step.belief.planned.cycle.step
    learned = step.parent - (belief.command if step.restored is None else step.restored)
    tables = [step.parent + step.gain * (lowpass(learned, step.bandwidth, period) - learned)]
    if belief.is_fitted and step.far_from_floor:
        tables.append(belief.command)
    return [_finish(step, table) for table in tables]


def _with_friction(step: Step, before: Rehearsal, change: Change, share: float) -> Matrix:
    """The linear model has no dry friction, so a change of velocity must bring along its own."""
    model, cycle = step.belief.model, step.belief.planned.cycle
    more = model.dry_friction(before.velocities + change.velocities) - model.dry_friction(before.velocities)
    smooth = lowpass(more[:, model.driven] / model.servo.gain, FRICTION_BANDWIDTH * step.bandwidth, cycle.step)
    return change.commands + share * resample(cycle.times, smooth, cycle.times + model.delay + model.lag)


def _finish(step: Step, table: Matrix) -> Matrix:
    """The rig is held by the last row and then by the first, so both must be what holds it still."""
    planned = step.belief.planned
    if planned.returns:
        rows, learned = math.ceil(REST_S / planned.cycle.step), table - step.belief.command
        fade = np.clip(1 - 2 * np.minimum(np.arange(len(table)), np.arange(len(table))[::-1]) / rows, 0, 1)[:, None]
        table = table + fade * (learned[rows // 2 : rows].mean(axis=0) - learned)
    return project(table, step.bounds)


def _boldness(step: Step, errors: Matrix) -> float:
    """The frequency up to which one step removes errors. A large error is taken gently, not with a jolt."""
    loop = step.belief.survey
    authority = np.linalg.norm(loop.acceleration * step.belief.planned.policy.max_step, axis=2).mean(axis=0)
    affordable = np.sqrt(AUTHORITY * authority / (np.abs(errors).max(axis=0) + 1e-300))[step.belief.model.driven].min()
    return min(BOLDNESS * step.bandwidth, max(affordable, loop.bandwidth()))


class Adaptive(NormOptimal):
    adapts = True
