"""Answers questions about a logbook, with or without a rig."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.api.notes import Notes
from rtctl.api.requests import Request
from rtctl.api.scene import leg_scene, model_scene
from rtctl.api.telemetry import curves
from rtctl.config.experiment import is_continuous, load_experiment, read_table
from rtctl.evidence.analysis.report.identification import as_text
from rtctl.evidence.replay.restored import copy_of
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.folder import DATABASE, EVENTS
from rtctl.logbook.segment import read_segment
from rtctl.realtime.control.plan import trial_span
from rtctl.realtime.gateway.address import printable
from rtctl.service.study.identity import as_begun
from rtctl_drivers.mechanism import load_mechanism
from rtctl_safety.compiled import Matrix, Records
from rtctl_safety.errors import InputError

POINTS = 1000
SHOWN_METRICS = ("alignment", "unaligned_rms_error", "leg", "block", "kind", "level", "duration_s")


class Archive:
    """Each answer opens the database for itself, and takes no lock on the logbook."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._notes = folder, Notes(folder)
        with Logbook.open(folder) as book:
            self._experiment = folder / book.facts.inputs[0]
        self._continuous = is_continuous(self._experiment)

    def revision(self) -> str:
        """It changes whenever the history does."""
        marks = []
        for name in (DATABASE, EVENTS):
            with contextlib.suppress(OSError):
                found = (self.folder / name).stat()
                marks.append(f"{found.st_mtime_ns}-{found.st_size}")
        return " ".join(marks)

    def answer(self, request: Request) -> Any:
        with Logbook.open(self.folder) as book:
            match request.do:
                case "about":
                    return self._about(book)
                case "scene":
                    return self._scene(book)
                case "history":
                    return self._history(book, request)
                case "plant":
                    return as_text(book.facts.identification)
                case "trial":
                    return _trial(book, book.trial(request.trial or 0))
                case "change":
                    table = book.command(request.command or 0)
                    return change(book, table, book.commands()[request.command or 0]["parent"] or 0)
                case _:
                    return self._notes.add(request.text, book.next_trial())

    def _about(self, book: Logbook) -> dict[str, Any]:
        limits, names, runs = book.facts.bounds.limits, book.facts.names, book.runs()
        driven, commanded = book.facts.driven, limits.commanded
        units = ["N m", "rad", "rad/s"] * len(driven) if self._continuous else book.facts.units
        command_units = book.facts.command_units
        return {
            "experiment": printable(self._experiment.stem),
            "logbook": printable(self.folder),
            "continuous": self._continuous,
            "simulated": runs[-1]["simulated"] if runs else None,
            "sensor_noise": read_table(self._experiment).get("model", {}).get("torque_noise"),
            "period_s": float(limits.rig["period"]),
            "watchdog_s": float(limits.rig["watchdog"]),
            "channels": [
                {"name": name, "unit": unit, "tracked": not self._continuous or index in driven}
                for index, (name, unit) in enumerate(zip(names, units, strict=True))
            ],
            "commands": [
                {"channel": channel, "unit": unit, "lower": float(limit["lower"]), "upper": float(limit["upper"])}
                for channel, unit, limit in zip(driven, command_units, commanded, strict=True)
            ],
        }

    def _scene(self, book: Logbook) -> dict[str, Any]:
        if self._continuous:
            return leg_scene(len(book.facts.driven))
        model = copy_of(book, read_table(self._experiment)["model"]["file"])
        experiment = as_begun(book, load_experiment(self._experiment))
        return model_scene(load_mechanism(model, experiment.mode, experiment.model).model)

    def _history(self, book: Logbook, request: Request) -> dict[str, Any]:
        """Nothing in it is ever rewritten, so a client asks only for what follows the entries that it knows."""
        known = request.known.get
        decisions = [vars(decision) for decision in book.decisions(skip=known("decisions", 0))]
        trials = [
            vars(trial) | {"metrics": {name: trial.metrics[name] for name in SHOWN_METRICS if name in trial.metrics}}
            for trial in book.trials(known("trials", 0))
        ]
        return {
            "decisions": decisions,
            "trials": trials,
            "commands": book.commands()[known("commands", 0) :],
            "notes": self._notes.all()[known("notes", 0) :],
        }


def change(book: Logbook, table: Matrix, parent: int) -> dict[str, Any]:
    """The step from `parent` as a share of the trust region. Each point is the largest of those it stands for."""
    limits, trust_region = book.facts.bounds
    shares = (table - book.command(parent)) / trust_region.max_step
    starts = np.arange(0, len(shares), -(-len(shares) // POINTS))
    highs, lows = np.maximum.reduceat(shares, starts), np.minimum.reduceat(shares, starts)
    times = starts * float(limits.rig["period"]) - book.facts.motion_start_s
    return {"time": times.tolist(), "shares": np.where(highs > -lows, highs, lows).T.tolist()}


def _trial(book: Logbook, trial: Trial) -> dict[str, Any]:
    ticks, start = _ticks(book, trial)
    if len(ticks) < 2:
        raise InputError(f"trial {trial.index} ended before any tick of it was saved")
    ticks = ticks[:: -(-len(ticks) // POINTS)]
    times = ticks["sample"]["head"]["time"]
    return curves(ticks) | {"time": (times - times[0] + start).tolist()}


def _ticks(book: Logbook, trial: Trial) -> tuple[Records, float]:
    """And the time of the first, from the start of the motion."""
    files = trial.metrics.get("files", [trial.file])
    parts = [segment.ticks for name in files if (segment := read_segment(book.folder, book.file(name)))]
    if not parts:
        return np.zeros(0), 0.0
    ticks = np.concatenate(parts)
    if span := trial.metrics.get("sequences"):
        sequences = ticks["sample"]["head"]["sequence"]
        return ticks[(sequences >= span[0]) & (sequences <= span[1])], 0.0
    ticks = ticks[trial_span(ticks)]
    return ticks, float(ticks["command"]["head"]["motion_time"][0]) if len(ticks) else 0.0
