"""Binds a logbook to its experiment. Limits may tighten, on record; any other change needs a new logbook."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtctl.config.experiment import Experiment, read_table
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision
from rtctl.motion.read import motion_files
from rtctl.motion.steps import hash_file
from rtctl.plan.cycle import Cycle
from rtctl.plan.planner import Planned
from rtctl_drivers.section import Section
from rtctl_safety.errors import InputError
from rtctl_safety.gate import Policy
from rtctl_safety.limits import Limits

# What does not change the meaning of a command: where things are, who is asked, and rehearsed mishaps.
_FREE = {"link", "homing", "limits", "driver.faults", "driver.start_position", "reference", "model.file"}
_FREE |= {
    "model.ignore_collisions",
    "learning.ask_before_update",
    "learning.max_step",
    "learning.max_drift",
    "participant.limits",
    "protocol",
    "stop.may_fall",
    "stop.park",
}

READING_RULES = 2  # how models and motions are read; a logbook that does not say has the first

Ceilings = dict[tuple[str, str, int], float]  # by key, joint and side, and signed so that smaller is tighter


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


def bound_settings(experiment: Section) -> dict[str, Any]:
    return dict(_flatten(experiment.model_dump(mode="json", exclude_defaults=True)))


def input_files(planned: Planned) -> list[Path]:
    experiment = planned.experiment
    motion = motion_files(experiment.reference.file, experiment.reference)
    models = [experiment.model.file, *_driver_files(planned).values()]
    return [planned.path, *motion, *(file for model in models for file in _model_files(model))]


def create_logbook(folder: Path, planned: Planned, **more_facts: Any) -> Logbook:
    facts = {
        "identity": identity(planned),
        "names": planned.names,
        "units": [channel.unit for channel in planned.model.mechanism.measured],
        "command_units": [channel.unit for channel in planned.model.mechanism.commanded],
        "driven": planned.model.driven,
        "cycle": planned.cycle.to_message(),
        "motion_steps": list(planned.source.steps),
        "reading_rules": READING_RULES,
    }
    return Logbook.create(folder, input_files(planned), facts | _bounds(planned) | more_facts, planned.baseline)


def as_begun(book: Logbook | None, experiment: Experiment) -> Experiment:
    """A logbook's commands are right only for the model and the motion as they were read when it was begun."""
    if book is None or book.fact("reading_rules") or not (steps := book.fact("motion_steps")):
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
    then, now = book.fact("identity"), identity(planned)
    if then["limits.workspace.site"] is None:
        then["limits.workspace.site"] = now["limits.workspace.site"]
    if then["reference.file"] != now["reference.file"] and (keys := _changed_reference_keys(book, planned)):
        now |= {"reference.file": then["reference.file"]} | dict.fromkeys(keys, "changed")
    require_same(book, planned.path, then, now)
    stored = replace(
        planned, cycle=Cycle.from_message(book.fact("cycle")), baseline=book.command(book.latest().baseline)
    )
    before = _ceilings(Limits(**book.fact("limits")), Policy(**book.fact("policy")), planned)
    return stored, list(tightened(book, planned.path, before, _ceilings(planned.limits, planned.policy, planned)))


def _changed_reference_keys(book: Logbook, planned: Planned) -> list[str]:
    """The keys that have made another motion of the same file. None if the file itself has changed."""
    records = book.fact("motion_steps"), planned.source.steps
    first, latest = ([step for step in steps if step["name"] == "read"][-1] for steps in records)
    if first["input_sha256"] != latest["input_sha256"] and first["output_sha256"] != latest["output_sha256"]:
        return []
    then, now = (read_table(path)["reference"] for path in (book.folder / book.fact("inputs")[0], planned.path))
    return [f"reference.{key}" for key in (then.keys() | now.keys()) - {"file"} if then.get(key) != now.get(key)]


def require_same(book: Logbook, path: Path, then: dict[str, Any], now: dict[str, Any]) -> None:
    if changed := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
        raise InputError(
            f"{path}: {', '.join(changed)} changed since {book.folder} was begun, and its commands are "
            "bound to the old experiment; use a new logbook (--warm-start carries a fitted model over)"
        )


def amend(book: Logbook, planned: Planned, tightenings: list[str]) -> None:
    record_amendment(book, _bounds(planned) | {"identity": identity(planned)}, tightenings)


def record_amendment(book: Logbook, facts: dict[str, Any], tightenings: list[str]) -> None:
    latest = book.latest()
    with book.transaction():
        earlier = [*(book.fact("earlier_bounds") or []), {name: book.fact(name) for name in ("limits", "policy")}]
        book.set_facts(**facts, earlier_bounds=earlier)
        book.add_decision(Decision("amended", None, latest.active, latest.baseline, tuple(tightenings)))


def _bounds(planned: Planned) -> dict[str, Any]:
    return {"limits": planned.limits._asdict(), "policy": planned.policy._asdict()}


def tightened(book: Logbook, path: Path, before: Ceilings, after: Ceilings) -> Iterator[str]:
    """In words. Raises InputError if a limit has been loosened."""
    for (key, name, side), value in after.items():
        old = before[key, name, side]
        if key == "limits.peak_time_s" and np.inf in (old, value):
            continue  # a motor that may hold its torque limit for ever has no peak time
        change = f"{key}{name and ' of ' + name} from {side * old:g} to {side * value:g}"
        if value > old:
            raise InputError(f"{path}: it loosens {change}; within {book.folder} a limit may only tighten")
        if value < old:
            yield change


def _ceilings(limits: Limits, policy: Policy, planned: Planned) -> Ceilings:
    joints, drives, measured, commanded = (
        planned.names,
        planned.model.mechanism.driven_names,
        limits.measured,
        limits.commanded,
    )
    scale = np.maximum(commanded["upper"], -commanded["lower"]) if planned.experiment.mode == "torque" else 1.0
    rows: list[tuple[str, Any, int, Any]] = [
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
        ("learning.max_step", drives, 1, (policy.max_step / scale).round(12)),
        ("learning.max_drift", drives, 1, (policy.max_drift / scale).round(12)),
        ("limits.watchdog_s", [""], 1, [limits.rig.watchdog]),
        ("limits.workspace", "xyz", -1, limits.rig.box_lower.tolist()),
        ("limits.workspace", "xyz", 1, limits.rig.box_upper.tolist()),
    ]
    return signed_ceilings(rows)


def signed_ceilings(rows: list[tuple[str, Any, int, Any]]) -> Ceilings:
    """Each row has a key, the joints' names, a side and the joints' values."""
    return {
        (key, name, side): side * float(value)
        for key, names, side, values in rows
        for name, value in zip(names, values, strict=True)
    }


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if prefix + name in _FREE:
            continue
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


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
