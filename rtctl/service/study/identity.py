"""What binds a logbook of separate trials to its experiment."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtctl.config.experiment import Experiment, read_table
from rtctl.logbook.book import Logbook
from rtctl.logbook.facts import Bounds, FirstFacts
from rtctl.motion.read import motion_files
from rtctl.motion.steps import hash_file
from rtctl.planning.plan.collisions import require_clear_cycle
from rtctl.planning.plan.planner import Planned
from rtctl.service.study.binding import Binding, LimitRows, bound_settings
from rtctl_safety.errors import InputError

READING_RULES = 2  # how models and motions are read; a logbook that does not say has the first


def identity(planned: Planned) -> dict[str, Any]:
    """Files count by content, so an experiment can be moved, and a motion file saved again."""
    experiment = planned.experiment
    settings = bound_settings(experiment)
    settings |= {key: _digest(_model_files(path)) for key, path in _driver_files(planned).items()}
    motion = planned.source.time.tobytes() + planned.source.positions.tobytes()
    return settings | {
        "model.file": _digest(_model_files(experiment.model.file)),
        "reference.file": hashlib.sha256(motion).hexdigest(),
        "reference.lowpass_hz": experiment.reference.lowpass_hz,
        "limits.workspace.site": experiment.limits.workspace and experiment.limits.workspace.site,
    }


def input_files(planned: Planned) -> list[Path]:
    experiment = planned.experiment
    motion = motion_files(experiment.reference.file, experiment.reference)
    models = [experiment.model.file, *_driver_files(planned).values()]
    return [planned.path, *motion, *(file for model in models for file in _model_files(model))]


def bind_trials(planned: Planned) -> Binding:
    facts: FirstFacts = {
        "names": planned.names,
        "units": [channel.unit for channel in planned.mechanism.measured],
        "command_units": [channel.unit for channel in planned.mechanism.commanded],
        "driven": planned.model.driven,
        "cycle": planned.cycle.to_message(),
        "motion_steps": list(planned.source.steps),
        "reading_rules": READING_RULES,
    }
    bounds, rows = Bounds(planned.limits, planned.trust_region), partial(_limit_rows, planned)
    return Binding(planned.path, identity(planned), bounds, rows, input_files(planned), facts, planned.baseline)


def as_begun(book: Logbook | None, experiment: Experiment) -> Experiment:
    """A logbook's commands are right only for the model and the motion as they were read when it was begun."""
    if book is None or book.facts.reading_rules or not (steps := book.facts.motion_steps):
        return experiment
    read, mapped = ([step for step in steps if step["name"] == name][-1] for name in ("read", "map"))
    reference, kept = experiment.reference, dict[str, Any](unwrap=False)
    if (
        isinstance(reference.unit, dict)
        and reference.file.is_file()
        and hash_file(reference.file) == read["input_sha256"]
    ):
        kept["unit"] = {joint: made["unit"] for joint, made in mapped["parameters"].items()} | reference.unit
    model = experiment.model.model_copy(update={"first_rules": True})
    return experiment.model_copy(update={"model": model, "reference": reference.model_copy(update=kept)})


def resume(book: Logbook, planned: Planned) -> tuple[Planned, list[str]]:
    """The experiment with the logbook's own cycle, gains and baseline, and the limits that it tightens."""
    binding, motion = bind_trials(planned), book.facts.identity.get("reference.file")
    if motion and motion != binding.identity["reference.file"] and (keys := _changed_reference_keys(book, planned)):
        binding.identity.update({"reference.file": motion} | dict.fromkeys(keys, "changed"))
    tightenings = binding.tightenings(book)
    if planned.experiment.model.first_rules:
        try:
            require_clear_cycle(planned.experiment.model, planned.mechanism, book.facts.cycle)
        except InputError as error:
            raise InputError(f"{planned.path}: {error}. A changed path needs a new logbook") from error
    return replace(planned, cycle=book.facts.cycle, baseline=book.command(book.latest().baseline)), tightenings


def _changed_reference_keys(book: Logbook, planned: Planned) -> list[str]:
    """The keys that have made another motion of the same file. None if the file itself has changed."""
    records = book.facts.motion_steps or [], planned.source.steps
    first, latest = ([step for step in steps if step["name"] == "read"][-1] for steps in records)
    if first["input_sha256"] != latest["input_sha256"] and first["output_sha256"] != latest["output_sha256"]:
        return []
    then, now = (read_table(path)["reference"] for path in (book.folder / book.facts.inputs[0], planned.path))
    return [f"reference.{key}" for key in (then.keys() | now.keys()) - {"file"} if then.get(key) != now.get(key)]


def _limit_rows(planned: Planned, bounds: Bounds) -> LimitRows:
    (limits, trust_region), joints, drives = bounds, planned.names, planned.driven_names
    measured, commanded = limits.measured, limits.commanded
    scale = planned.actuation.step_scale(limits)
    return [
        ("limits.position", joints, -1, measured["lower"]),
        ("limits.position", joints, 1, measured["upper"]),
        ("limits.velocity", joints, 1, measured["speed"]),
        ("limits.tracking_error", joints, 1, measured["tracking"]),
        ("limits.torque", drives, -1, commanded["lower"]),
        ("limits.torque", drives, 1, commanded["upper"]),
        ("limits.torque_rate", drives, -1, -commanded["fall"]),
        ("limits.torque_rate", drives, 1, commanded["rise"]),
        ("limits.continuous_torque", drives, 1, commanded["continuous"]),
        (
            "limits.peak_time_s",
            drives,
            1,
            (commanded["heat"] / np.abs(scale**2 - np.minimum(commanded["continuous"], 1e100) ** 2)).round(9),
        ),
        ("learning.max_step", drives, 1, (trust_region.max_step / scale).round(12)),
        ("learning.max_drift", drives, 1, (trust_region.max_drift / scale).round(12)),
        ("limits.watchdog_s", [""], 1, [limits.rig.watchdog]),
        ("limits.workspace", "xyz", -1, limits.rig.box_lower.tolist()),
        ("limits.workspace", "xyz", 1, limits.rig.box_upper.tolist()),
    ]


def _driver_files(planned: Planned) -> dict[str, Path]:
    """Whatever setting of the driver names a model file. Its bytes are hashed and copied, and not looked into."""
    settings = planned.experiment.driver or {}
    paths = {f"driver.{key}": planned.path.parent / value for key, value in settings.items() if isinstance(value, str)}
    return {key: path for key, path in paths.items() if path.suffix.lower() in (".xml", ".urdf") and path.is_file()}


def _model_files(path: Path) -> list[Path]:
    others = {Path(name) for name in mujoco.mju_getXMLDependencies(str(path))}
    return [path, *sorted(other for other in others if other.is_file() and not other.samefile(path))]


def _digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
