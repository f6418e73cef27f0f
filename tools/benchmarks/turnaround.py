"""From a trial to the next.

The arm of `configs/arm7/swing.toml` learns in real time. Each figure runs from a trial's last tick to the next one's
first, on the driver's clock. So it has the filing of the trial, the update, its rehearsal, the gate, the commit and the
new plan. The rig holds meanwhile, and the service has one core.
"""

from collections.abc import Iterator

import numpy as np

import rtctl
from tools.benchmarks.page import figure, percentile, table, targets
from tools.benchmarks.recorded import read_timing
from tools.benchmarks.run import Run, Samples


def measure(run: Run) -> Samples:
    rtctl.run(run.swing(), logbook := run.new_logbook(), run.pick(7, 2))
    timing = read_timing(logbook)
    ticks = np.flatnonzero(timing.in_trial)
    return {"pauses": np.diff(timing.time[ticks])[np.diff(ticks) > 1]}


def report(samples: Samples) -> Iterator[str]:
    pauses = samples["pauses"]
    yield table(("After trial", *map(str, range(len(pauses)))), [("Seconds", *pauses)])
    usual, worst = percentile(pauses, 50), pauses.max()
    yield targets(
        ("Median under 0.5 s", f"{figure(usual)} s", usual < 0.5),
        ("Under 0.5 s when the model is fitted too", f"{figure(worst)} s", worst < 0.5),
    )
