"""Where learning stands, and why, in words that are true."""

import math
from enum import StrEnum

import numpy as np

from rtctl.config.prefixes import with_prefix
from rtctl.learn.progress import PATIENCE, Finding, Progress
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix

NEAR_FLOOR = 1.5  # times the floor, as measured
PINNED = 0.01  # of the motion's rows


class State(StrEnum):
    IMPROVING = "improving"
    SETTLED = "settled"
    RISING = "rising"
    STUCK = "stuck"


def standing(
    planned: Planned, finding: Finding, progress: Progress, table: Matrix, refusal: str | None, bandwidth: float
) -> tuple[State, str]:
    """After a trial of `table`. `refusal` is why updates cannot do what is needed, if that is known."""
    if finding in (Finding.SURPRISE, Finding.HARM) or (progress.stays_worse and not progress.is_falling):
        best = with_prefix(progress.best_error, planned.error_unit)
        return State.RISING, f"command {progress.best_command} did better, with {best} of filtered error"
    is_fast = progress.error.measured > NEAR_FLOOR * progress.error.judged
    too_fast = f"most of the error lies above {bandwidth / math.tau:.3g} Hz, where nothing is learned"
    if finding == Finding.AT_FLOOR and progress.own_floor:
        if progress.error.measured <= NEAR_FLOOR * progress.own_floor.measured:
            return State.SETTLED, "the error does not repeat, so more trials will not help"
        if len(progress.sizes) > PATIENCE and is_fast:  # with fewer, a step may yet come of their mean
            return State.STUCK, too_fast
    if refusal:
        return State.STUCK, refusal
    # The last update that is counted may not have run yet.
    if finding == Finding.EXHAUSTED or (progress.idle > 1 + PATIENCE // 2 and not progress.is_falling):
        unknown = "updates have stopped gaining; stick-slip, backlash or a coarse encoder can cause that"
        return State.STUCK, _pinned(planned, table) or (too_fast if is_fast else unknown)
    return State.IMPROVING, ""


def _pinned(planned: Planned, table: Matrix) -> str | None:
    """Which limit, if any, the command lies on for a good part of the motion."""
    room, trust_region, motion = planned.gate.room(), planned.trust_region, planned.cycle.in_motion
    change, slack = np.diff(table, axis=0), 1e-3 * trust_region.max_step
    for limit, is_on in (
        (f"its {planned.experiment.mode} limit", np.minimum(table - room.lower, room.upper - table) < slack),
        ("learning.max_drift", trust_region.max_drift - np.abs(table - planned.baseline) < slack),
        ("its rate limit", (change > 0.99 * room.rise) | (change < -0.99 * room.fall)),
    ):
        shares = is_on[motion].mean(axis=0)
        if shares.max() > PINNED:
            name = planned.driven_names[int(shares.argmax())]
            return f"the command of {name} is held at {limit} for {shares.max():.0%} of the motion"
    return None
