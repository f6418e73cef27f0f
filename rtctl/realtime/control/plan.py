"""A plan is plain arrays: what to track, what to feed forward and with which gains, by phase."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, blank, record
from rtctl_safety.monitor import TARGET

SETTLE_S = 0.2  # the blend from whatever is being held into a plan's first row
COMMISSIONING_SHARE = 0.25


class Stage(IntEnum):
    IDLE = 0
    SETTLE = 1
    APPROACH = 2
    MOTION = 3
    BRAKE = 4
    RETURN = 5
    HOLD = 6
    STOP = 7


class Regime(IntEnum):
    TRACKING = 0
    COASTING = 1  # track nothing: only the gains on velocity act
    COMMISSIONING = 2  # only `COMMISSIONING_SHARE` of each limit may be used


PLAN = record(
    trial=WHOLE,  # -1 for a move that is not a trial
    rows=WHOLE,
    step=REAL,  # seconds of phase per row
    gain_rows=WHOLE,
    gain_step=REAL,
    settle=REAL,
    motion_start=REAL,
    motion_end=REAL,
    return_start=REAL,
    loose=WHOLE,  # a Regime; logbooks store the field by this name
    legs=WHOLE,  # continuous mode: a bit for each leg that is to take this table,
    command=WHOLE,  # which command it is,
    level=REAL,  # how much of it to give,
    credit=WHOLE,  # and for how many cycles at most
)
INPUT = record(feedforward=REAL, support=REAL)


class Plan(NamedTuple):
    """The arrays may be longer than `head` says, so that any plan fits the same shared memory."""

    head: Record
    targets: Records  # rows by measured channels
    inputs: Records  # rows by commands
    gains: Matrix  # gain rows by (commands, then observer states) by (position errors, then velocity errors)


class Setpoint(NamedTuple):
    """The row of a plan that is in force. It outlives the plan, and is what a hold holds."""

    targets: Records
    inputs: Records
    gains: Matrix


def new_plan(measured: int, commanded: int, rows: int, gain_rows: int, states: int = 0) -> Plan:
    head = blank(PLAN)
    head.trial, head.rows, head.gain_rows, head.settle = -1, rows, gain_rows, SETTLE_S
    tables = np.zeros((rows, measured), TARGET), np.zeros((rows, commanded), INPUT)
    return Plan(head, *tables, np.zeros((gain_rows, commanded + states, 2 * measured)))


@kernel
def duration(plan: Plan) -> float:
    return (plan.head.rows - 1) * plan.head.step


@kernel
def stage_at(head: Record, phase: float) -> int:
    slack = 1e-6 * head.step  # the motion includes both its ends, whatever the rounding of the clock
    if phase < -slack:
        return Stage.SETTLE.value
    if phase < head.motion_start - slack:
        return Stage.APPROACH.value
    if phase <= head.motion_end + slack:
        return Stage.MOTION.value
    return Stage.BRAKE.value if phase < head.return_start else Stage.RETURN.value


@kernel_part
def _locate(phase: float, step: float, rows: int) -> tuple[int, float]:
    place = min(max(phase / step, 0.0), rows - 1.0)
    row = min(int(place), rows - 2)
    return row, place - row


@kernel
def mix(before: float, after: float, fraction: float) -> float:
    return before + (after - before) * fraction


@kernel_part
def _toward(old: float, before: float, after: float, fraction: float, share: float) -> float:
    new = mix(before, after, fraction)
    return new if share == 1.0 else old + (new - old) * share


@kernel
def look_up(plan: Plan, phase: float, share: float, setpoint: Setpoint) -> None:
    """Move the setpoint `share` of the way to the plan at `phase`, which is clamped to the plan's ends."""
    row, part = _locate(phase, plan.head.step, plan.head.rows)
    for channel in range(len(setpoint.targets)):
        target, before, after = (
            setpoint.targets[channel],
            plan.targets[row, channel],
            plan.targets[row + 1, channel],
        )
        target.value = _toward(target.value, before.value, after.value, part, share)
        target.rate = _toward(target.rate, before.rate, after.rate, part, share)
    for index in range(len(setpoint.inputs)):
        now, earlier, later = setpoint.inputs[index], plan.inputs[row, index], plan.inputs[row + 1, index]
        now.feedforward = _toward(now.feedforward, earlier.feedforward, later.feedforward, part, share)
        now.support = _toward(now.support, earlier.support, later.support, part, share)
    row, part = _locate(phase, plan.head.gain_step, plan.head.gain_rows)
    gains = setpoint.gains
    for index in range(gains.shape[0]):
        for state in range(gains.shape[1]):
            first, second = plan.gains[row, index, state], plan.gains[row + 1, index, state]
            gains[index, state] = _toward(gains[index, state], first, second, part, share)


def trial_span(ticks: Records) -> slice:
    """From the tick that begins a trial to the one that ends it, in a hold or after a stop."""
    running = np.flatnonzero(ticks["command"]["head"]["trial"] >= 0)
    if not len(running):
        return slice(0, 0)
    ends = np.flatnonzero(ticks["trace"]["waiting"][running[0] :])
    return slice(running[0], running[0] + ends[0] + 1 if len(ends) else len(ticks))
