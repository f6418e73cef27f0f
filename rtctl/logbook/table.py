"""A trial as a table, one row per tick."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import Columns, is_imported, read_imported
from rtctl.logbook.output import write_arrays, write_columns, writing
from rtctl.logbook.salvage import salvage
from rtctl.logbook.segment import Segment, read_alone, read_segment
from rtctl.logbook.tickfile import DamagedFile
from rtctl.realtime.control.plan import Stage, trial_span
from rtctl_drivers.messages import unpack
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError
from rtctl_safety.modes import Mode


def trial_table(logbook: str | Path, trial: int | None = None) -> Columns:
    """The columns of `rtctl export`, by name, of a logbook's trial or of one tick file."""
    table, damage = _read(Path(logbook), trial)
    if damage:
        raise DamagedFile(damage)
    return table


def export(logbook: str | Path, trial: int | None, out: str | Path) -> None:
    """Write `trial_table` as CSV, with every digit, or as NPZ if `out` is named so."""
    source, out = Path(logbook), Path(out)
    table, damage = _read(source, trial)
    if out.exists() and out.samefile(source):
        raise InputError(f"{out}: that is what is to be exported; choose another name")
    with writing(out, layout.holding(source) if source.is_file() else source) as path:
        (write_arrays if out.suffix.lower() == ".npz" else write_columns)(path, table)
    if damage:
        raise DamagedFile(f"{damage}; {out} has the {len(table['time_s'])} ticks before that")


def _read(source: Path, trial: int | None) -> tuple[Columns, str | None]:
    """Also what is wrong with the rest of a tick file."""
    if source.is_file():
        segment, damage = read_alone(source)
        if trial not in (None, segment.opening["trial"]):
            raise InputError(f"{source}: it is not the file of trial {trial}")
        span = slice(None) if segment.opening["trial"] is None else trial_span(segment.ticks)
        return _columns(source, segment, span, _names(source, segment)), damage
    with Logbook.open(source) as book:
        if trial is None:
            raise InputError(f"{source}: say which trial with --trial, or give a tick file")
        chosen = book.trial(trial)
        if is_imported(chosen.file):
            return read_imported(book.folder, book.file(chosen.file)), None
        is_stride = "sequences" in chosen.metrics
        found = _stride(book, chosen) if is_stride else read_segment(book.folder, book.file(chosen.file))
        span = slice(None) if is_stride or found is None else trial_span(found.ticks)
        return _columns(f"{source}: trial {trial}", found, span, book.facts.names), None


def _names(file: Path, segment: Segment) -> list[str]:
    """A file that does not name its joints has those of its logbook, or else numbers."""
    if "names" in segment.opening:
        return segment.opening["names"]
    facts = salvage(folder).rows["facts"] if (folder := layout.holding(file)) else []
    numbered = [f"joint{number + 1}" for number in range(len(segment.opening["limits"]["measured"]))]
    return next((unpack(row["value"]) for row in facts if row["name"] == "names"), numbered)


def _columns(place: str | Path, segment: Segment | None, span: slice, names: list[str]) -> Columns:
    """Time is zero at the start of the motion or, in a file with no trial, at its first tick."""
    if segment is None or len(segment.ticks[span]) < 2:
        raise InputError(f"{place} ended before any tick of it was saved")
    driven = segment.opening["limits"]["commanded"]["channel"].tolist()
    # A round trip is known only when it is over, so the next sample carries it, and the last tick has none.
    ticks, following = segment.ticks[span][:-1], segment.ticks[span][1:]["sample"]["head"]
    sample, command = ticks["sample"], ticks["command"]
    head, simulated = sample["head"], segment.opening["simulated"]
    first_s = 0.0
    if ticks["trace"]["mode"][0] == Mode.RUNNING:
        first_s = ticks["trace"]["phase"][0] - next(iter(segment.plans.values()))["head"]["motion_start"]
    round_trips = np.where(following["sequence"] == head["sequence"] + 1, following["round_trip"], np.nan)
    table = {
        "time_s": (head["time"] - head["time"][0] + first_s).round(9) + 0.0,
        "stage": np.array([stage.name.lower() for stage in Stage])[ticks["trace"]["stage"]],
        "round_trip_s": round_trips,
    }
    if simulated:
        table["true_phase_s"] = sample["truth"]["phase"]
    for index, name in enumerate(segment.opening["signals"]):
        table[f"{name}.signal"] = sample["signals"]["value"][:, index]
    for bit, name in enumerate(segment.opening["outputs"]):
        table[f"{name}.output"] = following["outputs"] >> bit & 1
    efforts = ticks["efforts"]["feedforward"], ticks["efforts"]["feedback"], command["values"]["value"]
    for joint, name in enumerate(names):
        table[f"{name}.reference"] = command["targets"]["value"][:, joint]
        table[f"{name}.position"] = sample["readings"]["value"][:, joint]
        for column, values in zip(("feedforward", "feedback", "command"), efforts, strict=True):
            table[f"{name}.{column}"] = values[:, driven.index(joint)] if joint in driven else np.zeros(len(ticks))
        if simulated:
            table[f"{name}.true_position"] = sample["truth"]["positions"]["value"][:, joint]
    return table


def stride_ticks(trial: Trial, read: Callable[[str], Segment | None]) -> Records:
    """From its event to the next, which is the last tick."""
    ticks = np.concatenate([segment.ticks for name in trial.metrics["files"] if (segment := read(name))])
    first, last = trial.metrics["sequences"]
    sequences = ticks["sample"]["head"]["sequence"]
    return ticks[(first <= sequences) & (sequences <= last)]


def _stride(book: Logbook, trial: Trial) -> Segment | None:
    read = functools.cache(lambda name: read_segment(book.folder, book.file(name)))
    last = read(trial.file)
    return last and replace(last, ticks=stride_ticks(trial, read))
