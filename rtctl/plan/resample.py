"""Turns a file's samples into a curve with smooth velocity and acceleration."""

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline, make_lsq_spline
from scipy.signal import butter, sosfiltfilt

from rtctl.model.dynamics import Trajectory
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

MIN_SAMPLES_TO_SMOOTH = 40
MAX_ROUNDING = 1e-3  # of a joint's travel: anything rougher may be the motion itself, and is kept
MAX_FIT_SAMPLES = 200_000


class Curve:
    """Each joint is a spline through the samples, or as near to them as their rounding allows.

    Second differences magnify rounding: six digits at 1 kHz give accelerations that are off by 10 rad/s².
    """

    def __init__(self, time: Vector, positions: Matrix, lowpass_hz: float | None, period: float) -> None:
        self.duration = float(time[-1])
        if lowpass_hz is None:
            self._splines = [_through_rounding(time, column) for column in positions.T]
        else:
            even, smooth = _lowpass(time, positions, lowpass_hz, period)
            self._splines = [_interpolate(even, column) for column in smooth.T]

    def at(self, times: Vector) -> Trajectory:
        return Trajectory(*(np.column_stack([spline(times, n) for spline in self._splines]) for n in range(3)))


def _interpolate(time: Vector, values: Vector) -> BSpline:
    """Two samples are a start and a goal, so the move between them begins and ends at rest."""
    if len(time) == 2:
        rest = [(1, 0.0), (2, 0.0)]
        return make_interp_spline(time, values, k=5, bc_type=(rest, rest))
    return make_interp_spline(time, values, k=min(3, len(time) - 1))


def _through_rounding(time: Vector, values: Vector) -> BSpline:
    """Of quintic least-squares splines with ever fewer knots, the best by the Bayesian information criterion."""
    best, best_score = None, np.inf
    count, travel = len(time), np.ptp(values)
    stride = max(2, count // MAX_FIT_SAMPLES)
    while count >= max(MIN_SAMPLES_TO_SMOOTH, 6 * stride) and travel > 0:
        knots = np.r_[[time[0]] * 6, time[stride:-stride:stride], [time[-1]] * 6]
        spline = make_lsq_spline(time, values, knots, k=5)
        misfit = spline(time) - values
        score = count * np.log(np.mean(misfit**2) + (1e-14 * travel) ** 2) + len(spline.c) * np.log(count)
        if np.abs(misfit).max() > MAX_ROUNDING * travel or score > best_score + count:
            break
        if score < best_score:
            best, best_score = spline, score
        stride += (stride + 2) // 3
    return _interpolate(time, values) if best is None else best


def _lowpass(time: Vector, positions: Matrix, cutoff_hz: float, period: float) -> tuple[Vector, Matrix]:
    if cutoff_hz >= 0.25 / period:
        raise InputError(f"reference.lowpass_hz should be below a quarter of rate_hz, not {cutoff_hz:g}")
    step = min(period, float(np.median(np.diff(time))))
    even = np.linspace(0, time[-1], max(round(time[-1] / step), 8) + 1)
    sections = butter(4, cutoff_hz, fs=1 / even[1], output="sos")
    line = np.outer(even / even[-1], positions[-1] - positions[0]) + positions[0]
    detrended = make_interp_spline(time, positions, k=min(3, len(time) - 1))(even) - line
    # A point reflection keeps each end's position and velocity, and must outlast the filter's ringing.
    padding = round(6 / cutoff_hz / even[1])
    padded = np.pad(detrended, ((padding, padding), (0, 0)), mode="reflect", reflect_type="odd")
    return even, sosfiltfilt(sections, padded, axis=0, padlen=0)[padding : padding + len(even)] + line
