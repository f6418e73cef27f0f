"""Runs a row, saves its samples with the conditions, and describes what was saved."""

import importlib
import inspect
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import rtctl
from tools.benchmarks import machine
from tools.benchmarks.run import Run

ALL = (
    "round_trip",
    "period",
    "rate",
    "tick",
    "gains",
    "update",
    "turnaround",
    "start",
    "load",
    "sizes",
    "history",
)
MOST_OTHER_WORK = 0.15  # of a core


def warm_up() -> None:
    """So that no row waits for the compiler, or shares a core with it."""
    with tempfile.TemporaryDirectory() as folder:
        rtctl.run(Run(Path(folder), True).swing(), Path(folder, "logbook"), 2, lockstep=True)


def measure(name: str, quick: bool, saved: Path) -> None:
    row, before = _row(name), machine.other_work()
    with tempfile.TemporaryDirectory(prefix="rtctl-") as folder, threadpool_limits(1):
        samples = row.measure(Run(Path(folder), quick))
    conditions = {"_quick": quick, "_other_work": max(before, machine.other_work()), "_machine": machine.describe()}
    saved.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(saved, **(samples | conditions))


def describe(name: str, saved: Path) -> tuple[str, str | None]:
    """The row's section of the page, and why its figures are not fit for it."""
    row, samples = _row(name), dict(np.load(saved))
    quick, other_work, where = (samples.pop(key) for key in ("_quick", "_other_work", "_machine"))
    title, method = inspect.cleandoc(row.__doc__).split("\n\n", 1)
    section = "\n\n".join([f"## {title.rstrip('.')}", method, *row.report(samples), f"*{where}*"])
    if quick:
        return section, "the run was a quick one"
    return section, f"other programs used {other_work:.0%} of a core" if other_work > MOST_OTHER_WORK else None


def _row(name: str) -> Any:
    return importlib.import_module(f"tools.benchmarks.{name}")
