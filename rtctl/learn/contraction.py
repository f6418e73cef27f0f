"""The contraction margin: the largest gain of Q (I - L G) over the model set. Below 1, errors shrink."""

import numpy as np

from rtctl.learn.closed_loop import ClosedLoop
from rtctl.learn.estimate import POSES, ModelEstimate
from rtctl.learn.filters import lowpass_gain
from rtctl.learn.law import Law

FREQUENCIES = 40


def contraction(estimate: ModelEstimate, law: Law, gain: float, bandwidth: float) -> float | None:
    """Frequency by frequency at frozen poses, with commands measured by the acceleration that they cause.

    With fewer motors than joints a frozen pose says nothing. A law that adapts has no Q, and leaves errors above its
    bandwidth as they are.
    """
    frequencies = bandwidth * np.geomspace(0.003, 1 if law.adapts else 3, FREQUENCIES)
    learning = law.gain_by_frequency(estimate, estimate.survey.response(frequencies), frequencies, bandwidth)
    if learning is None or not estimate.planned.is_fully_actuated:
        return None
    kept = 1.0 if law.adapts else lowpass_gain(frequencies, bandwidth)[:, None, None]
    measure = np.linalg.qr(estimate.survey.effort(bandwidth)).R[:, None]
    worst = 0.0
    for model in estimate.models:
        response = ClosedLoop.of(estimate.planned, model, POSES).response(frequencies)
        remains = kept * (np.eye(measure.shape[-1]) - gain * learning @ response)
        worst = max(worst, float(np.linalg.norm(measure @ remains @ np.linalg.inv(measure), 2, axis=(2, 3)).max()))
    return worst
