"""The zero-phase filter that sets the learning bandwidth."""

from functools import lru_cache

import numpy as np
from scipy.signal import butter, sosfilt, sosfilt_zi

from rtctl_safety.compiled import Matrix, Vector

ORDER = 4


def lowpass(values: Matrix, bandwidth: float, step: float) -> Matrix:
    """`bandwidth` is in rad/s. The ends are mirrored: SciPy's point reflection would pin them to their noise."""
    sections, at_rest = _design(min(bandwidth * step / np.pi, 0.9))
    padding = min(len(values) - 1, round(20 / (bandwidth * step)))
    series = np.pad(values.T, ((0, 0), (padding, padding)), "reflect")
    for _ in range(2):  # `sosfiltfilt` would spend most of its time finding `at_rest` again
        series = sosfilt(sections, series, zi=at_rest[:, None] * series[:, :1])[0][:, ::-1]
    return np.ascontiguousarray(series[:, padding : padding + len(values)].T)


@lru_cache(maxsize=32)
def _design(share_of_nyquist: float) -> tuple[Matrix, Matrix]:
    sections = butter(ORDER, share_of_nyquist, output="sos")
    return sections, sosfilt_zi(sections)


def lowpass_gain(frequencies: Vector, bandwidth: float) -> Vector:
    return 1 / (1 + (frequencies / bandwidth) ** (2 * ORDER))


def resample(times: Vector, values: Matrix, new_times: Vector) -> Matrix:
    """Linear between rows, and constant beyond the ends."""
    return np.column_stack([np.interp(new_times, times, column) for column in values.T])


def median_frequency(values: Matrix, step: float) -> float:
    """In rad/s: half of the power lies below it."""
    power = (np.abs(np.fft.rfft(values * np.hanning(len(values))[:, None], axis=0)) ** 2).sum(axis=1)
    return float(2 * np.pi * np.fft.rfftfreq(len(values), step)[np.searchsorted(np.cumsum(power), power.sum() / 2)])
