"""Measures a trial's error as the experiment weighs it, so that any two trials can be compared."""

import math

import numpy as np

from rtctl.learn.filters import lowpass
from rtctl.learn.observation import Observation
from rtctl.learn.outcome import Aimer
from rtctl.learn.progress import Size
from rtctl.learn.weights import Weights
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.norms import rms

JUDGED_BANDWIDTHS = 20.0  # of the feedback's; sensor noise above this says nothing about the command
TICKS_PER_PERIOD = 5  # of the fastest sine that a command can play
FORGETTING = 8.0  # time constants of the feedback, after which a start is no longer felt


class Scorer:
    """Frequencies are in rad/s."""

    def __init__(self, planned: Planned, feedback_bandwidth: float, aimer: Aimer) -> None:
        self._cycle, self._aimer, self.weights = planned.cycle, aimer, Weights(planned)
        self.fastest = math.tau / (TICKS_PER_PERIOD * self._cycle.step)
        self.band = min(JUDGED_BANDWIDTHS * feedback_bandwidth, self.fastest)
        self._start_felt = (
            round(FORGETTING / (feedback_bandwidth * self._cycle.step)) if planned.is_fully_actuated else 0
        )

    def errors(self, seen: Observation) -> Matrix:
        """From the aim, and zero where the trial is not trusted."""
        return (seen.errors + self._aimer.offset()) * seen.trust[:, None]

    def smooth(self, errors: Matrix) -> Matrix:
        return lowpass(errors, self.band, self._cycle.step)

    def judged(self, errors: Matrix, miss: Vector | None = None) -> Vector:
        """A vector whose length is the weighted RMS error over the motion, with an outcome's `miss`."""
        features = self.weights.features(self.smooth(errors))
        return features if miss is None else np.append(features, self._aimer.as_error(miss))

    def size(self, errors: Matrix, miss: Vector | None = None) -> Size:
        return Size(float(np.linalg.norm(self.judged(errors, miss))), rms(errors[self._cycle.in_motion]))

    def once_started(self, deviation: Matrix) -> Matrix:
        """A command's first trial starts where the one before left the rig, so only its later part shows noise."""
        motion = self._cycle.in_motion
        left_out = min(self._start_felt, (motion.stop - motion.start) // 2)
        is_later = np.arange(len(deviation)) >= motion.start + left_out
        return deviation * is_later[:, None] / math.sqrt(is_later[motion].mean())
