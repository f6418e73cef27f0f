"""Reads the log of a trial that another system ran: on the command's clock to learn from, or as it is to fit to."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from rtctl.learn.filters import resample
from rtctl.logbook.imported import Columns
from rtctl.motion import Recording, read_recording
from rtctl.motion.units import RAD_OR_M, TO_SI, UNKNOWN
from rtctl.planning.plan.actuation import ACTUATIONS
from rtctl.planning.plan.homing import whole_turns
from rtctl.planning.plan.planner import Planned
from rtctl_drivers.driver import Channel
from rtctl_drivers.mechanism import Mechanism
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

END_SLACK = 2.5  # samples that a log may lack at either end
OTHER_COMMAND = 0.01  # of the trust region: more than rounding and resampling explain
MIN_ROWS = 30
SHARED_STAMPS = 0.2  # of the rows
RACING_RAD_S = 40.0  # over more than two turns, this is more likely to be degrees
_EFFORT_UNITS = {unit: {unit: 1.0, "N m or N": 1.0} for unit in ("N m", "N")}
_FORCE_OF = {"rad": "N m", "m": "N"}


def read_log(planned: Planned, table: Matrix, path: Path, start_s: float | None, **options: Any) -> Columns:
    """With the names of an export. `start_s` is the log's time at the command's first row."""
    recording, cycle, mechanism = read_recording(path, **options), planned.cycle, planned.mechanism
    positions = np.column_stack([_values(recording, f"{j.name}.position", j.unit) for j in mechanism.measured])
    efforts = _efforts(planned, recording)
    rows = _whole_rows(recording, np.column_stack([positions, *efforts.values()]))
    times = recording.time[rows] - _first_row_time(planned, recording, rows, start_s)
    inside = np.abs(times - cycle.times[-1] / 2) <= (cycle.times[-1] + cycle.step) / 2
    rows, times = rows[inside], times[inside]
    if len(rows) < 10:
        raise InputError(f"{path}: only {len(rows)} of its rows lie within the command's {cycle.times[-1]:g} s")
    reference = CubicSpline(cycle.times, cycle.motion.positions)(times)
    positions = positions[rows] - whole_turns(planned, positions[rows[0]])
    _require_near(planned, recording, rows, positions - reference)
    columns: Columns = {"time_s": (times - cycle.motion_start).round(9) + 0.0, "stage": cycle.stages(times)}
    for joint, name in enumerate(planned.names):
        columns |= {f"{name}.reference": reference[:, joint], f"{name}.position": positions[:, joint]}
    played = resample(cycle.times, table, times)
    for index, name in enumerate(mechanism.driven_names):
        columns[f"{name}.feedforward"] = played[:, index]
        _require_played(recording, rows, name, played[:, index], OTHER_COMMAND * planned.trust_region.max_step[index])
    return columns | {name: values[rows] for name, values in efforts.items()}


def _values(recording: Recording, name: str, unit: str) -> Vector:
    channel, factors = recording.channel(name), (TO_SI | _EFFORT_UNITS).get(unit, {unit: 1.0})
    if channel.unit not in (*factors, UNKNOWN, RAD_OR_M):
        raise InputError(f"{recording.path}: column {name!r} is in {channel.unit}, not in {' or '.join(factors)}")
    return channel.values * factors.get(channel.unit, 1.0)


def _efforts(planned: Planned, recording: Recording) -> Columns:
    """In position mode the command is the table itself."""
    found = {}
    for drive in () if planned.actuation.is_servoed else planned.mechanism.commanded:
        names = [f"{drive.name}.{kind}{unit}" for kind in ("command", "torque") for unit in ("", f" ({drive.unit})")]
        if (name := next((name for name in names if name in recording), None)) is None:
            raise InputError(f"{recording.path}: it needs a column of numbers named {names[0]!r} or {names[2]!r}")
        found[name.removesuffix(f" ({drive.unit})")] = _values(recording, name, drive.unit)
    return found


def _whole_rows(recording: Recording, values: Matrix) -> Vector:
    """A row that lacks a value is a gap. One that repeats the row before is dropped."""
    rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    if len(rows) < 2:
        raise InputError(f"{recording.path}: fewer than 2 rows hold every position and effort")
    repeats = np.flatnonzero(np.diff(recording.time[rows]) == 0) + 1
    for row in rows[repeats][(values[rows[repeats]] != values[rows[repeats - 1]]).any(axis=1)]:
        raise InputError(f"{recording.place(row)}: the time repeats with other values; log it with more digits")
    return np.delete(rows, repeats)


def _first_row_time(planned: Planned, recording: Recording, rows: Vector, start_s: float | None) -> float:
    """The log is on the command file's clock or, if it is just as long as the command, on any clock."""
    cycle, times = planned.cycle, recording.time[rows]
    slack = END_SLACK * max(cycle.step, float(np.median(np.diff(times))) if len(times) > 1 else 0)
    length = cycle.times[-1]
    start = -cycle.motion_start if start_s is None else start_s
    if times[0] <= start + slack and times[-1] >= start + length - slack:
        return start
    if start_s is None and abs(times[-1] - times[0] - length) <= slack:
        return float(recording.time[0])
    raise InputError(
        f"{recording.path}: its complete rows run from {times[0]:.10g} to {times[-1]:.10g} s, and the command from "
        f"{start:.10g} to {start + length:.10g} s; log all of it, and if the log has a clock of its own, "
        "give its time at the command's first row as --start-s"
    )


