"""Whether a trial that another system ran counts: the checks that watch a live trial, made on its log afterwards."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from rtctl.learn.filters import resample
from rtctl.logbook.imported import Columns
from rtctl.planning.plan.limits import command_scale
from rtctl.planning.plan.planner import Planned
from rtctl.service.recording.assess import why_saturated
from rtctl.service.recording.dead_signals import FLAT, dead_effort, dead_encoder, is_flat, one_count
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Matrix, Record, Records, Vector, blank
from rtctl_safety.faults import FAULT, Fault, describe
from rtctl_safety.gate import Rehearsal, first_fault
from rtctl_safety.limits import Limits
from rtctl_safety.monitor import ESTIMATE, TARGET
from rtctl_safety.oscillation import EFFORT, Watch, check_oscillation, new_watch

AVERAGED_S = 0.02  # so that one count of a coarse encoder, or a sensor's noise, breaks no limit
SLACK = {"command": 0.01, "torque": 0.05}  # of the limit: a log has few digits, and a sensor's scale is a little off
UNFELT = 0.02  # of the torque limit: the effort of a joint that stands still need not show less

Finding = tuple[Fault, str]


def why_invalid(planned: Planned, columns: Columns) -> tuple[str | None, Fault]:
    """Also the fault that would have stopped a live trial. A dead sensor comes first, as it makes up the others."""
    for check in (_dead_sensors, _jumps, _oscillation, _excess_efforts, _broken_limits):
        for fault, words in check(planned, columns):
            return f"fault: {words}", fault
    if not _efforts(planned, columns):
        return None, Fault.NONE
    sent = _delivered(planned, columns)[planned.cycle.in_motion]  # one that is at its limit was asked for more
    return why_saturated(sent * (1 + SLACK["command"]), sent, planned.limits.commanded, planned.names), Fault.NONE


def _dead_sensors(planned: Planned, columns: Columns) -> Iterator[Finding]:
    times, motion, patience = columns["time_s"], planned.cycle.motion, float(planned.limits.rig.watchdog)
    units = np.array([joint.unit for joint in planned.mechanism.measured])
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
    times = columns["time_s"]
    for name, limit in zip(planned.names, planned.limits.measured, strict=True):
        steps = np.diff(columns[f"{name}.position"], prepend=columns[f"{name}.position"][0])
        rows = np.flatnonzero(steps)
        # A reading may be renewed less often than it is logged, but not less often than the watchdog allows.
        ages = np.minimum(np.diff(times[rows], prepend=times[0]), planned.limits.rig.watchdog)
        allowed = limit["jump"] + limit["speed"] * np.maximum(ages, times[rows] - times[rows - 1])
        for jump in np.flatnonzero(np.abs(steps[rows]) > allowed):
            words = f"the reading of {name} jumped by {steps[rows[jump]]:.4g} (limit {allowed[jump]:.4g})"
            yield Fault.JUMP, f"at {times[rows[jump]]:.3f} s, {words}"


def _excess_efforts(planned: Planned, columns: Columns) -> Iterator[Finding]:
    times, limits = columns["time_s"], planned.limits
    for motor, name, kind in _efforts(planned, columns):
        values, limit = columns[f"{name}.{kind}"], limits.commanded[motor]
        values = _averaged(values, times) if kind == "torque" else values
        bounds = np.clip(values, limit["lower"], limit["upper"])
        for row in np.flatnonzero(np.abs(values - bounds) > SLACK[kind] * command_scale(limits)[motor]):
            words = f"{name}.{kind} is {values[row]:.4g} (limit {bounds[row]:.4g}) at {times[row]:.3f} s"
            yield Fault.BAD_COMMAND, words


def _oscillation(planned: Planned, columns: Columns) -> Iterator[Finding]:
    """The drive's feedback is its effort less the feedforward. Velocity is filtered as the loop filters it."""
    limits, motion, step = planned.limits, planned.cycle.motion, planned.cycle.step
    played = _on_grid(planned, columns, "feedforward", planned.driven_names)
    efforts, positions = np.zeros(played.shape, EFFORT), _on_grid(planned, columns, "position", planned.names)
    efforts["feedforward"], efforts["feedback"] = played, _delivered(planned, columns) - played
    estimates, targets = np.zeros(positions.shape, ESTIMATE), np.zeros(positions.shape, TARGET)
    kept = limits.rig.rate_filter / (limits.rig.rate_filter + step)
    estimates["rate"] = lfilter(
        [1 - kept], [1, -kept], np.diff(positions, axis=0, prepend=positions[:1]) / step, axis=0
    )
    estimates["grain"] = [one_count(columns[f"{name}.position"]) for name in planned.names]
    targets["rate"], fault = motion.velocities, blank(FAULT)
    tick = _watch(limits, new_watch(played.shape[1]), efforts, estimates, targets, fault)
    yield from _described(planned, tick, fault)


@kernel
def _watch(limits: Limits, watch: Watch, efforts: Records, estimates: Records, targets: Records, fault: Record) -> int:
    for tick in range(len(efforts)):
        check_oscillation(limits, watch, tick * limits.rig.period, efforts[tick], estimates[tick], targets[tick], fault)
        if fault.code != Fault.NONE:
            return tick
    return len(efforts)


def _broken_limits(planned: Planned, columns: Columns) -> Iterator[Finding]:
    cycle, positions = planned.cycle, _on_grid(planned, columns, "position", planned.names)
    velocities = np.gradient(_averaged(positions, cycle.times), cycle.step, axis=0)
    logged = Rehearsal("logged", positions, velocities, _delivered(planned, columns))
    yield from _described(planned, *first_fault(planned.limits, logged, cycle.motion.positions))


def _described(planned: Planned, tick: int, fault: Record) -> Iterator[Finding]:
    if fault["code"]:
        seconds = planned.cycle.times[tick] - planned.cycle.motion_start
        yield Fault(fault["code"]), f"at {seconds:.3f} s, {describe(fault, planned.names)}"


def _efforts(planned: Planned, columns: Columns) -> list[tuple[int, str, str]]:
    """Each motor's number and name, and which kind of effort the log has for it. Position mode has none."""
    names = enumerate(planned.driven_names)
    return [(motor, name, kind) for motor, name in names for kind in SLACK if f"{name}.{kind}" in columns]


def _delivered(planned: Planned, columns: Columns) -> Matrix:
    """In position mode that is the command itself."""
    efforts = _on_grid(planned, columns, "feedforward", planned.driven_names)
    for motor, name, kind in _efforts(planned, columns):
        efforts[:, [motor]] = _on_grid(planned, columns, kind, [name])
    return efforts


def _on_grid(planned: Planned, columns: Columns, kind: str, names: Sequence[str]) -> Matrix:
    values = np.column_stack([columns[f"{name}.{kind}"] for name in names])
    return resample(columns["time_s"], values, planned.cycle.times - planned.cycle.motion_start)


def _averaged(values: Matrix, times: Vector) -> Matrix:
    return uniform_filter1d(values, max(1, round(AVERAGED_S / np.median(np.diff(times)))), axis=0, mode="nearest")


def _span(times: Vector) -> str:
    return f"from {times[0]:.3f} to {times[-1]:.3f} s"
