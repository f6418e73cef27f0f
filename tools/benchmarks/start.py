"""Start.

From starting the process. For `rtctl run` on the demo's arm, first motion is when the brake opens: 0.2 s after arming,
once the motors have taken the load. The cold start has an empty Numba cache. Python's bytecode is there in all of
them, as pip or uv leaves it.
"""

import compileall
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import rtctl
import rtctl_drivers
import rtctl_native
import rtctl_safety
from rtctl.logbook.folder import EVENTS
from rtctl.realtime.control.plan import SETTLE_S
from tools.benchmarks.page import figure, percentile, spread, table, targets
from tools.benchmarks.run import RTCTL, Run, Samples, repeated

TARGETS_S = {"`rtctl --help`": 0.3, "First motion, warm": 3.0, "First motion, cold": 30.0}


def measure(run: Run) -> Samples:
    for package in (
        rtctl,
        rtctl_drivers,
        rtctl_safety,
        rtctl_native,
    ):  # an editable install has none until Python writes it
        compileall.compile_dir(package.__path__[0], quiet=1)
    helps = repeated(lambda: subprocess.run([*RTCTL, "--help"], check=True, capture_output=True), run.pick(15, 2))
    warm = [_first_motion(run, {}) for _ in range(run.pick(5, 1))]
    cold = [_first_motion(run, {"NUMBA_CACHE_DIR": str(run.folder / "cache")})]
    return dict(zip(TARGETS_S, (helps, warm, cold), strict=True))


def report(samples: Samples) -> Iterator[str]:
    yield table(
        ("Until", "Median, s", "Slowest", "Runs"),
        ((name, *spread(seconds, 1, 50, 100), len(seconds)) for name, seconds in samples.items()),
    )
    shares = {name: percentile(samples[name], 50) / limit for name, limit in TARGETS_S.items()}
    yield targets(
        *(
            (f"{name}: under {TARGETS_S[name]:g} s", f"{figure(share)} of it", share < 1)
            for name, share in shares.items()
        )
    )


def _first_motion(run: Run, variables: dict[str, str]) -> float:
    logbook = run.new_logbook()
    words = [*RTCTL, "run", str(run.swing()), "--logbook", str(logbook), "--trials", "1"]
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=os.environ | variables, **quiet) as process:  # type: ignore[call-overload]
        while not _is_arming(logbook / EVENTS):
            if process.poll() is not None:
                raise RuntimeError(process.stderr.read().decode())
            time.sleep(0.01)
        seconds = time.perf_counter() - began + SETTLE_S
        process.send_signal(signal.SIGINT)
        process.communicate()
    return seconds


def _is_arming(events: Path) -> bool:
    return events.exists() and '"arming"' in events.read_text()
