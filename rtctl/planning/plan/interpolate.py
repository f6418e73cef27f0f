"""A curve through every sample, with continuous acceleration, that invents no motion between them."""

import numpy as np
from scipy.interpolate import BPoly, make_interp_spline

from rtctl_safety.compiled import Matrix, Vector

MIN_SAMPLES_TO_RESOLVE = 9
MAX_SURPRISE = 0.02  # of the travel; a sine passes with eight samples in a period
TAMING = 0.8
MAX_TAMINGS = 160  # by then a derivative is zero, to rounding


def interpolate(time: Vector, values: Vector) -> BPoly:
    """A cubic spline if the samples resolve the motion. Either way, a joint that the file holds still stays still.

    Otherwise they are waypoints: the curve starts and ends at rest, and stays between each two of them.
    """
    cubic = make_interp_spline(time, values, k=min(3, len(time) - 1))
    speed, acceleration = cubic(time, 1), cubic(time, 2)
    steps = np.diff(values)
    if _resolves(time, values):
        middle = np.r_[False, (steps[:-1] == 0) & (steps[1:] == 0), False]  # two equal samples may flank a peak
        held = middle | np.roll(middle, 1) | np.roll(middle, -1)
        return BPoly(_control_points(time, values, speed * ~held, acceleration * ~held), time)
    before, after = np.r_[0, steps], np.r_[steps, 0]
    speed, acceleration = speed * (before * after > 0), acceleration * (before * after != 0)
    lower, upper = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    for _ in range(MAX_TAMINGS):
        points = _control_points(time, values, speed, acceleration)
        strays = (points < lower) | (points > upper)  # a Bézier curve stays within its control points
        wild = np.r_[strays[:3].any(axis=0), False] | np.r_[False, strays[3:].any(axis=0)]
        if not wild.any():
            break
        speed[wild] *= TAMING
        acceleration[wild] *= TAMING
    return BPoly(points, time)


def _resolves(time: Vector, values: Vector) -> bool:
    """Whether every other sample is enough to foresee the rest."""
    if len(time) < MIN_SAMPLES_TO_RESOLVE:
        return False
    foreseen = make_interp_spline(time[::2], values[::2], k=3)(time[1:-1:2])
    return bool(np.abs(foreseen - values[1:-1:2]).max() <= MAX_SURPRISE * np.ptp(values))


def _control_points(time: Vector, values: Vector, speed: Vector, acceleration: Vector) -> Matrix:
    """Of the quintic on each interval that has these values and derivatives at its ends."""
    step = np.diff(time)

    def inward(end: slice, step: Vector) -> list[Vector]:
        lead = step * speed[end] / 5
        return [values[end], values[end] + lead, values[end] + 2 * lead + step**2 * acceleration[end] / 20]

    return np.array(inward(slice(None, -1), step) + inward(slice(1, None), -step)[::-1])
