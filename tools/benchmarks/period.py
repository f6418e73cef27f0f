"""Period error.

How far the time between two ticks is from 1 ms. For rtctl a tick is the call of the driver's `read`, in real trials of
that arm with their learning. The peers' loops have nothing to do, and run on the same core at the same priority, in
turns. All are stamped from Python with the same clock.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rtctl_safety.compiled import Vector
from tools.benchmarks.page import percentile, spread, table, targets
from tools.benchmarks.recorded import SETTLING_TICKS, run_for, standing_in
from tools.benchmarks.run import Run, Samples, require_agreement

PERIOD_S, OURS = 0.001, "rtctl"


def measure(run: Run) -> Samples:
    periods: dict[str, list[Vector]] = defaultdict(list)
    for _ in range(run.pick(2, 1)):
        periods[OURS].append(np.diff(_readings(run)))
        ticks = run.pick(2500, 300) + SETTLING_TICKS
        for name, times in run.ask_peer("rate_limiters", real_time=True, period=PERIOD_S, ticks=ticks).items():
            periods[name].append(np.diff(times[SETTLING_TICKS:]))
            require_agreement(f"the periods of {name} and rtctl", abs(np.mean(periods[name]) / PERIOD_S - 1), 0.15)
    return {name: np.concatenate(rounds) for name, rounds in periods.items()}


def report(samples: Samples) -> Iterator[str]:
    errors = {name: np.abs(periods - PERIOD_S) for name, periods in samples.items()}
    yield table(
        ("Loop", "Median, µs", "p99", "p99.9", "Worst", "Mean rate, Hz", "Ticks"),
        (
            (name, *spread(error, 1e6, 50, 99, 99.9, 100), 1 / samples[name].mean(), len(error))
            for name, error in errors.items()
        ),
    )
    share = percentile(errors.pop(OURS), 99) / min(percentile(error, 99) for error in errors.values())
    yield targets(("p99 at most 0.25 of the best peer's", share, share <= 0.25))


def _readings(run: Run) -> Vector:
    np.save(path := run.folder / "stamps.npy", np.zeros(100_000))
    with standing_in("driver", "stamped_driver", STAMPS=str(path)):
        if ending := run_for(run.swing(), run.new_logbook(), 1.0):
            raise RuntimeError(ending)
    return np.trim_zeros(np.load(path))[SETTLING_TICKS:]
