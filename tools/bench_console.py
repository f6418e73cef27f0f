"""Measures the console on the packaged arm, in real time, through the web socket that a page uses.

python tools/bench_console.py [--stops 20] [--viewer-s 30] [--memory-minutes 30]; a length of 0 skips that part.
The last part is also a soak: at its end the log is checked for lost ticks, and replayed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil

import rtctl
from rtctl.config.examples import example
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl_drivers.frames import Drive

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tools.benchmarks.console_page import Page, stalled_page
from tools.benchmarks.console_soak import audit, weigh

MAX_STOP_S, MIN_FRAMES_HZ, MAX_SLOWING = 0.05, 30, 1.1
ROUNDS = 3


@contextmanager
def console(book: Path) -> Iterator[tuple[str, psutil.Process]]:
    words = ["console", str(example("arm7/swing.toml")), "--logbook", str(book), "--no-browser", "--patience-s", "10"]
    with subprocess.Popen([sys.executable, "-m", "rtctl", *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip() if process.stdout else "", psutil.Process(process.pid)
        finally:
            process.terminate()


def time_stops(book: Path, count: int) -> bool:
    """From sending STOP to the first sample in which the driver reports that it brakes.

    The driver's clock is set against ours by the frame that came soonest, so each figure is an upper bound.
    """
    sent: list[tuple[str, float]] = []
    with console(book) as (url, _), Page(url) as page:
        for index in range(count):
            page.get_running()
            while_learning = index % 2
            page.until(lambda state, wait=while_learning: not wait or state["activity"] == "learning")  # type: ignore[misc]
            time.sleep(0.02 if while_learning else 0.8 + 0.07 * (index % 10))
            sent.append(("while learning" if while_learning else "in mid-swing", time.monotonic()))
            page.ask("stop")
            page.until(lambda state: state["mode"] in ("disabled", "faulted") and not state["activity"])
    with Logbook.open(book) as opened:
        heads = [part.ticks["sample"]["head"] for file in opened.files() if (part := read_segment(book, file))]
    times = np.sort(np.concatenate([head["time"][head["drive"] != Drive.DRIVING] for head in heads])) + page.offset
    delays = [(when, times[times >= moment][0] - moment) for when, moment in sent]
    for kind in dict(delays):
        some = 1e3 * np.array([delay for when, delay in delays if when == kind])
        print(f"STOP to braking, {kind}: median {np.median(some):.1f} ms, worst {some.max():.1f} ms of {len(some)}")
    return max(delay for _, delay in delays) < MAX_STOP_S


def time_viewers(book: Path, seconds: float) -> bool:
    """Trials with no page open, in turns with trials before three pages, of which one reads nothing."""
    trips: dict[bool, list[float]] = {False: [], True: []}
    rates = []
    with console(book) as (url, _), rtctl.Client(book) as rig:
        for watched in [False, True] * ROUNDS:
            with ExitStack() as stack:
                pages = [stack.enter_context(Page(url)) for _ in range(2 * watched)]
                if watched:
                    stack.enter_context(stalled_page(url))
                first, began = len(rtctl.status(book)["trials"]), time.monotonic()
                while time.monotonic() - began < seconds / ROUNDS:
                    _run_one(rig)
                rates += [page.frames / (time.monotonic() - began) for page in pages]
            trips[watched] += [
                trial["metrics"].get("round_trip_median_s") for trial in rtctl.status(book)["trials"][first:]
            ]
    alone, watched_trip = (1e6 * float(np.median([trip for trip in trips[side] if trip])) for side in (False, True))
    print(f"Frames with new data: at least {min(rates):.1f} a second for each live viewer")
    print(f"Median round trip: {alone:.1f} µs alone, {watched_trip:.1f} µs watched, ratio {watched_trip / alone:.3f}")
    return min(rates) >= MIN_FRAMES_HZ and watched_trip < MAX_SLOWING * alone


def _run_one(rig: rtctl.Client) -> None:
    """From any state, since a busy machine may trip the watchdog."""
    rig.do("take_control")
    for action in ("reset", "arm", "run"):
        if not rig.state()["refusals"][action]:
            rig.do(action)
            rig.wait()


def soak(book: Path, minutes: float) -> bool:
    """Trials back to back before three pages, of which one reads nothing."""
    with console(book) as (url, service), Page(url) as page, Page(url), stalled_page(url):
        is_flat = weigh(service, 60 * minutes, page.get_running)
    return audit(book) and is_flat


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stops", type=int, default=20)
    parser.add_argument("--viewer-s", type=float, default=30)
    parser.add_argument("--memory-minutes", type=float, default=30)
    lengths, passed = parser.parse_args(), True
    parts = (time_stops, lengths.stops), (time_viewers, lengths.viewer_s), (soak, lengths.memory_minutes)
    for measure, length in parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["RTCTL_RUNTIME"] = folder
            passed &= not length or measure(Path(folder, "book"), length)
    print("All within the targets" if passed else "A target was missed")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
