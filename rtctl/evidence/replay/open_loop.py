"""Plays a trial's logged commands through a model with no feedback, which would otherwise hide what the model lacks."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.signal import lfilter

from rtctl.evidence.replay.restored import best_model, plan_again
from rtctl.learn.filters import resample
from rtctl.logbook.book import Logbook
from rtctl.logbook.figures import finite, known_rms
from rtctl.logbook.trace import Trace, phases, read_trace
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.stepping import Stepper
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import Start, rehearse
from rtctl_drivers.mechanism import load_mechanism
from rtctl_drivers.sim.physics import physics_step
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.norms import rms

FINER = 4
HIDING = 0.1  # of what the model says that the motion needs
NEGLIGIBLE = 0.001  # of the command's range


def open_loop(logbook: str | Path, trial: int | None = None, model: str | Path | None = None) -> dict[str, Any]:
    """On the experiment's model and the last fitted one, or on the MJCF or URDF file `model`."""
    with Logbook.open(Path(logbook)) as book:
        chosen, planned = book.chosen_trial(trial), plan_again(book)
        if not isinstance(planned, Planned):
            raise InputError(f"{logbook}: a continuous experiment has no model of the person to play commands through")
        if not chosen.valid:
            raise InputError(f"{logbook}: trial {chosen.index} is not valid: {chosen.reason}")
        trace, table = read_trace(book, chosen), book.command(chosen.command)
        models = [_from_file(planned, Path(model))] if model else [planned.model, best_model(book, planned)]
    rows = [row for one in {one.name: one for one in models}.values() for row in _errors(planned, one, trace, table)]
    return {"trial": chosen.index, "errors": rows, "effort": _effort(planned, trace, table)}


def _from_file(planned: Planned, path: Path) -> Model:
    mechanism = load_mechanism(path, planned.experiment.mode, planned.experiment.model)
    if (mechanism.names, mechanism.driven_names) != (planned.names, planned.driven_names):
        raise InputError(f"{path}: its joints and motors should be those of the logbook: {', '.join(planned.names)}")
    return replace(planned.model, name=path.name, mechanism=mechanism, physics=mechanism.model)


def _errors(planned: Planned, model: Model, trace: Trace, table: Matrix) -> list[dict[str, Any]]:
    """RMS over the motion. The first is against the reference, and all others against the logged positions."""
    cycle, moving = planned.cycle, trace.stage == "motion"
    times = np.arange(trace.time[moving][0], trace.time[moving][-1] + cycle.step / 2, cycle.step)
    states = [resample(trace.time, trace.derivative(trace.measured, order), times) for order in range(3)]
    step = physics_step(model.physics, cycle.step)
    found = {"logged_tracking": (trace.reference - trace.measured)[moving]}
    simulated = rehearse(planned, model, table, Start(planned.start, table[0])).positions
    phase = np.linspace(cycle.motion_start, cycle.motion_end, len(times))
    logged_errors = resample(trace.time, trace.reference - trace.measured, times)
    found["closed_loop"] = resample(cycle.times, cycle.motion.positions - simulated, phase) - logged_errors
    for suffix, fine in (("", step), ("_finer", step / FINER)):
        controls = _as_delivered(model, trace, times, fine, round(cycle.step / fine))
        for name, restart in (("one_step", True), ("rollout", False)):
            found[name + suffix] = _play(model, fine, controls, states, restart) - states[0][1:]
    return [
        {"model": model.name, "joint": name, "unit": trace.units[joint]}
        | {kind: finite(rms(errors[:, joint])) for kind, errors in found.items()}
        for joint, name in enumerate(trace.names)
    ]


def _as_delivered(model: Model, trace: Trace, times: Vector, step: float, substeps: int) -> Matrix:
    """Ticks by steps by motors, after the model's delay and lag. The delay includes the hold of each command."""
    lead = int((times[0] - trace.time[0]) / step)
    grid = times[0] + step * np.arange(-lead, (len(times) - 1) * substeps)
    late = resample(trace.time, trace.command[:, model.driven], grid - model.delay + step / 2)
    kept = model.lag / (model.lag + step)
    lagged = late[0] + lfilter([1 - kept], [1, -kept], late - late[0], axis=0)
    return lagged[lead:].reshape(len(times) - 1, substeps, -1)


def _play(model: Model, step: float, controls: Matrix, states: list[Matrix], restart: bool) -> Matrix:
    """The positions after each tick, from the logged state at every tick or only at the first. NaN once it diverges."""
    stepper, physics = Stepper(model.physics, step, "AUTORESET"), model.physics
    data, reached = stepper.data, np.full((len(controls), physics.nq), np.nan)
    positions, velocities, accelerations = states
    if physics.opt.integrator != int(mujoco.mjtIntegrator.mjINT_RK4):  # the others keep velocity half a step behind
        velocities = velocities - accelerations * step / 2
    data.act[:] = positions[0][physics.actuator_trnid[physics.actuator_actnum > 0, 0]]
    all_controls = np.zeros((*controls.shape[:2], physics.nu))
    all_controls[:, :, list(model.mechanism.controls)] = controls
    qpos, qvel, ctrl = data.qpos, data.qvel, data.ctrl  # each look-up costs a step
    for row, commands in enumerate(all_controls):
        if restart or row == 0:
            qpos[:], qvel[:] = positions[row], velocities[row]
        if not stepper.play(commands, ctrl):
            break
        reached[row] = qpos
    return reached


def _effort(planned: Planned, trace: Trace, table: Matrix) -> list[dict[str, Any]]:
    """A right model needs neither feedback nor learning. Feedback counts by its smooth part, as noise is no error."""
    cycle, rows = planned.cycle, []
    planned_phases, steady = phases(cycle.times, cycle.stages(cycle.times)), trace.derivative(trace.feedback, 0)
    needed = planned.nominal - (cycle.support if planned.actuation.is_servoed else 0.0)
    for motor, joint in enumerate(planned.model.driven):
        limits = planned.limits.commanded[motor]
        least = NEGLIGIBLE * np.nan_to_num(limits["upper"] - limits["lower"], posinf=0.0)
        for phase, mask in phases(trace.time, trace.stage).items():
            if (rows_then := planned_phases.get(phase)) is None:
                continue
            need, learned = rms(needed[rows_then, motor]), rms((table - planned.nominal)[rows_then, motor])
            sizes = {"feedback": rms(steady[mask, joint]), "learning": learned}
            hiders = [name for name, size in sizes.items() if size > max(HIDING * need, least)]
            labels = {"joint": trace.names[joint], "phase": phase, "unit": trace.command_units[joint]}
            figures = {"model_needs": need, "learned": learned, "feedback": known_rms(trace.feedback[mask, joint])}
            rows.append(labels | figures | {"model_error_hidden_by": " and ".join(hiders) or None})
    return rows
