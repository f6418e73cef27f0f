"""Norm-optimal learning on the closed loop: the constrained step on the model, as it is given."""

import math

import numpy as np

from rtctl.learn.correction import Correction, Move
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.filters import lowpass
from rtctl.learn.law import Law, Step
from rtctl.learn.projection import project
from rtctl.planning.plan.draft import REST_S
from rtctl_safety.compiled import Matrix, Vector

BANDWIDTHS = 4.0  # of the feedback's: an unknown delay must stay a small angle
GENTLE_BANDWIDTHS = 2.0  # of the feedback's: the cut-off of a step that the trust region will hold back
LARGE = 0.5  # of the trust region


class NormOptimal(Law):
    """u ← Q u + L Q e, with the bounds inside L."""

    cutoff_share = 0.4  # of the bandwidth: above this the step tapers off, which averages the sensor's noise

    def __init__(self) -> None:
        super().__init__()
        self._made_for: tuple[object, ...] = ()
        self._corrections: dict[float, Correction] = {}

    def bandwidth(self, estimate: ModelEstimate) -> float:
        return min(BANDWIDTHS * estimate.feedback_bandwidth, 1 / (estimate.model.delay + 1e-9))

    def propose(self, step: Step) -> Matrix:
        estimate, period = step.estimate, step.estimate.planned.cycle.step
        learned = step.parent - (estimate.command if step.restored is None else step.restored)
        base = finish(step, step.parent + step.gain * (lowpass(learned, step.bandwidth, period) - learned))
        forgotten = estimate.closed_loop.move(base - step.parent, period, step.bandwidth)
        goal = step.gain * lowpass(step.command_errors, step.bandwidth, period) - forgotten
        return finish(step, base + self.solve(self.correction_for(step, base, goal), base, goal, step).commands)

    def correction_for(self, step: Step, base: Matrix, goal: Matrix) -> Correction:
        """A sharp step that the trust region holds back is a jolt, which later steps must undo. So it is gentle."""
        sharp = self.cutoff_share * step.bandwidth
        gentle = self._correction(step, min(sharp, GENTLE_BANDWIDTHS * step.estimate.feedback_bandwidth))
        is_large = (
            np.abs(base + gentle.unbounded(goal) - step.parent) > LARGE * step.estimate.planned.trust_region.max_step
        )
        return gentle if is_large.any() else self._correction(step, sharp)

    def solve(self, correction: Correction, table: Matrix, goal: Matrix, step: Step) -> Move:
        return correction.solve(table, goal, step.bounds)

    def gain_by_frequency(
        self, estimate: ModelEstimate, response: Matrix, frequencies: Vector, bandwidth: float
    ) -> Matrix:
        adjoint = response.conj().swapaxes(-1, -2)
        effort = estimate.survey.effort(self.cutoff_share * bandwidth)[:, None]
        return np.linalg.solve(adjoint @ response + effort.swapaxes(-1, -2) @ effort, adjoint)

    def _correction(self, step: Step, cutoff: float) -> Correction:
        """They are costly to make, and serve until the model or the bandwidth changes."""
        if self._made_for != (made_for := (step.estimate, step.weights, step.bandwidth)):
            self._made_for, self._corrections = made_for, {}
        if cutoff not in self._corrections:
            loop, period = step.estimate.closed_loop, step.estimate.planned.cycle.step
            self._corrections[cutoff] = Correction(loop, step.weights, period, min(step.bandwidth, 4 * cutoff), cutoff)
        return self._corrections[cutoff]


def eased_in(step: Step, goal: Matrix) -> Matrix:
    """The model starts at rest, and would need a jolt to be at the goal at once."""
    share = np.minimum(2 * step.estimate.planned.cycle.times / REST_S, 1.0)[:, None]
    return goal * share**2 * (3 - 2 * share)


def finish(step: Step, table: Matrix) -> Matrix:
    """The rig is held by the last row and then by the first, so both must be what holds it still."""
    planned = step.estimate.planned
    if planned.is_fully_actuated:
        rows, learned = math.ceil(REST_S / planned.cycle.step), table - step.estimate.command
        fade = np.clip(1 - 2 * np.minimum(np.arange(len(table)), np.arange(len(table))[::-1]) / rows, 0, 1)[:, None]
        table = table + fade * (learned[rows // 2 : rows].mean(axis=0) - learned)
    return project(table, step.bounds)
