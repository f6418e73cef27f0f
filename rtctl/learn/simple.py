"""The laws that need no model."""

import math

import numpy as np

from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.filters import lowpass, resample
from rtctl.learn.law import Law, Step
from rtctl.learn.projection import project
from rtctl_safety.compiled import Matrix, Vector

PD_BANDWIDTHS = 2.0  # of the feedback's


class PdType(Law):
    """u ← Q (u + gain Kp (e + derivative e')), with the error taken `lead` ahead. Kp is the feedback's own."""

    def bandwidth(self, estimate: ModelEstimate) -> float:
        return PD_BANDWIDTHS * estimate.feedback_bandwidth

    def propose(self, step: Step) -> Matrix:
        planned = step.estimate.planned
        cycle, (gain, derivative, lead) = planned.cycle, _settings(step.estimate)
        errors = resample(
            cycle.times,
            step.errors + derivative * np.gradient(step.errors, cycle.step, axis=0),
            cycle.times + lead,
        )
        change = (
            step.gain * gain * np.einsum("kij,kj->ki", _stiffness(step.estimate, cycle.gains)[cycle.gain_rows], errors)
        )
        kept = planned.baseline if step.restored is None else step.restored
        return project(kept + lowpass(step.parent - kept + change, step.bandwidth, cycle.step), step.bounds)

    def gain_by_frequency(
        self, estimate: ModelEstimate, response: Matrix, frequencies: Vector, bandwidth: float
    ) -> Matrix:
        (gain, derivative, lead), s = _settings(estimate), 1j * frequencies[:, None, None]
        return gain * (1 + derivative * s) * np.exp(lead * s) * _stiffness(estimate, estimate.survey.gains)[:, None]


class Off(Law):
    def bandwidth(self, estimate: ModelEstimate) -> float:
        return math.inf

    def propose(self, step: Step) -> None:
        return None


def _settings(estimate: ModelEstimate) -> tuple[float, float, float]:
    settings, time_constant = estimate.planned.experiment.learning.pd, 1 / estimate.feedback_bandwidth
    derivative = math.sqrt(2) * time_constant if settings.derivative_s is None else settings.derivative_s
    return settings.gain, derivative, 0.4 * time_constant if settings.lead_s is None else settings.lead_s


def _stiffness(estimate: ModelEstimate, gains: Matrix) -> Matrix:
    """In position mode a unit of command moves the joint by a unit."""
    joints = gains.shape[2] // 2
    if estimate.planned.actuation.is_servoed:
        return np.tile(np.eye(joints)[estimate.model.driven], (len(gains), 1, 1))
    return gains[:, :, :joints]
