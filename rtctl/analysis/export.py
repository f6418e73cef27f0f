"""A trial as a table, one row per tick."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtctl.analysis.output import write_columns, writing
from rtctl.analysis.tables import write_arrays
from rtctl.control.plan import Stage, trial_span
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import is_imported, read_imported
from rtctl.logbook.segment import Segment, read_segment
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError


def trial_table(logbook: str | Path, trial: int) -> dict[str, NDArray[Any]]:
    """The columns of `rtctl export`, by name. Time is zero at the start of the motion."""
    with Logbook.open(Path(logbook)) as book:
        entry = book.file(book.trial(trial).file)
        if is_imported(entry.path):
            return read_imported(book.folder, entry)
        metrics = book.trial(trial).metrics
        segment = _stride(book, book.trial(trial)) if "sequences" in metrics else read_segment(book.folder, entry)
        names, driven = book.fact("names"), book.fact("driven")
    span = trial_span(segment.ticks) if segment else slice(0, 0)
    if segment and "sequences" in metrics:
        span = slice(0, len(segment.ticks))
    if segment is None or span.stop - span.start < 2:
        raise InputError(f"{logbook}: trial {trial} ended before any tick of it was saved")
    # A round trip is known only when it is over, so the next sample carries it, and the last tick has none.
    ticks, following = segment.ticks[span][:-1], segment.ticks[span][1:]["sample"]["head"]
    sample, command = ticks["sample"], ticks["command"]
    head, simulated = sample["head"], segment.opening["simulated"]
    motion_start = next(iter(segment.plans.values()))["head"]["motion_start"]
    round_trips = np.where(following["sequence"] == head["sequence"] + 1, following["round_trip"], np.nan)
    table = {
        "time_s": (head["time"] - head["time"][0] + ticks["trace"]["phase"][0] - motion_start).round(9) + 0.0,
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


def export(logbook: str | Path, trial: int, out: str | Path) -> None:
    """Write `trial_table` as CSV, with every digit, or as NPZ if `out` is named so."""
    table = trial_table(logbook, trial)
    with writing(Path(out), Path(logbook)) as path:
        (write_arrays if Path(out).suffix.lower() == ".npz" else write_columns)(path, table)
