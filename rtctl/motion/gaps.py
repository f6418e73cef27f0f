"""Fill short gaps in a recording, and refuse long ones."""

from collections.abc import Callable, Sequence

import numpy as np

from rtctl.motion.recording import Floats
from rtctl_safety.errors import InputError

# Room for time stamps rounded to the millisecond.
_ROUNDING_S = 1e-3


def fill_gaps(
    time: Floats, values: Floats, names: Sequence[str], max_gap_s: float, place: Callable[[int], str]
) -> tuple[Floats, dict[str, int]]:
    """`values` (samples x names) with NaN replaced from a cubic spline, and the count filled per name.

    Straight lines would put a spike of acceleration, and so of torque, at both ends of each gap.
    """
    if np.isfinite(values).all():
        return values, {}
    from scipy.interpolate import CubicSpline

    filled, counts = values.copy(), {}
    for name, column in zip(names, filled.T, strict=True):
        if len(infinite := np.flatnonzero(np.isinf(column))):
            raise InputError(f"{place(infinite[0])}: {name!r} is infinite")
        missing = np.isnan(column)
        if missing.any():
            _check_fillable(time, np.flatnonzero(~missing), name, max_gap_s, place)
            column[missing] = CubicSpline(time[~missing], column[~missing])(time[missing])
            counts[name] = int(missing.sum())
    return filled, counts


def check_no_dropout(time: Floats, max_gap_s: float, place: Callable[[int], str]) -> None:
    """In a recording at a steady rate, one long step means that rows were lost."""
    steps = np.diff(time)
    usual = np.median(steps)
    steady = np.mean(np.abs(steps - usual) <= usual / 2) >= 0.9
    lost = np.flatnonzero((steps > 4 * usual) & (steps - usual > max_gap_s + _ROUNDING_S))
    if steady and len(lost):
        raise _too_long(place(lost[0] + 1), "the recording", time[lost[0]], time[lost[0] + 1], max_gap_s)


def _check_fillable(time: Floats, known: np.ndarray, name: str, max_gap_s: float, place: Callable[[int], str]) -> None:
    if len(known) == 0:
        raise InputError(f"{place(0)}: {name!r} has no values from here on")
    if known[0] > 0 or known[-1] < len(time) - 1:
        raise InputError(
            f"{place(0 if known[0] else known[-1] + 1)}: {name!r} is missing at an end of the motion, "
            f"where a gap cannot be filled; it has values from {time[known[0]]:g} to {time[known[-1]]:g} s, "
            "so crop with reference.start_s and reference.end_s"
        )
    before = np.flatnonzero(np.diff(known) > 1)
    starts, ends = known[before], known[before + 1]
    lost_s = time[ends] - time[starts] - np.median(np.diff(time))
    if len(long := np.flatnonzero(lost_s > max_gap_s + min(_ROUNDING_S, max_gap_s / 100))):
        raise _too_long(place(starts[long[0]] + 1), repr(name), time[starts[long[0]]], time[ends[long[0]]], max_gap_s)


def _too_long(place: str, what: str, start_s: float, end_s: float, max_gap_s: float) -> InputError:
    return InputError(
        f"{place}: {what} has a gap from {start_s:g} to {end_s:g} s, longer than reference.max_gap_s "
        f"({max_gap_s:g}); crop it away with reference.start_s or reference.end_s, or raise that limit"
    )
