"""How much faster than real time replay and campaigns run, how memory grows, and how soon `status` answers.

python tools/bench_evidence.py

Speeds are the simulated rig's time over this process's CPU time, with reading, planning and writing included, and
imports and compilation left out.
"""

import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import rtctl
from rtctl.config.examples import example
from rtctl.logbook.book import Logbook

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.rigs import write_experiment

MANY = 10_000


def cpu_s(work: Callable[[], Any]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def campaign(experiment: Path, folder: Path, trials: int, keys: str = "") -> tuple[Path, float]:
    """One case's logbook, and the CPU time of the campaign."""
    folder.mkdir(parents=True)
    (folder / "campaign.toml").write_text(f'experiment = "{experiment}"\ntrials = {trials}\n{keys}')
    used = cpu_s(lambda: rtctl.run_campaign(folder / "campaign.toml", folder))
    (logbook,) = folder.glob("cases/*/logbook")
    return logbook, used


def real_s(logbook: Path) -> float:
    with Logbook.open(logbook) as book:
        return sum(entry.ticks for entry in book.files()) * float(book.facts.limits["rig"]["period"])


def replay(logbook: Path, ticks_only: bool = False) -> None:
    if not (found := rtctl.replay_logbook(logbook, ticks_only=ticks_only)).identical:
        sys.exit(f"{logbook}: {found.difference}")


def speeds(name: str, experiment: Path, trials: int, folder: Path, keys: str = "") -> Path:
    replay(campaign(experiment, folder / "warm", 1, keys)[0])
    logbook, used = campaign(experiment, folder / "timed", trials, keys)
    real, ticks, whole = real_s(logbook), cpu_s(lambda: replay(logbook, True)), cpu_s(lambda: replay(logbook))
    ratios = "".join(f"{real / seconds:10.0f}" for seconds in (ticks, whole, used))
    print(f"{name:24}{trials:7}{ratios}{1e3 * (whole - ticks) / trials:13.0f}{1e3 * used / trials:12.0f}", flush=True)
    return logbook


def peak_mib(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def memory(experiment: Path, folder: Path) -> None:
    for trials in (25, 100):
        book = folder / str(trials)
        running = peak_mib(lambda: rtctl.run(experiment, book, trials, in_process=True))  # noqa: B023
        replaying = peak_mib(lambda: replay(book))  # noqa: B023
        print(f"peak allocation with {trials} strides: run {running:.1f} MiB, replay {replaying:.1f} MiB", flush=True)


def status_of_many(logbook: Path) -> None:
    """The last trial and decision are entered over and over, each with a command of full size."""
    with Logbook.open(logbook, write=True) as book, book.transaction():
        trial, decision, table = book.trials()[-1], book.latest(), book.command(0)
        for index in range(book.next_trial(), MANY):
            book.add_trial(replace(trial, index=index))
            book.add_decision(replace(decision, trial=index, active=book.add_command(table, 0, "copy")))
    for options in (["--json"], []):
        began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "rtctl", "status", str(logbook), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall, used = time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(
            f"{' '.join(['status', *options])} on {MANY} trials, as a new process: {wall:.2f} s ({used:.2f} s of CPU)"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, arm, ankle = Path(scratch), example("arm7/swing.toml"), example("ankle/walk.toml")
        print(f"{'':31}{'times real time':^30}{'ms of CPU per trial':^25}")
        print(f"{'rig':24} trials     ticks    replay  campaign     learning    campaign")
        speeds("arm7, 1 kHz", arm, 12, folder / "arm")
        speeds("arm7, learning off", arm, 8, folder / "off", 'sweep.learning.law = ["off"]')
        speeds("ankle, 1 kHz", ankle, 60, folder / "ankle")
        small = speeds("one joint, 500 Hz", write_experiment(folder / "small"), 30, folder / "small")
        memory(ankle, folder)
        status_of_many(small)


if __name__ == "__main__":
    main()
