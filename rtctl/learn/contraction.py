"""The contraction margin: the largest gain of Q (I - L G) over the model set. Below 1, errors shrink."""

import numpy as np

from rtctl.learn.belief import POSES, Belief
from rtctl.learn.closed_loop import ClosedLoop
from rtctl.learn.filters import lowpass_gain
from rtctl.learn.law import Law

FREQUENCIES = 40


def contraction(belief: Belief, law: Law, bandwidth: float) -> float | None:
    """Frequency by frequency at frozen poses, with commands measured by the acceleration that they cause."""
    frequencies = bandwidth * np.geomspace(0.003, 3, FREQUENCIES)
    learning = law.gain_by_frequency(belief, belief.survey.response(frequencies), frequencies, bandwidth)
    if learning is None:
        return None
    kept = lowpass_gain(frequencies, bandwidth)[:, None, None]
    measure = np.linalg.qr(belief.survey.effort(bandwidth)).R[:, None]
    worst = 0.0
    for model in belief.models:
        response = ClosedLoop.of(belief.planned, model, POSES).response(frequencies)
        remains = kept * (np.eye(measure.shape[-1]) - learning @ response)
        worst = max(worst, float(np.linalg.norm(measure @ remains @ np.linalg.inv(measure), 2, axis=(2, 3)).max()))
    return worst
