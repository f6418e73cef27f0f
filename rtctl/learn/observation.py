"""A trial on the command's own grid. The simulator's truth never gets this far."""

from typing import NamedTuple

import numpy as np

from rtctl.learn.filters import resample
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import Start
from rtctl.realtime.control.plan import Stage, trial_span
from rtctl_safety.compiled import Matrix, Records, Vector

STILL_S = 0.03  # a resting position is the mean over this long
MASKED_GAP_S = 0.004  # a shorter gap is bridged, and disturbs the rig too little to matter
AFTERMATH_S = 0.1  # how long the rig is taken to feel a masked gap


class Observation(NamedTuple):
    errors: Matrix  # reference minus position
    commands: Matrix  # after the safety filter
    trust: Vector  # 0 in and just after a gap, 1 elsewhere
    start: Start
    other_feedback: Matrix | float = 0.0  # what a drive with gains of its own added beyond the planned feedback


def observe_ticks(planned: Planned, ticks: Records) -> Observation:
    """Samples are placed by their own timestamps, so jitter and missed ticks shift nothing."""
    ticks = ticks[trial_span(ticks)]
    head, phases = ticks["sample"]["head"], ticks["trace"]["phase"]
    errors = ticks["command"]["targets"]["value"] - ticks["sample"]["readings"]["value"]
    held = phases <= phases[0] + STILL_S
    start = Start(planned.start - errors[held].mean(axis=0), ticks["efforts"]["feedforward"][0])
    # Each sample reports what the device was given after the sample before it.
    commands = np.vstack([ticks["sample"]["applied"]["value"][1:], ticks["command"]["values"]["value"][-1:]])
    if planned.controller_settings.head.tempo_power:  # back to the reference's own tempo, at which the table is learned
        support, tempo = ticks["command"]["support"]["value"], np.maximum(ticks["trace"]["tempo"], 0.5)[:, None]
        commands = support + (commands - support) / tempo**planned.controller_settings.head.tempo_power
    acted_on = np.interp(head["answered"], head["sequence"], phases)
    playing = ticks["trace"]["stage"] != Stage.SETTLE
    return observe(planned, phases[playing], errors[playing], commands[playing], acted_on[playing], start)


def observe(
    planned: Planned, times: Vector, errors: Matrix, commands: Matrix, fresh_at: Vector, start: Start
) -> Observation:
    """`times` count from the cycle's first row. `fresh_at` is when the command in force at each was computed."""
    grid, step = planned.cycle.times, planned.cycle.step
    trust = np.ones(len(grid))
    usual = max(step, float(np.median(np.diff(times))))
    for row in np.flatnonzero(times - fresh_at > usual + max(MASKED_GAP_S, usual) + 1e-9):
        span = slice(*np.searchsorted(grid, [fresh_at[row], times[row] + AFTERMATH_S]))
        trust[span] = 0.0
    return Observation(resample(times, errors, grid), resample(times, commands, grid), trust, start)


def next_start(planned: Planned, seen: Observation, table: Matrix) -> Start:
    """Where this trial has left the rig. Dry friction keeps it there, so the next trial begins with that error."""
    if not planned.is_fully_actuated:
        return Start(seen.start.position, planned.cycle.support[0])
    rows = max(1, round(STILL_S / planned.cycle.step))
    return Start(planned.start - seen.errors[-rows:].mean(axis=0), table[-1])
