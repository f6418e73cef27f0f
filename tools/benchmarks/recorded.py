"""Real-time runs, and the timing that their logbooks recorded."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import rtctl
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl.service.rig.child import Child
from rtctl_safety.compiled import Vector
from rtctl_safety.modes import Mode

SETTLING_TICKS = 100


class Timing(NamedTuple):
    """For each tick of an armed rig."""

    time: Vector  # the simulator's, which moves in whole steps
    round_trip: Vector  # endless where the answer missed its deadline
    in_trial: Vector
    lost: int  # samples that the driver sent and the logbook lacks
    period: float
    refused: str

    @property
    def late_share(self) -> float:
        """Of the ticks that were due, those that were skipped or not answered in time."""
        due = round((self.time[-1] - self.time[0]) / self.period) + 1
        return 1 - np.count_nonzero(np.isfinite(self.round_trip)) / due


def read_timing(logbook: Path) -> Timing:
    with Logbook.open(logbook) as book:
        period, refused = float(book.facts.limits["rig"]["period"]), book.runs()[-1]["refused"]
        segments = (segment for entry in book.files() if (segment := read_segment(logbook, entry)))
        parts = [(part.ticks["sample"]["head"].copy(), part.ticks["trace"]["mode"].copy()) for part in segments]
    heads, modes = map(np.concatenate, zip(*parts, strict=True))
    _, order = np.unique(heads["sequence"], return_index=True)
    armed = np.flatnonzero(np.isin(modes[order], (Mode.HOMING, Mode.HOLDING, Mode.RUNNING)))
    order = order[armed[SETTLING_TICKS] : armed[-1]]
    heads, steps = heads[order], np.diff(heads["sequence"][order])
    # Each sample carries the round trip of the one before it.
    trips = np.where((steps == 1) & np.isfinite(heads["round_trip"][1:]), heads["round_trip"][1:], np.inf)
    in_trial = modes[order][:-1] == Mode.RUNNING
    return Timing(heads["time"][:-1], trips, in_trial, int((steps - 1).sum()), period, ", ".join(refused) or "nothing")


@contextmanager
def standing_in(child: str, module: str, **variables: str) -> Iterator[dict[str, Child]]:
    """Sessions start a module of this package as that child. Gives their children by name."""
    children: dict[str, Child] = {}
    start = Child.__init__

    def start_in_its_place(started: Child, name: str, usual: str, *more: Any) -> None:
        start(started, name, f"{__package__}.{module}" if name == child else usual, *more)
        children[name] = started

    root = str(Path(__file__).parents[2])
    with patch.object(Child, "__init__", start_in_its_place), patch.dict(os.environ, PYTHONPATH=root, **variables):
        yield children


def run_for(experiment: Path, logbook: Path, seconds: float) -> str:
    """Trials back to back, with learning between them. Returns what ended them early, if anything did."""
    try:
        with rtctl.Session(experiment, logbook) as session:
            session.arm()
            began = time.monotonic()
            while time.monotonic() - began < seconds:
                session.run_trial()
                session.learn()
    except rtctl.RunError as error:
        return str(error)
    return ""
