"""Highest rate.

The demo's arm runs trials and learns between them, with the simulator in the loop. A tick is late if it was skipped,
or if its answer took over 0.8 of a period. cyclictest then runs on the same core, at the same priority and rate, and
shows what share of ticks the machine's own stalls would cost a loop that did nothing.
"""

import json
import subprocess
from collections.abc import Iterator

import numpy as np

from rtctl_drivers.exchange import ANSWER_SHARE
from rtctl_drivers.realtime import PRIORITY, choose_placement
from rtctl_safety.compiled import Vector
from tools.benchmarks.page import spread, table, targets
from tools.benchmarks.recorded import read_timing, run_for
from tools.benchmarks.run import Run, Samples

RATES_HZ, HELD_S, MOST_LATE = (5000, 10_000), 60.0, 0.01
LONGEST_STALL_US = 100_000


def measure(run: Run) -> Samples:
    samples: Samples = {}
    for rate in RATES_HZ:
        ending = run_for(run.swing({"rate_hz": rate}), logbook := run.new_logbook(), run.pick(HELD_S, 1.0))
        timing = read_timing(logbook)
        found = {"ending": ending, "late": timing.late_share, "steps": np.diff(timing.time), "trips": timing.round_trip}
        found["stalls"] = _cyclictest(run, rate, run.pick(15, 1))
        samples |= {f"{rate} {name}": value for name, value in found.items()}
    return samples


def report(samples: Samples) -> Iterator[str]:
    rows, goals, endings = [], [], []
    for rate in RATES_HZ:
        ending, late, steps, trips, stalls = (
            samples[f"{rate} {name}"] for name in ("ending", "late", "steps", "trips", "stalls")
        )
        skipped = np.floor(stalls * rate + 1 - ANSWER_SHARE).sum()
        idle_late, stall = skipped / (skipped + len(stalls)), 1e3 * (steps.max() - 1 / rate)
        rows.append((rate, "rtctl", steps.sum(), 100 * late, stall, *spread(trips, 1e6, 50, 99)))
        rows.append((rate, "cyclictest", (skipped + len(stalls)) / rate, 100 * idle_late, 1e3 * stalls.max(), "", ""))
        held = steps.sum() >= HELD_S and not str(ending) and late < MOST_LATE
        goals.append((f"{rate // 1000} kHz for {HELD_S:g} s, under 1 % late", f"{late:.2%}", held))
        endings += [f"At {rate:,} Hz the run ended early: {ending}."] * bool(str(ending))
    yield table(("Rate, Hz", "Loop", "Seconds", "Late, %", "Longest stall, ms", "Round trip, µs", "p99"), rows)
    yield targets(*goals)
    yield from endings


def _cyclictest(run: Run, rate: int, seconds: int) -> Vector:
    """How late each waking was, in seconds."""
    out, core = run.folder / "cyclictest.json", choose_placement(lockstep=False).core
    options = {"priority": PRIORITY, "affinity": core, "interval": 10**6 // rate, "duration": seconds, "json": out}
    words = [f"--{name}={value}" for name, value in (options | {"histogram": LONGEST_STALL_US}).items()]
    subprocess.run(["cyclictest", "--quiet", "--mlockall", "--default-system", *words], check=True, capture_output=True)
    thread = json.loads(out.read_text())["thread"]["0"]
    counts = {int(micros): count for micros, count in thread["histogram"].items()}
    counts[thread["max"]] = counts.get(thread["max"], 0) + thread["cycles"] - sum(counts.values())  # beyond its range
    return 1e-6 * np.repeat(list(counts), list(counts.values()))
