"""Norm-optimal learning on the closed loop: plain, and the default that refits the model and adapts its steps."""

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.correction import Correction
from rtctl.learn.filters import lowpass
from rtctl.learn.law import Law, Step
from rtctl.learn.projection import project
from rtctl_safety.compiled import Matrix, Vector

UNFITTED_BANDWIDTHS = 4.0  # of the feedback's: an unknown delay must stay a small angle
FITTED_BANDWIDTHS = 20.0
MAX_LATE_ANGLE = 2.5  # radians of fitted lateness at the bandwidth, so that a fifth of it may be wrong
MAX_PASSES = 3
BOLDNESS = 0.4  # of the bandwidth: above this the step tapers off, which averages the sensor's noise
AUTHORITY = 0.25  # of the trust region: what removing the largest error at that frequency may take


class NormOptimal(Law):
    """u ← Q u + L Q e, with the bounds inside L.

    The model is asked to move by the error that was measured. Simulating it, and not only its
    linearisation, accounts for friction, saturation and where the last trial left the rig.
    """

    def bandwidth(self, belief: Belief) -> float:
        feedback, model = belief.survey.bandwidth(), belief.model
        if not belief.is_fitted:
            return min(UNFITTED_BANDWIDTHS * feedback, 1 / (model.delay + 1e-9))
        return min(FITTED_BANDWIDTHS * feedback, MAX_LATE_ANGLE / (model.delay + model.lag + 1e-9))

    def propose(self, step: Step) -> Matrix:
        belief, period = step.belief, step.belief.planned.cycle.step
        goal = belief.rehearse(step.parent, step.seen.start).positions + step.gain * lowpass(
            step.errors, step.bandwidth, period
        )

        def shortfall(table: Matrix) -> Matrix:
            return goal - belief.rehearse(table, step.next_start).positions

        def cost(table: Matrix) -> float:
            return float(
                np.nan_to_num(np.linalg.norm(step.weights.features(shortfall(table), whole_cycle=True)), nan=np.inf)
            )

        base = min(self._starting_points(step), key=cost)
        if not np.isfinite(cost(base)):
            return step.parent
        correction = Correction(belief.closed_loop, step.weights, period, step.bandwidth, _boldness(step, shortfall(base)))
        best = base
        for attempt in range(MAX_PASSES if step.far_from_floor else 1):
            errors = lowpass(shortfall(best), 2 * step.bandwidth, period)
            table = self.improve(correction, best, errors, best - base, step)
            if attempt and cost(table) >= cost(best):
                break
            best = table
        return best

    def improve(self, correction: Correction, table: Matrix, errors: Matrix, spent: Matrix, step: Step) -> Matrix:
        return project(correction.improve(table, errors, spent, step.bounds), step.bounds)

    def gain_by_frequency(self, belief: Belief, response: Matrix, frequencies: Vector, bandwidth: float) -> Matrix:
        adjoint = response.conj().swapaxes(-1, -2)
        acceleration = belief.survey.acceleration[:, None]
        return np.linalg.solve(
            adjoint @ response + acceleration.swapaxes(-1, -2) @ acceleration / (BOLDNESS * bandwidth) ** 4, adjoint
        )

    def _starting_points(self, step: Step) -> list[Matrix]:
        """The parent, forgetting what it holds above the bandwidth; and a fitted model's own command."""
        belief, period = step.belief, step.belief.planned.cycle.step
        learned = step.parent - belief.command
        tables = [step.parent + step.gain * (lowpass(learned, step.bandwidth, period) - learned)]
        if belief.is_fitted and step.far_from_floor:
            tables.append(belief.command)
        # Starting from what is being held keeps the blend before the first row from moving the rig.
        fade = np.clip(1 - belief.planned.cycle.times / (0.5 * belief.planned.cycle.motion_start), 0, 1)[:, None]
        return [project(table + fade * (step.next_start.command - table[0]), step.bounds) for table in tables]


def _boldness(step: Step, errors: Matrix) -> float:
    """The frequency up to which one step removes errors. A large error is taken gently, not with a jolt."""
    loop = step.belief.survey
    authority = np.linalg.norm(loop.acceleration * step.belief.planned.policy.max_step, axis=2).mean(axis=0)
    affordable = np.sqrt(AUTHORITY * authority / (np.abs(errors).max(axis=0) + 1e-300))[step.belief.model.driven].min()
    return min(BOLDNESS * step.bandwidth, max(affordable, loop.bandwidth()))


class Adaptive(NormOptimal):
    adapts = True
