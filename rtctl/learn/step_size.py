"""A scalar gain that follows the errors it leaves."""

import numpy as np

from rtctl_safety.compiled import Vector

MIN_GAIN = 0.1


def next_gain(gain: float, previous: Vector, error: Vector) -> float:
    """If the last error is still there, the step was too small; if it is mirrored, too large.

    Learning from noise mirrors it, so at the floor the gain falls as 1/k, which is averaging.
    """
    overlap = error @ previous / (max(error @ error, previous @ previous) + 1e-300)
    return float(np.clip(gain * np.exp(overlap), MIN_GAIN, 1.0))
