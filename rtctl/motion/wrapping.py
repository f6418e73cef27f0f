"""Angles that a recording keeps within one turn, so that they jump by a whole turn where the joint passes the seam."""

import math
from collections.abc import Callable

import numpy as np

from rtctl.motion.recording import Floats
from rtctl_safety.errors import InputError

# No one plans over half a turn between waypoints that are this near in time, and this many.
_SAMPLED_S, _SAMPLED_STEPS = 0.25, 8
# What a jump may lack of a whole turn, if the steps beside it do not show that the joint moves that fast.
_NEAR_A_TURN = math.pi / 2
_ROUNDING = 1e-3


def unwrap(
    time: Floats, angles: Floats, ends: tuple[float, float], stated: bool, place: Callable[[int], str]
) -> tuple[Floats, list[int]]:
    """The angles in radians without their wraps, and the sample after each wrap.

    `ends` is the joint's range, in the angles' own terms. If wrapping is `stated`, each step goes the short way round.
    """
    known = np.flatnonzero(np.isfinite(angles))
    steps = np.diff(angles[known])
    turns = np.round(steps / math.tau)
    if not turns.any():
        return angles, []
    unclear = np.zeros(len(steps), bool)
    if not stated:
        wraps, unclear = _judge(np.diff(time[known]), steps, turns, float(np.ptp(angles[known])))
        turns *= wraps | unclear
    taken = np.append(0.0, np.cumsum(turns))
    joined = angles[known] - math.tau * taken
    # Of the turns that the file uses, the first on which the whole motion lies within the range.
    lowest, highest = joined.min(), joined.max()
    fitting = (shift for shift in math.tau * taken if ends[0] <= lowest + shift and highest + shift <= ends[1])
    shift = next(fitting, None)
    if unclear.any():
        if shift is None:
            return angles, []  # the joint cannot go the short way
        at = int(unclear.argmax())
        raise InputError(
            f"{place(known[at + 1])} steps by {steps[at]:.3g} rad, which may be a long move or an angle that wraps; "
            "set reference.unwrap = true to go the short way round, or false to play it as it is written"
        )
    if not turns.any():
        return angles, []
    result = angles.copy()
    result[known] = joined + (shift or 0.0)
    return result, known[1:][turns != 0].tolist()


def _judge(intervals: Floats, steps: Floats, turns: Floats, span: float) -> tuple[np.ndarray, np.ndarray]:
    """For each step: whether it is a wrap, and whether it cannot be told from a move between two waypoints."""
    jumps, short = turns != 0, steps - math.tau * turns
    if (
        jumps.mean() > 0.5 and span > math.tau * np.abs(turns).max() + _ROUNDING
    ):  # a spindle that does turn that far between samples
        jumps[:] = False
    beside = np.pad(np.where(jumps, np.nan, steps), 1, constant_values=np.nan)
    in_line = (np.abs(short - beside[:-2]) < np.abs(beside[:-2])) & (np.abs(short - beside[2:]) < np.abs(beside[2:]))
    near = np.abs(short) < _NEAR_A_TURN
    wraps = jumps & (in_line | (near & (intervals <= _SAMPLED_S) & (len(steps) >= _SAMPLED_STEPS)))
    # Wrapped angles never hold both ends of their turn, so waypoints from 0 to 360 degrees mean a whole turn.
    return wraps, jumps & near & ~wraps & (span < math.tau - _ROUNDING)
