"""Continuous mode: each leg plays a circular table from its latest event, and assists only while it is sure of it."""

import math
from typing import NamedTuple

from rtctl.realtime.control.pacing import rises
from rtctl.realtime.control.plan import Plan, Setpoint, mix
from rtctl.realtime.control.settings import ControllerSettings
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, Vector, record

STEADY_CYCLES = 2  # in a row, before assistance comes back
LONGEST, SHORTEST = 1.4, 0.6  # of the table's own length, for any cycle
BOUNCE = 0.15  # of a cycle: an event this soon after another is the same one
PERIOD_MEMORY = 0.8
WITHDRAWN = -1  # as a credit: assistance fades now, and stays away until the rig is armed again
CARRY_S = 0.03  # how soon a step at a boundary is smoothed away

# All of it is recorded with each tick.
LEG = record(
    cycle=WHOLE,  # how many events there have been
    phase=REAL,
    level=REAL,  # of assistance, from 0 to 1
    wanted_level=REAL,
    command=WHOLE,  # whose table is in use
    steady=WHOLE,
    bounced=WHOLE,
    began=REAL,
    period=REAL,
    high=WHOLE,
    pending=WHOLE,
    next_level=REAL,
    next_command=WHOLE,
    next_credit=WHOLE,
    credit=WHOLE,  # the cycles that the service, which counts the exposure, has allowed from this one on
    turned=WHOLE,  # a cycle began at this tick
)


class Circle(NamedTuple):
    legs: Records
    table: Matrix  # each leg's own copy, so that the plan can be rewritten while it plays
    target_carry: Vector
    command_carry: Vector


@kernel
def begin_circle(circle: Circle, now: float) -> None:
    circle.table.fill(0.0)
    circle.target_carry.fill(0.0)
    circle.command_carry.fill(0.0)
    for index in range(len(circle.legs)):
        leg = circle.legs[index]
        leg.level = leg.wanted_level = leg.period = 0.0
        leg.steady = leg.pending = leg.credit = 0
        leg.high, leg.began, leg.command = 1, now, -1


@kernel
def offer_tables(circle: Circle, plan: Plan) -> None:
    """Each leg that the plan names takes its table at its next event."""
    for index in range(len(circle.legs)):
        leg = circle.legs[index]
        if plan.head.credit == WITHDRAWN:
            leg.pending, leg.credit = 0, WITHDRAWN
        elif plan.head.legs >> index & 1:
            leg.pending, leg.next_level, leg.next_command = 1, plan.head.level, plan.head.command
            leg.next_credit = plan.head.credit


@kernel
def advance_legs(
    settings: ControllerSettings,
    circle: Circle,
    plan: Plan,
    signals: Records,
    now: float,
    elapsed: float,
    allowed: bool,
) -> bool:
    """Returns whether the service is due: a cycle has begun on any leg, or withdrawn assistance has faded."""
    length, turned, faded = plan.head.rows * plan.head.step, False, True
    for index in range(len(circle.legs)):
        leg, pacer = circle.legs[index], settings.pacers[index]
        signal = signals[pacer.signal]
        leg.turned = 0
        if rises(leg, signal.value, pacer.threshold):
            _on_event(settings, leg, min(now, signal.time), length)
        leg.credit -= leg.turned if leg.credit > 0 else 0
        if leg.turned and leg.pending:
            _take_table(settings, circle, plan, index)
        since = now - leg.began
        if since > (1.0 + settings.head.max_tempo_change) * leg.period:
            leg.steady = 0
        leg.phase = since * _tempo(settings, leg, length)
        goal = leg.wanted_level if allowed and leg.credit > 0 and leg.steady >= STEADY_CYCLES else 0.0
        leg.level += min(max(goal - leg.level, -elapsed / settings.head.fade), elapsed / settings.head.fade)
        turned |= leg.turned != 0 and leg.credit != WITHDRAWN
        faded &= leg.credit == WITHDRAWN and leg.level == 0.0
    return turned or faded


@kernel_part
def _on_event(settings: ControllerSettings, leg: Record, time: float, length: float) -> None:
    duration = time - leg.began
    if duration < BOUNCE * length:
        leg.bounced = 1
        return
    if not SHORTEST * length <= duration <= LONGEST * length:
        leg.steady = 0
    elif leg.steady and abs(duration - leg.period) <= settings.head.max_tempo_change * leg.period:
        leg.steady += 1
        leg.period += (1.0 - PERIOD_MEMORY) * (duration - leg.period)
    else:
        leg.steady, leg.period = 1, duration
    leg.cycle += 1
    leg.began, leg.bounced, leg.turned = time, 0, 1


@kernel_part
def _take_table(settings: ControllerSettings, circle: Circle, plan: Plan, index: int) -> None:
    leg = circle.legs[index]
    leg.pending, leg.wanted_level, leg.command = 0, leg.next_level, leg.next_command
    leg.credit = leg.next_credit
    for command in range(len(settings.command_groups)):
        if settings.command_groups[command] == index:
            for row in range(len(circle.table)):
                circle.table[row, command] = plan.inputs[row, command].feedforward


@kernel_part
def _tempo(settings: ControllerSettings, leg: Record, length: float) -> float:
    return length / leg.period if settings.head.follows_tempo and leg.period else 1.0


@kernel_part
def _around(phase: float, step: float, rows: int) -> tuple[int, int, float]:
    place = max(phase, 0.0) / step
    return int(place) % rows, (int(place) + 1) % rows, place - int(place)


@kernel
def look_up_legs(settings: ControllerSettings, circle: Circle, plan: Plan, elapsed: float, setpoint: Setpoint) -> None:
    """An early or late event moves the phase, and a new table differs from the old. Neither makes a step."""
    head, kept = plan.head, math.exp(-elapsed / CARRY_S)
    for channel in range(len(setpoint.targets)):
        leg, target = circle.legs[settings.measured_groups[channel]], setpoint.targets[channel]
        row, after, part = _around(leg.phase, head.step, head.rows)
        scale = leg.level * (_tempo(settings, leg, head.rows * head.step) if settings.is_speed[channel] else 1.0)
        value = scale * mix(plan.targets[row, channel].value, plan.targets[after, channel].value, part)
        circle.target_carry[channel] = target.value - value if leg.turned else kept * circle.target_carry[channel]
        target.value, target.rate = value + circle.target_carry[channel], 0.0
        row, after, part = _around(leg.phase, head.gain_step, head.gain_rows)
        for output in range(len(setpoint.gains)):
            for state in (channel, channel + len(setpoint.targets)):
                first, second = plan.gains[row, output, state], plan.gains[after, output, state]
                setpoint.gains[output, state] = mix(first, second, part)
    for index in range(len(setpoint.inputs)):
        leg, now = circle.legs[settings.command_groups[index]], setpoint.inputs[index]
        row, after, part = _around(leg.phase, head.step, head.rows)
        scale = leg.level * _tempo(settings, leg, head.rows * head.step)
        value = scale * mix(circle.table[row, index], circle.table[after, index], part)
        circle.command_carry[index] = now.feedforward - value if leg.turned else kept * circle.command_carry[index]
        now.feedforward = value + circle.command_carry[index]
        now.support = scale * mix(plan.inputs[row, index].support, plan.inputs[after, index].support, part)
