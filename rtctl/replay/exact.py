"""Exact replay: every recorded input goes through `tick` again, and every output must match bit for bit."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.control.controller import Workbench, as_words
from rtctl.control.plan import Plan, new_plan
from rtctl.control.rerun import rerun
from rtctl.control.wiring import Wiring
from rtctl.logbook.book import Logbook
from rtctl.logbook.imported import is_imported
from rtctl.logbook.segment import Segment, read_segment
from rtctl_safety.errors import RunError
from rtctl_safety.limits import Limits


@dataclass(frozen=True)
class Replay:
    identical: bool
    ticks_compared: int
    difference: str | None = None  # the first thing that differs or is damaged


def replay_logbook(logbook: str | Path) -> Replay:
    """Comparing nothing is a failure."""
    compared = 0
    try:
        with Logbook.open(Path(logbook)) as book:
            for command in book.commands():
                book.command(command["id"])
            for entry in book.files():
                if segment := read_segment(book.folder, entry):
                    _require_recorded_command(book, entry.path, segment)
                    _compare(entry.path, segment)
                    compared += len(segment.ticks)
            imported = any(is_imported(entry.path) for entry in book.files())
    except RunError as error:
        return Replay(False, compared, str(error))
    why = "; its imported trials are intact, and another system ran them" if imported else ""
    return Replay(True, compared) if compared else Replay(False, 0, f"the logbook holds no ticks{why}")


def _require_recorded_command(book: Logbook, name: str, segment: Segment) -> None:
    if segment.opening["trial"] is None:
        return
    command = book.trial(segment.opening["trial"]).command
    for plan in segment.plans.values():
        if not np.array_equal(plan["inputs"]["feedforward"], book.command(command)):
            raise RunError(f"{name} did not play command {command}")


def _compare(name: str, segment: Segment) -> None:
    limits = Limits(**segment.opening["limits"])
    wiring = Wiring(**segment.opening["wiring"])
    bench = Workbench(limits, wiring)
    bench.snapshot[:] = segment.opening["memory"]
    ticks = segment.ticks.view(bench.layout)
    plans = {0: new_plan(len(limits.measured), len(limits.commanded), 2, 2, wiring.states)}
    plans |= {start: Plan(**plan) for start, plan in segment.plans.items()}
    for start, end in itertools.pairwise([*plans, len(ticks)]):
        recorded = ticks[start:end]
        again = rerun(bench, plans[start], recorded)
        differs = as_words(again) != as_words(recorded)
        if differs.any():
            row, word = np.argwhere(differs)[0]
            field, kind = list(_leaves(bench.layout))[word]
            then, now = (as_words(side)[row].view(kind)[word] for side in (recorded, again))
            raise RunError(f"{name}, tick {start + row}: {field} was {then} and is now {now}")


def _leaves(dtype: np.dtype[Any], name: str = "") -> Iterator[tuple[str, np.dtype[Any]]]:
    if dtype.subdtype:
        for index in range(dtype.shape[0]):
            yield from _leaves(dtype.base, f"{name}[{index}]")
    elif dtype.names:
        for field in dtype.names:
            yield from _leaves(dtype[field], f"{name}.{field}".lstrip("."))
    else:
        yield name, dtype
