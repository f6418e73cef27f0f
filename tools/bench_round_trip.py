"""The round trip at 1 kHz, from sample sent to command received, beside a bare C echo and a plain Python loop.

    python tools/bench_round_trip.py [--rounds N]

rtctl runs real trials of the demo's 7-joint arm, with its simulator, safety checks and recorder. Each contender has
two processes on the same core at the same priority, the same libzmq and the same frame sizes over ipc://.
They take turns in each round, so that a change in the machine meets them all. Needs a C compiler.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import zmq

import rtctl
from rtctl.config.examples import example
from rtctl.service.child import Child
from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_drivers.realtime import choose_placement, claim
from rtctl_safety.compiled import Vector

TOOLS = Path(__file__).resolve().parent
JOINTS, PERIOD_NS, TICKS, WARM_UP = 7, 1_000_000, 2000, 100
C_ECHO, PLAIN, OURS, BUSY = "bare C libzmq echo", "pyzmq + msgpack + NumPy", "rtctl", "rtctl + a busy Python thread"


def build_c_echo(folder: Path) -> list[str]:
    """Linked to the libzmq that pyzmq has loaded."""
    library = next(Path(word) for word in Path("/proc/self/maps").read_text().split() if "/libzmq" in word)
    program = str(folder / "echo")
    source = str(TOOLS / "bench_round_trip.c")
    subprocess.run(["cc", "-O2", source, str(library), f"-Wl,-rpath,{library.parent}", "-o", program], check=True)
    return [program]


def time_yardstick(program: list[str], folder: Path) -> Vector:
    sizes = [len(Frame(layout(JOINTS, JOINTS)).message) for layout in (sample_layout, command_layout)]
    arguments = [f"ipc://{folder}/yardstick", *map(str, [*sizes, TICKS + WARM_UP, PERIOD_NS])]
    placement = choose_placement(lockstep=False)
    options: dict[str, Any] = {
        "preexec_fn": lambda: claim(placement),  # core and priority outlast exec
        "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    }
    with subprocess.Popen([*program, "loop", *arguments], **options) as loop:
        try:
            printed = subprocess.check_output([*program, "driver", *arguments], timeout=30, **options)
        finally:
            loop.kill()
    return np.array(printed.split(), float)[WARM_UP:]


def time_rtctl(logbook: Path, refused: set[str]) -> Iterator[tuple[str, Vector]]:
    """A round trip that missed its deadline has no figure, and counts as endless."""
    children = {}

    def start(name: str, module: str, *more: Any) -> Child:
        children[name] = Child(name, "bench_round_trip_busy" if name == "loop" else module, *more)
        return children[name]

    with (
        patch("rtctl.service.processes.Child", start),
        patch("rtctl.service.driver_process.Child", start),
        patch.dict(os.environ, PYTHONPATH=str(TOOLS)),
        rtctl.Session(
            example("arm7/swing.toml"), logbook, listener=lambda event: refused.update(event.get("refused", ()))
        ) as session,
    ):
        session.arm()
        trials = {OURS: session.run_trial()}
        os.kill(children["loop"].pid, signal.SIGUSR1)
        trials[BUSY] = session.run_trial()
    for name, trial in trials.items():
        yield name, np.nan_to_num(rtctl.trial_table(logbook, trial.index)["round_trip_s"][WARM_UP:], nan=np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=2)
    trips: dict[str, list[Vector]] = defaultdict(list)
    refused: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="rtctl-") as name:
        folder = Path(name)
        yardsticks = {C_ECHO: build_c_echo(folder), PLAIN: [sys.executable, str(TOOLS / "bench_round_trip_plain.py")]}
        for turn in range(parser.parse_args().rounds):
            for contender, program in yardsticks.items():
                trips[contender].append(time_yardstick(program, folder))
            for contender, times in time_rtctl(folder / f"logbook-{turn}", refused):
                trips[contender].append(times)
    core = choose_placement(lockstep=False).core
    print(f"libzmq {zmq.zmq_version()}, core {core}; refused: {', '.join(sorted(refused)) or 'nothing'}")
    print(f"{'':30}median µs  p99 µs  times C  median of each round")
    limit = np.median(np.concatenate(trips[C_ECHO]))
    for contender, rounds in trips.items():
        median, slow = np.percentile(np.concatenate(rounds), [50, 99], method="nearest")
        each = " ".join(f"{1e6 * np.median(times):.1f}" for times in rounds)
        print(f"{contender:30}{1e6 * median:9.1f}{1e6 * slow:8.1f}{median / limit:9.2f}  {each}")


if __name__ == "__main__":
    main()
