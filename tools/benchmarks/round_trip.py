"""Round trip.

From sample sent to command received, for 7 joints at 1 kHz. rtctl runs real trials of the demo's arm, with its
simulator, every safety check and the recorder. Each contender has two processes, the same libzmq and the same frame
sizes over `ipc://`, and all but one share a core at real-time priority. They take turns, so that a change in the
machine meets them all. rtctl gives up on an answer after 0.8 ms, and such a tick counts as endless.
"""

import os
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rtctl
from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_safety.compiled import Vector
from tools.benchmarks.page import percentile, spread, table, targets
from tools.benchmarks.recorded import SETTLING_TICKS, read_timing, standing_in
from tools.benchmarks.run import PEERS, Run, Samples, placed

JOINTS, PERIOD_NS, DEADLINE_S = 7, 1_000_000, 0.8e-3
C_ECHO, OURS, BUSY = "Bare C libzmq echo", "rtctl", "rtctl, with a busy Python thread in the loop's process"
PLAIN, UNTUNED = "pyzmq + msgpack + NumPy", "pyzmq + msgpack + NumPy, default scheduling"


def measure(run: Run) -> Samples:
    echo, plain = _build_echo(run.folder), [sys.executable, str(PEERS / "plain_loop.py")]
    trips: dict[str, list[Vector]] = defaultdict(list)
    for _ in range(run.pick(5, 1)):
        trips[C_ECHO].append(_time_yardstick(run, echo, real_time=True))
        logbook = run.new_logbook()
        for name, times in _time_rtctl(run, logbook):
            trips[name].append(times)
        trips[PLAIN].append(_time_yardstick(run, plain, real_time=True))
        trips[UNTUNED].append(_time_yardstick(run, plain, real_time=False))
    return {name: np.concatenate(rounds) for name, rounds in trips.items()} | {"refused": read_timing(logbook).refused}


def report(samples: Samples) -> Iterator[str]:
    def ratio(first: str, second: str, which: float = 50) -> float:
        return percentile(samples[first], which) / percentile(samples[second], which)

    yield table(
        ("Loop", "Median, µs", "p99", "p99.9", "Over 0.8 ms", "Ticks"),
        (
            (name, *spread(trips, 1e6, 50, 99, 99.9), int((trips > DEADLINE_S).sum()), len(trips))
            for name, trips in samples.items()
            if name != "refused"
        ),
    )
    usual, slow, untuned, plain = ratio(OURS, C_ECHO), ratio(OURS, C_ECHO, 99), ratio(UNTUNED, OURS), ratio(PLAIN, OURS)
    yield targets(
        ("Median at most 1.25 times C's", usual, usual <= 1.25),
        ("p99 at most 1.5 times C's", slow, slow <= 1.5),
        ("3 times faster than Python with default scheduling", untuned, untuned >= 3),
        ("Faster than Python at the same priority", plain, plain > 1),
    )
    yield f"The system refused {samples['refused']}."


def _build_echo(folder: Path) -> list[str]:
    """Linked to the libzmq that pyzmq has loaded."""
    library = next(Path(word) for word in Path("/proc/self/maps").read_text().split() if "/libzmq" in word)
    program = str(folder / "echo")
    subprocess.run(["cc", "-O2", PEERS / "echo.c", library, f"-Wl,-rpath,{library.parent}", "-o", program], check=True)
    return [program]


def _time_yardstick(run: Run, program: list[str], real_time: bool) -> Vector:
    sizes = [len(Frame(layout(JOINTS, JOINTS)).message) for layout in (sample_layout, command_layout)]
    ticks = run.pick(3880, 300) + SETTLING_TICKS  # as many as in a trial
    arguments = [f"ipc://{run.folder}/yardstick", *map(str, [*sizes, ticks, PERIOD_NS])]
    with subprocess.Popen([*program, "loop", *arguments], **placed(real_time)) as loop:
        try:
            printed = subprocess.check_output([*program, "driver", *arguments], timeout=30, **placed(real_time))
        finally:
            loop.kill()
    return np.array(printed.split(), float)[SETTLING_TICKS:]


def _time_rtctl(run: Run, logbook: Path) -> Iterator[tuple[str, Vector]]:
    with standing_in("loop", "busy_loop") as children, rtctl.Session(run.swing(), logbook) as session:
        session.arm()
        trials = {OURS: session.run_trial()}
        os.kill(children["loop"].pid, signal.SIGUSR1)
        trials[BUSY] = session.run_trial()
    for name, trial in trials.items():
        trips = rtctl.trial_table(logbook, trial.index)["round_trip_s"][SETTLING_TICKS:]
        yield name, np.nan_to_num(trips, nan=np.inf)