def _require_near(planned: Planned, recording: Recording, rows: Vector, errors: Matrix) -> None:
    limits = planned.limits.measured["tracking"]
    for row, joint in np.argwhere(np.abs(errors) > limits):
        raise InputError(
            f"{recording.place(rows[row])}: {planned.names[joint]} is {errors[row, joint]:.3g} from the reference "
            f"(limits.tracking_error is {limits[joint]:.3g}); check the encoder, the log's clock and its units, "
            "which are SI unless a column's title names another"
        )


def _require_played(recording: Recording, rows: Vector, joint: str, played: Vector, tolerance: float) -> None:
    """If the log has the feedforward, it tells which command ran. It may have been held for a row."""
    if (name := f"{joint}.feedforward") in recording:
        apart = np.abs(recording.channel(name).values[rows] - played) - 2 * np.abs(np.gradient(played))
        for row in rows[apart > tolerance]:
            raise InputError(f"{recording.place(row)}: {name!r} is not that of the logbook's active command")


class Measurements(NamedTuple):
    """A log's complete rows, in SI units and the model's order of joints."""

    times: Vector
    positions: Matrix
    efforts: Matrix
    are_forces: bool  # with a column for every joint; otherwise they are the servos' targets
    measured: bool


def measurements(recording: Recording, mechanism: Mechanism, aliases: dict[str, str]) -> Measurements:
    """Of any motion, on any clock. A joint's columns go by its name or its alias, as in a bag of joint states."""
    stems = {name: [name, *filter(None, [aliases.get(name)])] for name in mechanism.names}

    def find(joint: str, *kinds: str) -> str | None:
        names = (f"{stem}{kind}{unit}" for kind in kinds for stem in stems[joint] for unit in ("", " (N m)", " (N)"))
        return next((name for name in names if name in recording), None)

    titles = [find(name, ".position", "") or f"{name}.position" for name in mechanism.names]
    positions = np.column_stack(
        [_values(recording, *pair) for pair in zip(titles, (j.unit for j in mechanism.measured), strict=True)]
    )
    sensed = {name: find(name, ".torque", ".effort") for name in mechanism.names}
    measured = any(sensed[name] for name in mechanism.driven_names)
    are_forces = not ACTUATIONS[mechanism.mode].is_servoed or all(sensed[name] for name in mechanism.driven_names)
    efforts = []
    for joint in mechanism.measured if are_forces else mechanism.commanded:
        title = (sensed[joint.name] if are_forces else None) or find(joint.name, ".command")
        if title is None and joint.name in mechanism.driven_names:
            names = f"{joint.name}.command", f"{joint.name}.torque"
            raise InputError(f"{recording.path}: it needs a column of numbers named {names[0]!r} or {names[1]!r}")
        unit = _FORCE_OF[joint.unit] if are_forces else joint.unit
        values = np.zeros(len(positions)) if title is None else _values(recording, title, unit)
        efforts.append(
            values if joint.name in mechanism.driven_names or np.isfinite(values).any() else np.zeros(len(values))
        )
    rows = np.flatnonzero(np.isfinite(np.column_stack([positions, *efforts])).all(axis=1))
    if len(np.unique(recording.time[rows])) < MIN_ROWS:
        empty = [channel.name for channel in recording.channels if not np.isfinite(channel.values).any()]
        cause = f"; {', '.join(map(repr, empty[:5]))} holds no number" if empty else ""
        raise InputError(f"{recording.path}: fewer than {MIN_ROWS} rows hold every position and effort{cause}")
    _require_distinct_times(recording, rows, positions)
    turned = [_continuous(recording, rows, *one) for one in zip(titles, mechanism.measured, positions.T, strict=True)]
    tables = np.column_stack(turned), np.column_stack(efforts)[rows]
    return Measurements(recording.time[rows], *tables, are_forces, measured and are_forces)


def _require_distinct_times(recording: Recording, rows: Vector, positions: Matrix) -> None:
    """A few samples may share a stamp. If many do, the stamps were rounded, and the motion's speed is lost."""
    shared = (np.diff(recording.time[rows]) == 0) & np.diff(positions[rows], axis=0).any(axis=1)
    if shared.mean() > SHARED_STAMPS:
        raise InputError(
            f"{recording.place(rows[1:][shared][0])}: the time repeats with other values; log it with more digits"
        )


def _continuous(recording: Recording, rows: Vector, title: str, joint: Channel, values: Vector) -> Vector:
    """Without the jumps of an angle that wraps round. Raises InputError if the unit cannot be SI."""
    values, times = values[rows], recording.time[rows]
    if joint.unit == "rad":
        jumps = np.diff(values, prepend=values[0])
        wraps = (np.abs(np.abs(jumps) - math.tau) < 1) & (np.ptp(values) < math.tau + 0.01)
        values = values - math.tau * np.cumsum(wraps * np.sign(jumps))
    low, high = np.quantile(values, [0.01, 0.99])
    slack = max(0.5 * (joint.upper - joint.lower), math.tau * (joint.unit == "rad"))
    speed = np.quantile(np.abs(values[10:] - values[:-10]) / (times[10:] - times[:-10] + 1e-9), 0.99)
    is_racing = joint.unit == "rad" and high - low > 2 * math.tau and speed > RACING_RAD_S
    is_outside = low < joint.lower - slack or high > joint.upper + slack
    if recording.channel(title).unit == UNKNOWN and (is_outside or is_racing):
        raise InputError(
            f"{recording.path}: column {title!r} has no unit and runs from {low:.4g} to {high:.4g}, which is unlikely "
            f"in {joint.unit}; put the unit in its title, as in '{title} ({'deg' if joint.unit == 'rad' else 'mm'})'"
        )
    return values
