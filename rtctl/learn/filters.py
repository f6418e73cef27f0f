"""The zero-phase filter that sets the learning bandwidth."""

from functools import lru_cache

import numpy as np
from scipy.signal import butter, sosfiltfilt

from rtctl_safety.compiled import Matrix, Vector

ORDER = 4


def lowpass(values: Matrix, bandwidth: float, step: float) -> Matrix:
    """`bandwidth` is in rad/s. The ends are mirrored: SciPy's point reflection would pin them to their noise."""
    sections = _design(min(bandwidth * step / np.pi, 0.9))
    padding = min(len(values) - 1, round(20 / (bandwidth * step)))
    return sosfiltfilt(sections, values, axis=0, padtype="even", padlen=padding)


@lru_cache(maxsize=32)
def _design(share_of_nyquist: float) -> Matrix:
    return butter(ORDER, share_of_nyquist, output="sos")


def lowpass_gain(frequencies: Vector, bandwidth: float) -> Vector:
    return 1 / (1 + (frequencies / bandwidth) ** (2 * ORDER))


def resample(times: Vector, values: Matrix, new_times: Vector) -> Matrix:
    """Linear between rows, and constant beyond the ends."""
    return np.column_stack([np.interp(new_times, times, column) for column in values.T])


def median_frequency(values: Matrix, step: float) -> float:
    """In rad/s: half of the power lies below it."""
    power = (np.abs(np.fft.rfft(values * np.hanning(len(values))[:, None], axis=0)) ** 2).sum(axis=1)
    return float(2 * np.pi * np.fft.rfftfreq(len(values), step)[np.searchsorted(np.cumsum(power), power.sum() / 2)])
