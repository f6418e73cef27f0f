"""Privileges and load.

The demo's arm at 1 kHz, with and without the right to real-time priority, run by `rtctl run` and then from the console
with two pages watching. The pages take every frame and draw nothing. Between trials the learner has the other core
busy. A tick is late if it was skipped, or answered after 0.8 ms.
"""

import ctypes
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import rtctl
from tools.benchmarks.console_page import Page
from tools.benchmarks.page import spread, table
from tools.benchmarks.recorded import read_timing
from tools.benchmarks.run import RTCTL, Run, Samples

PERIOD_S = 0.001
_PR_CAPBSET_DROP, _CAP_SYS_NICE = 24, 23


def measure(run: Run) -> Samples:
    samples: Samples = {}
    for privileged in (True, False):
        for name, operate in (("`run`", _from_terminal), ("Console", _from_console)):
            options = {"preexec_fn": None if privileged else _give_up_priority, "stdout": subprocess.PIPE}
            operate(run.swing(), logbook := run.new_logbook(), 2, options)
            timing = read_timing(logbook)
            priority = "refused" if "priority" in timing.refused else "real-time"
            steps, later = np.diff(timing.time), np.maximum.accumulate(timing.in_trial)[:-1]
            for when, which in (("in trials", timing.in_trial[:-1]), ("between trials", later & ~timing.in_trial[:-1])):
                samples[f"{priority}:{name}, {when}"] = steps[which], timing.round_trip[:-1][which]
    return samples


def report(samples: Samples) -> Iterator[str]:
    rows = []
    for key, (steps, trips) in samples.items():
        late = 1 - np.isfinite(trips).sum() / np.round(steps / PERIOD_S).sum()
        stall = steps.max() - PERIOD_S
        rows.append((*key.split(":"), *spread(trips, 1e6, 50, 99), 100 * late, round(1e3 * stall), len(steps)))
    header = "Round trip, µs", "p99", "Late, %", "Longest stall, ms", "Ticks"
    yield table(("Priority", "Load", *header), rows)


def _give_up_priority() -> None:
    """Root has it through a capability, and other users through a limit."""
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_SYS_NICE, 0, 0, 0)


def _from_terminal(experiment: Path, logbook: Path, trials: int, options: Any) -> None:
    """A run that its own timing ends is a result too."""
    subprocess.run([*RTCTL, "run", experiment, "--logbook", logbook, "--trials", str(trials)], check=False, **options)


def _from_console(experiment: Path, logbook: Path, trials: int, options: Any) -> None:
    with subprocess.Popen([*RTCTL, "console", experiment, "--logbook", logbook, "--no-browser"], **options) as process:
        try:
            url = process.stdout.readline().decode().strip()  # type: ignore[union-attr]
            with Page(url), Page(url), rtctl.Client(logbook) as rig:
                rig.do("take_control")
                rig.do("arm")
                rig.wait()
                rig.do("run", trials=trials)
                rig.wait()
        finally:
            process.terminate()
