"""Turns a file's samples into a curve with smooth velocity and acceleration."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import BPoly, BSpline, make_interp_spline, make_lsq_spline
from scipy.signal import butter, sosfiltfilt

from rtctl.planning.model.dynamics import Trajectory
from rtctl.planning.plan.interpolate import interpolate
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

MIN_SAMPLES_TO_SMOOTH = 40
MAX_FIT_SAMPLES = 200_000
MAX_ROUNDING = 1e-3  # of the travel: one sample that is further off may be the motion itself
MAX_NOISE = 1e-2  # of the travel: even scatter that is wider is the operator's to judge
NOISE_CREST = 9.0  # largest over median size: six standard deviations, which a corner passes and noise does not
MAX_SAMPLES_PER_TICK = 20
MIN_LOWPASS_CYCLES = 0.1  # over the whole motion


class Curve:
    """Each joint passes through its samples, or as near to them as their rounding and noise allow.

    Second differences magnify rounding: five digits at 1 kHz give accelerations that are off by 10 rad/s².
    `departure` is how far each joint gets from its samples.
    """

    def __init__(
        self, time: Vector, positions: Matrix, units: Sequence[str], lowpass_hz: float | None, period: float
    ) -> None:
        self.duration, self._origin = float(time[-1]), positions[0]
        moved = positions - self._origin  # so that a joint which stands still does so exactly
        self.travel = widest_of_unit(np.ptp(moved, axis=0), units)
        if lowpass_hz is None:
            fits = _Fits(time, moved)
            self._splines = [_through_noise(fits, *joint) for joint in enumerate(self.travel)]
        else:
            even, smooth = _lowpass(time, moved, lowpass_hz, period)
            self._splines = [make_interp_spline(even, column) for column in smooth.T]
        self.departure = np.abs(self._derivative(time, 0) - moved).max(axis=0)

    def at(self, times: Vector) -> Trajectory:
        return Trajectory(self._origin + self._derivative(times, 0), *(self._derivative(times, n) for n in (1, 2)))

    def _derivative(self, times: Vector, order: int) -> Matrix:
        return np.column_stack([spline(times, order) for spline in self._splines])


def widest_of_unit(values: Vector, units: Sequence[str]) -> Vector:
    """For each joint, the largest value among the joints that have its unit."""
    return np.array([values[np.array(units) == unit].max() for unit in units])


class _Fits:
    """Quintic least-squares splines with a knot at every so many samples. One factorisation serves all joints."""

    def __init__(self, time: Vector, positions: Matrix) -> None:
        self.time, self.positions = time, positions
        self._by_stride: dict[int, BSpline] = {}

    def spline(self, joint: int, stride: int) -> BSpline:
        if stride not in self._by_stride:
            knots = np.r_[[self.time[0]] * 6, self.time[stride:-stride:stride], [self.time[-1]] * 6]
            self._by_stride[stride] = make_lsq_spline(self.time, self.positions, knots, k=5)
        together = self._by_stride[stride]
        return BSpline.construct_fast(together.t, together.c[:, joint].copy(), 5)


def _through_noise(fits: _Fits, joint: int, widest_travel: float) -> BSpline | BPoly:
    """Of quintic least-squares splines with ever fewer knots, the best by the Bayesian information criterion."""
    time, values = fits.time, fits.positions[:, joint]
    count, travel = len(time), np.ptp(values)
    if count < MIN_SAMPLES_TO_SMOOTH or travel == 0:
        return interpolate(time, values)
    if travel <= MAX_ROUNDING * widest_travel and np.abs(np.diff(values)).max() > travel / 4:
        return interpolate(time[[0, -1]], np.full(2, values.mean()))  # the flicker of an encoder at rest
    best, best_score, moving = None, np.inf, np.diff(values) != 0
    stride = max(2, count // MAX_FIT_SAMPLES)
    while count >= 6 * stride:
        spline = fits.spline(joint, stride)
        misfit = spline(time) - values
        variance = np.mean(misfit**2) + (1e-14 * travel) ** 2 + np.finfo(float).tiny
        score = count * np.log(variance) + len(spline.c) * np.log(count)
        noise = min(NOISE_CREST * np.median(np.abs(misfit[1:][moving])), MAX_NOISE * widest_travel)
        if np.abs(misfit).max() > max(MAX_ROUNDING * travel, noise) or score > best_score + count:
            break
        if score < best_score:
            # If the most knots are best, what they miss is motion and not noise.
            best, best_score = spline if stride > 2 else None, score
        stride += (stride + 2) // 3
    return interpolate(time, values) if best is None else best


def _lowpass(time: Vector, positions: Matrix, cutoff_hz: float, period: float) -> tuple[Vector, Matrix]:
    if cutoff_hz >= 0.25 / period:
        raise InputError(f"reference.lowpass_hz should be below a quarter of rate_hz, not {cutoff_hz:g}")
    if cutoff_hz * time[-1] < MIN_LOWPASS_CYCLES:
        raise InputError(f"reference.lowpass_hz = {cutoff_hz:g} would leave nothing of a motion of {time[-1]:g} s")
    step = np.clip(np.median(np.diff(time)), period / MAX_SAMPLES_PER_TICK, period)
    even = np.linspace(0, time[-1], max(round(time[-1] / step), 8) + 1)
    sections = butter(4, cutoff_hz, fs=1 / even[1], output="sos")
    line = np.outer(even / even[-1], positions[-1] - positions[0]) + positions[0]
    detrended = np.column_stack([interpolate(time, column)(even) for column in positions.T]) - line
    # A point reflection keeps each end's position and velocity, and must outlast the filter's ringing.
    padding = round(6 / cutoff_hz / even[1])
    padded = np.pad(detrended, ((padding, padding), (0, 0)), mode="reflect", reflect_type="odd")
    return even, sosfiltfilt(sections, padded, axis=0, padlen=0)[padding : padding + len(even)] + line
