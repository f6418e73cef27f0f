"""The zero-phase filter that sets the learning bandwidth."""

import numpy as np
from scipy.signal import butter, sosfiltfilt

from rtctl_safety.compiled import Matrix, Vector

ORDER = 4


def lowpass(values: Matrix, bandwidth: float, step: float) -> Matrix:
    """`bandwidth` is in rad/s. The ends are mirrored: SciPy's point reflection would pin them to their noise."""
    sections = butter(ORDER, min(bandwidth * step / np.pi, 0.9), output="sos")
    padding = min(len(values) - 1, round(20 / (bandwidth * step)))
    return sosfiltfilt(sections, values, axis=0, padtype="even", padlen=padding)


def lowpass_gain(frequencies: Vector, bandwidth: float) -> Vector:
    return 1 / (1 + (frequencies / bandwidth) ** (2 * ORDER))


def resample(times: Vector, values: Matrix, new_times: Vector) -> Matrix:
    """Linear between rows, and constant beyond the ends."""
    return np.column_stack([np.interp(new_times, times, column) for column in values.T])
