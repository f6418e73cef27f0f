"""Whether a trial that another system ran counts: the checks that watch a live trial, made on its log afterwards."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from rtctl.learn.filters import resample
from rtctl.logbook.imported import Columns
from rtctl.plan.limits import command_scale
from rtctl.plan.planner import Planned
from rtctl.service.dead_signals import FLAT, dead_effort, dead_encoder, is_flat
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.faults import Fault, describe
from rtctl_safety.gate import Rehearsal, first_fault

AVERAGED_S = 0.02  # so that one count of a coarse encoder, or a sensor's noise, breaks no limit
OVER_LIMIT = {"command": 1.01, "torque": 1.05}  # a log has few digits, and a sensor's scale is a little off
UNFELT = 0.02  # of the torque limit: the effort of a joint that stands still need not show less

Finding = tuple[Fault, str]


def log_fault(planned: Planned, columns: Columns) -> Finding | None:
    """A dead sensor comes first, as it makes up limits that were never broken."""
    return next((found for check in (_dead_sensors, _jumps, _broken_limits) for found in check(planned, columns)), None)


def _dead_sensors(planned: Planned, columns: Columns) -> Iterator[Finding]:
    times, motion, patience = columns["time_s"], planned.cycle.motion, float(planned.limits.rig.watchdog)
    units = np.array([joint.unit for joint in planned.model.mechanism.measured])
    travels, negligible = np.ptp(motion.positions, axis=0), np.zeros(len(units))
    for joint, name in enumerate(planned.names):
        alike = units == units[joint]
        negligible[joint] = min(planned.limits.measured["frozen"][joint], FLAT * travels[alike].max())
        sizes = negligible[joint], float(np.abs(motion.velocities[:, alike]).max()), patience
        if travels[alike].any() and (
            rows := dead_encoder(times, columns[f"{name}.position"], columns[f"{name}.reference"], *sizes)
        ):
            yield Fault.FROZEN, f"the reading of {name} is frozen {_span(times[rows])}; check its encoder"
    for motor, name, kind in _efforts(planned, columns):
        joint, efforts, played = planned.model.driven[motor], columns[f"{name}.{kind}"], columns[f"{name}.feedforward"]
        unfelt = 0.0 if travels[joint] > negligible[joint] else UNFELT * command_scale(planned.limits)[motor]
        rows = dead_effort(times, efforts, played, unfelt, patience)
        if is_flat(_averaged(efforts, times), _averaged(played, times), unfelt):
            rows = slice(0, len(times))
        if rows:
            yield (
                Fault.BAD_READING,
                f"{name}.{kind} stays at {np.median(efforts[rows]):.3g} {_span(times[rows])}, so it does not show "
                "the feedforward that was to be played; check what the drive logs",
            )


def _jumps(planned: Planned, columns: Columns) -> Iterator[Finding]:
    times, limits = columns["time_s"], planned.limits.measured
    steps = np.diff(_positions(planned, columns), axis=0)
    for joint, (name, limit) in enumerate(zip(planned.names, limits, strict=True)):
        # A reading may be renewed less often than it is logged, but not less often than the watchdog allows.
        rows = np.flatnonzero(steps[:, joint])
        ages = np.minimum(np.diff(times[rows + 1], prepend=times[0]), planned.limits.rig.watchdog)
        allowed = limit["jump"] + limit["speed"] * np.maximum(ages, np.diff(times)[rows])
        for row, most in zip(rows, allowed, strict=True):
            if abs(step := steps[row, joint]) > most:
                yield (
                    Fault.JUMP,
                    f"the reading of {name} jumped by {step:.4g} (limit {most:.4g}) at {times[row + 1]:.3f} s",
                )


def _broken_limits(planned: Planned, columns: Columns) -> Iterator[Finding]:
    times, cycle, limits = columns["time_s"], planned.cycle, planned.limits
    grid = cycle.times - cycle.motion_start
    positions, efforts = (
        resample(times, _positions(planned, columns), grid),
        np.zeros((len(grid), len(limits.commanded))),
    )
    for motor, name, kind in _efforts(planned, columns):
        values, limit = columns[f"{name}.{kind}"], limits.commanded[motor]
        values = _averaged(values, times) if kind == "torque" else values
        efforts[:, motor] = np.interp(grid, times, values)
        bounds = np.clip(values, limit["lower"], limit["upper"])
        slack = (OVER_LIMIT[kind] - 1) * command_scale(limits)[motor]
        for row in np.flatnonzero(np.abs(values - bounds) > slack):
            yield (
                Fault.BAD_COMMAND,
                f"{name}.{kind} is {values[row]:.4g} (limit {bounds[row]:.4g}) at {times[row]:.3f} s",
            )
    velocities = np.gradient(_averaged(positions, grid), cycle.step, axis=0)
    tick, fault = first_fault(limits, Rehearsal("logged", positions, velocities, efforts), cycle.motion.positions)
    if fault["code"]:
        yield Fault(fault["code"]), f"{describe(fault, planned.names)} at {grid[tick]:.3f} s"


def _efforts(planned: Planned, columns: Columns) -> list[tuple[int, str, str]]:
    """Each motor's number and name, and which kind of effort the log has for it. Position mode has none."""
    names = enumerate(planned.model.mechanism.driven_names)
    return [(motor, name, kind) for motor, name in names for kind in OVER_LIMIT if f"{name}.{kind}" in columns]


def _positions(planned: Planned, columns: Columns) -> Matrix:
    return np.column_stack([columns[f"{name}.position"] for name in planned.names])


def _averaged(values: Matrix, times: Vector) -> Matrix:
    return uniform_filter1d(values, max(1, round(AVERAGED_S / np.median(np.diff(times)))), axis=0, mode="nearest")


def _span(times: Vector) -> str:
    return f"from {times[0]:.3f} to {times[-1]:.3f} s"
