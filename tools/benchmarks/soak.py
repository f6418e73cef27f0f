"""Soak.

The demo's arm runs trials in real time for half an hour, and learns between them. Memory is the resident size of the
service and its children after each trial. A sample is lost if the driver numbered it and the logbook lacks it, which
also happens when the loop skips to the newest after a stall.
"""

from collections.abc import Iterator

import numpy as np
import psutil

import rtctl
from tools.benchmarks.page import table, targets
from tools.benchmarks.recorded import read_timing, run_for
from tools.benchmarks.run import Run, Samples

SOAK_S = 1800.0


def measure(run: Run) -> Samples:
    sizes: list[float] = []

    def weigh() -> None:
        service = psutil.Process()
        sizes.append(sum(process.memory_info().rss for process in (service, *service.children())) / 2**20)

    ending = run_for(run.swing(), logbook := run.new_logbook(), run.pick(SOAK_S, 15.0), weigh)
    timing, replayed = read_timing(logbook), rtctl.replay_logbook(logbook, ticks_only=True).identical
    counts = {"ticks": len(timing.time), "lost": timing.lost, "late": timing.late_share, "replayed": replayed}
    return counts | {"sizes": sizes, "ending": ending, "seconds": np.ptp(timing.time)}


def report(samples: Samples) -> Iterator[str]:
    thirds = [float(np.median(part)) for part in np.array_split(samples["sizes"], 3)]
    counts = samples["seconds"] / 60, len(samples["sizes"]), int(samples["ticks"]), 100 * samples["late"]
    yield table(("Minutes", "Trials", "Ticks", "Late, %", "MiB, first third", "Second", "Last"), [(*counts, *thirds)])
    growth, ending = thirds[2] / thirds[1] - 1, str(samples["ending"])
    yield targets(
        ("Runs for 30 minutes", ending or "no fault", not ending and samples["seconds"] >= SOAK_S),
        ("Memory grows under 2 % from the second third to the last", f"{growth:+.1%}", growth < 0.02),
        ("No sample is lost", int(samples["lost"]), samples["lost"] == 0),
        ("Every tick replays", "identical" if samples["replayed"] else "differs", bool(samples["replayed"])),
    )
