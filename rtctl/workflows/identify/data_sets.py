"""Trials from logbooks and from outside logs, each on an even clock."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from rtctl.config.experiment import Experiment
from rtctl.learn.filters import resample
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import is_imported
from rtctl.logbook.table import trial_table
from rtctl.motion import Recording, read_recording
from rtctl.motion.recording import Channel
from rtctl.motion.units import RAD_OR_M, UNKNOWN
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.evidence import Evidence, Log, gather
from rtctl.planning.model.fitting import MIN_EQUATIONS
from rtctl.planning.plan.actuation import actuation_of
from rtctl.service.exchange.trial_log import Measurements, measurements
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

CROWDED = 0.3  # of a step: samples closer than this would make a spline ring, so they are averaged
GAP_STEPS, GAP_S = 3.5, 0.012  # a gap is longer than both
LONGEST_PAUSE_STEPS = 200  # a longer one is cut short, since nothing in it is used
LONGEST_STEP_S = 0.25  # milliseconds that are taken for seconds come to this at up to 4 kHz
BEYOND = 10.0  # times a torque limit, which a model may well state too low
GLITCH = 10.0  # times the 99th percentile of a joint's second differences
MAX_EQUATIONS = 40_000
MAX_ENTRIES = 2_000_000  # equations times joints squared, which bounds the memory


class DataSet(NamedTuple):
    name: str
    log: Log
    motion: str | None = None
    participant: str | None = None
    is_outside: bool = False  # another system logged it, so its columns may be wrong


def data_set_of_file(experiment: Experiment, model: Model, path: Path, **options: Any) -> DataSet:
    found = measurements(read_recording(path, **options), model.mechanism, experiment.reference.columns)
    if (step := float(np.median(np.diff(found.times)))) >= LONGEST_STEP_S:
        raise InputError(f"{path}: its rows are {step:.3g} s apart, which shows no dynamics; check the time's unit")
    for joint, motor in zip(model.mechanism.driven, model.mechanism.commanded, strict=True):
        most = max(-motor.lower, motor.upper)
        if motor.kind == "torque" and (usual := np.quantile(np.abs(found.efforts[:, joint]), 0.9)) > BEYOND * most:
            raise InputError(
                f"{path}: the effort of {motor.name} reaches {usual:.3g}, and its motor gives {most:.3g} {motor.unit}; "
                "check the effort's unit"
            )
    return DataSet(str(path), even_log(found), is_outside=True)


def data_sets_of_logbook(experiment: Experiment, model: Model, book: Logbook, first: int = 0) -> list[DataSet]:
    """Its valid trials."""
    known = book.facts.identity
    if (mode := known.get("mode", "torque")) != experiment.mode:
        raise InputError(f"{book.folder}: it was recorded in {mode} mode, and the experiment is in {experiment.mode}")
    if sorted(names := book.facts.names) != sorted(model.mechanism.names):
        raise InputError(f"{book.folder}: its joints are {', '.join(names)}, which are not the model's")
    labels = known["reference.file"], known.get("participant.id")
    return [
        DataSet(
            f"{book.folder}, trial {trial.index}",
            even_log(_of_trial(model, book, trial)),
            *labels,
            is_imported(trial.file),
        )
        for trial in book.trials(first)
        if trial.valid
    ]


def _of_trial(model: Model, book: Logbook, trial: Trial) -> Measurements:
    table = trial_table(book.folder, trial.index)
    if actuation_of(model).is_servoed:  # an imported trial's command is its table
        played = {name: table[f"{name}.feedforward"] for name in model.mechanism.driven_names}
        table = {f"{name}.command": values for name, values in played.items()} | table
    channels = [Channel(name, RAD_OR_M if name.endswith(".position") else UNKNOWN, v) for name, v in table.items()]
    return measurements(Recording(book.folder / trial.file, table["time_s"], channels), model.mechanism, {})


def even_log(found: Measurements) -> Log:
    steps = np.diff(found.times)
    step = max(float(np.median(steps)), float(steps[steps <= np.quantile(steps[steps > 0], 0.99)].mean()))
    times = np.append(0.0, np.cumsum(np.minimum(steps, LONGEST_PAUSE_STEPS * step)))
    firsts = np.flatnonzero(np.diff(times, prepend=-np.inf) >= CROWDED * step)
    if len(firsts) < MIN_EQUATIONS:
        firsts = np.unique(times, return_index=True)[1]
    counts = np.diff(firsts, append=len(times))[:, None]
    times, positions, efforts = (
        np.add.reduceat(values, firsts) / counts for values in (times[:, None], found.positions, found.efforts)
    )
    times = times[:, 0]
    sound = ~_glitches(times, positions)
    times, positions, efforts = times[sound], positions[sound], efforts[sound]
    grid = np.arange(times[0], times[-1] + 1e-6 * step, step)
    before = np.clip(np.searchsorted(times, grid, "right") - 1, 0, len(times) - 2)
    known = np.diff(times)[before] <= max(GAP_STEPS * step, GAP_S)
    even = np.where(known[:, None], CubicSpline(times, positions)(grid), resample(times, positions, grid))
    return Log(step, even, resample(times, efforts, grid), 1.0 * known, found.are_forces, found.measured)


def _glitches(times: Vector, positions: Matrix) -> Vector:
    """Samples that lie far off the line between their neighbours."""
    share = ((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))[:, None]
    off = np.abs(positions[1:-1] - positions[:-2] - share * (positions[2:] - positions[:-2]))
    usual = np.quantile(off, 0.99, axis=0) + 1e-4 * np.ptp(positions, axis=0).max()
    return np.pad((off > GLITCH * usual).any(axis=1), 1)


def gather_all(data_sets: Sequence[DataSet]) -> list[Evidence]:
    """Raises InputError for a trial that holds too little to fit to."""
    joints, rows = data_sets[0].log.positions.shape[1], sum(len(data_set.log.positions) for data_set in data_sets)
    most, evidence = min(MAX_EQUATIONS, MAX_ENTRIES / joints**2), []
    for data_set in data_sets:
        count = len(data_set.log.positions)
        part = (
            gather(data_set.log, max(most * count / rows, 10 * MIN_EQUATIONS), sticking=True)
            if count > MIN_EQUATIONS
            else None
        )
        if part is None or not part.usable.any():
            raise InputError(f"{data_set.name}: it is too short, or has too many gaps, to fit a model to")
        evidence.append(part)
    if not any(part.moves for part in evidence):
        raise InputError(f"{data_sets[0].name}: no joint moves by more than its noise, so there is nothing to fit")
    if not any(data_set.log.commands.any() for data_set in data_sets):
        raise InputError(f"{data_sets[0].name}: it has no effort but zero, so nothing tells how heavy the rig is")
    if sum(part.usable.sum() for part in evidence) < MIN_EQUATIONS:
        raise InputError(f"{data_sets[0].name}: it holds too little motion to fit a model to")
    return evidence


def finer(part: Evidence, factor: int) -> Evidence:
    """The same trial and smoothing on a finer clock."""
    log, rows = part.log, np.arange(len(part.log.positions))
    places = np.arange((len(rows) - 1) * factor + 1) / factor
    positions, commands = (CubicSpline(rows, values)(places) for values in (log.positions, log.commands))
    trust = np.floor(np.interp(places, rows, log.trust))
    log = log._replace(step=log.step / factor, positions=positions, commands=commands, trust=trust)
    return gather(log, part.usable.size + 1e3, part.width * factor, sticking=True)
