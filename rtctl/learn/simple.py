"""The laws that need no model."""

import math

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.filters import lowpass, resample
from rtctl.learn.law import Law, Step
from rtctl.learn.projection import project
from rtctl_safety.compiled import Matrix, Vector

PD_BANDWIDTHS = 2.0  # of the feedback's


class PdType(Law):
    """u ← Q (u + gain Kp (e + derivative e')), with the error taken `lead` ahead. Kp is the feedback's own."""

    def bandwidth(self, belief: Belief) -> float:
        return PD_BANDWIDTHS * belief.survey.bandwidth()

    def propose(self, step: Step) -> Matrix:
        planned = step.belief.planned
        cycle, (gain, derivative, lead) = planned.cycle, _settings(step.belief)
        errors = resample(
            cycle.times,
            step.errors + derivative * np.gradient(step.errors, cycle.step, axis=0),
            cycle.times + lead,
        )
        change = (
            step.gain * gain * np.einsum("kij,kj->ki", _stiffness(step.belief, cycle.gains)[cycle.gain_rows], errors)
        )
        kept = planned.baseline if step.restored is None else step.restored
        return project(kept + lowpass(step.parent - kept + change, step.bandwidth, cycle.step), step.bounds)

    def gain_by_frequency(self, belief: Belief, response: Matrix, frequencies: Vector, bandwidth: float) -> Matrix:
        (gain, derivative, lead), s = _settings(belief), 1j * frequencies[:, None, None]
        return gain * (1 + derivative * s) * np.exp(lead * s) * _stiffness(belief, belief.survey.gains)[:, None]


class Off(Law):
    def bandwidth(self, belief: Belief) -> float:
        return math.inf

    def propose(self, step: Step) -> None:
        return None


def _settings(belief: Belief) -> tuple[float, float, float]:
    settings, time_constant = belief.planned.experiment.learning.pd, 1 / belief.survey.bandwidth()
    derivative = math.sqrt(2) * time_constant if settings.derivative_s is None else settings.derivative_s
    return settings.gain, derivative, 0.4 * time_constant if settings.lead_s is None else settings.lead_s


def _stiffness(belief: Belief, gains: Matrix) -> Matrix:
    """In position mode a unit of command moves the joint by a unit."""
    joints = gains.shape[2] // 2
    if belief.planned.actuation.is_servoed:
        return np.tile(np.eye(joints)[belief.model.driven], (len(gains), 1, 1))
    return gains[:, :, :joints]
