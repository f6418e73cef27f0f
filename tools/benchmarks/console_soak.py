"""What a long run at the console must show: memory that stays flat, and a log that has every tick."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

import rtctl
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl.service.recording.filing import unfiled

WINDOW_S, FEWEST_WINDOWS = 300, 3
MAX_GROWTH_MIB = 5.0


def weigh(service: psutil.Process, seconds: float, keep_busy: Callable[[], None]) -> bool:
    """Prints each process's median resident size in each window. The first window warms up."""
    processes = {"service": service} | {child.cmdline()[-1]: child for child in service.children()}
    windows, began, totals = max(FEWEST_WINDOWS, round(seconds / WINDOW_S)), time.monotonic(), []
    print("".join(f"{name:>15}" for name in ("MiB, to minute", *processes, "all")), flush=True)
    for end in np.linspace(0, seconds, windows + 1)[1:]:
        sizes: list[list[float]] = []
        while not sizes or time.monotonic() - began < end:
            keep_busy()
            time.sleep(1)
            sizes.append([process.memory_info().rss / 2**20 for process in processes.values()])
        medians = np.median(sizes, axis=0)
        totals.append(float(medians.sum()))
        print("".join(f"{value:15.1f}" for value in (end / 60, *medians, totals[-1])), flush=True)
    growth = max(totals[2:]) - totals[1]
    print(f"Growth after the second window: {growth:+.1f} MiB (at most {MAX_GROWTH_MIB:g})")
    return growth <= MAX_GROWTH_MIB


def audit(book: Path) -> bool:
    """Of a logbook with one run.

    A sample that a late loop skipped is no tick, so a gap in the numbers proves no loss. But each sample names the
    last one that the driver got an answer to, and that one must be in the log.
    """
    parts, flaws = [], []
    with Logbook.open(book) as opened:
        flaws += [f"{name} is not in the database" for name in unfiled(opened)]
        for file in opened.files():
            segment = read_segment(book, file)
            if not file.whole or file.ticks != (len(segment.ticks) if segment else 0):
                flaws.append(f"{file.path} is cut short")
            if segment:
                head = segment.ticks["sample"]["head"]
                parts.append(np.column_stack([head["sequence"], head["answered"]]))
    sequences, answered = np.concatenate(sorted(parts, key=lambda part: part[0, 0])).T
    lost, steps = np.setdiff1d(answered[answered > 0], sequences), np.diff(sequences)
    if (steps < 0).any():
        flaws.append("ticks are out of order, or two files overlap")
    trials = rtctl.status(book)["trials"]
    print(f"{len(trials)} trials, {sum(trial['valid'] for trial in trials)} of them valid")
    print(f"{len(sequences)} ticks in {len(parts)} files: {len(lost)} that the driver saw answered are missing")
    print(f"The loop skipped {int((steps[steps > 0] - 1).sum()) - len(lost)} samples", flush=True)
    replay = rtctl.replay_logbook(book)
    print(f"Replay of {replay.ticks_compared} ticks and {replay.decisions_compared} decisions: ", end="")
    print(replay.difference or "identical", *flaws, sep="\n")
    return not (flaws or len(lost)) and replay.identical and replay.ticks_compared == len(sequences)
