"""Finds a column of another system's log that has stopped measuring.

A coarse encoder, a joint that friction holds and a drive at its limit also repeat a value. So a repeat counts only
together with something that those cannot do. Each function returns the rows in which the signal was dead, if it was.
"""

import numpy as np

from rtctl_safety.compiled import Vector

FLAT = 0.1  # of the travel that was asked for: a signal that shows less has not followed at all
COUNTS = 3.0  # a change of this many counts is more than rounding
ABRUPT = 0.25  # of the reference's top speed: no joint stops from that, or reaches it, within one sample
HELD_BACK = 2.0  # times the largest error while it moved: friction at rest is less than twice that in motion
MISSED = 0.25  # of the travel of the effort that was expected


def dead_encoder(
    times: Vector, positions: Vector, reference: Vector, negligible: float, top_speed: float, patience_s: float
) -> slice | None:
    """A joint may miss a `negligible` motion altogether."""
    if np.ptp(reference) > negligible and np.ptp(positions) < FLAT * np.ptp(reference):
        return slice(0, len(times))
    steps, errors, rounding = np.abs(np.diff(positions)), np.abs(reference - positions), COUNTS * one_count(positions)
    changes = np.flatnonzero(steps)
    held_back = HELD_BACK * errors[changes + 1].max(initial=0.0) + rounding

    def is_abrupt(outward: Vector) -> bool:
        """At a steady deceleration, the step next to a standstill is at most a fifth of the third one from it."""
        return len(outward) > 0 and steps[outward[0]] > max(
            0.5 * steps[outward[:3][-1]], rounding + ABRUPT * top_speed * (times[outward[0] + 1] - times[outward[0]])
        )

    for rows in _repeats(times, positions, patience_s):
        is_left_behind = np.ptp(reference[rows]) > negligible and errors[rows].max() > held_back
        if (
            is_left_behind
            or is_abrupt(changes[changes < rows.start][::-1])
            or is_abrupt(changes[changes >= rows.start])
        ):
            return rows
    return None


def is_flat(efforts: Vector, expected: Vector, negligible: float) -> bool:
    """Nothing but a constant and noise, where more than a `negligible` change was expected."""
    return bool(np.ptp(expected) > negligible and np.std(efforts) < FLAT * np.std(expected))


def dead_effort(times: Vector, efforts: Vector, expected: Vector, negligible: float, patience_s: float) -> slice | None:
    """It holds a value while the expected effort moves on, or it drops to zero."""
    rounding, steps = COUNTS * one_count(efforts), np.abs(np.diff(efforts, prepend=np.inf, append=np.inf))
    for rows in _repeats(times, efforts, patience_s):
        value = efforts[rows.start]
        is_saturated = value != 0 and abs(value) == (np.sign(value) * efforts).max() and np.ptp(efforts) > 0
        is_dropped = value == 0 and min(steps[rows.start], steps[rows.stop]) > rounding
        missed, whole = (np.ptp(np.append(part, [0.0] * int(is_dropped))) for part in (expected[rows], expected))
        if not is_saturated and missed > max(MISSED * whole, negligible) + rounding:
            return rows
    return None


def _repeats(times: Vector, values: Vector, patience_s: float) -> list[slice]:
    """The stretches in which one value lasts longer than that."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    stops = np.append(starts[1:], len(values))
    lasting = times[stops - 1] - times[starts] > patience_s
    return list(map(slice, starts[lasting], stops[lasting]))


def one_count(values: Vector) -> float:
    """The smallest step, if it comes again and again."""
    steps = np.abs(np.diff(values))
    smallest = steps[steps > 0].min(initial=np.inf)
    return float(smallest) if np.count_nonzero((steps > 0) & (steps < 1.5 * smallest)) > 2 else 0.0
