# /// script
# requires-python = ">=3.11"
# dependencies = ["loop-rate-limiters", "opensourceleg", "numpy"]
# ///
"""The times at which two libraries' loops wake, with nothing to do. Arguments: PROBLEM.npz OUT.npz"""

import itertools
import sys
import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
from loop_rate_limiters import RateLimiter
from opensourceleg.utilities import SoftRealtimeLoop


def wakings(loop: Iterable[object], ticks: int) -> list[float]:
    return [time.monotonic() for _ in itertools.islice(loop, ticks)]


def main(problem: str, out: str) -> None:
    given = np.load(problem)
    period, ticks, leg = float(given["period"]), int(given["ticks"]), f"opensourceleg {version('opensourceleg')}"
    limiter = RateLimiter(1 / period, warn=False)
    found: dict[str, Any] = {
        f"loop-rate-limiters {version('loop-rate-limiters')}": wakings(iter(limiter.sleep, 0), ticks)
    }
    for name, keeps_phase in ((leg, False), (f"{leg}, keeping its phase", True)):
        found[name] = wakings(SoftRealtimeLoop(period, report=False, maintain_original_phase=keeps_phase), ticks)
    np.savez(out, **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
