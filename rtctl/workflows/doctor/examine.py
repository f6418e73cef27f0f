"""The whole examination."""

from dataclasses import asdict
from typing import Any

from rtctl.workflows.doctor.advice import advise
from rtctl.workflows.doctor.timing import measure
from rtctl_drivers.realtime import choose_placement
from rtctl_safety.errors import InputError

RATES_HZ = (100.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0)
MAX_SECONDS = 3600.0


def examine(seconds: float, rate_hz: float | None = None) -> dict[str, Any]:
    """Run each usual rate, or only `rate_hz`, for `seconds`. This locks the caller's memory if it may."""
    if not 0.1 <= seconds <= MAX_SECONDS:
        raise InputError(f"--seconds should be from 0.1 to {MAX_SECONDS:g}, not {seconds:g}")
    if rate_hz is not None and not 10 <= rate_hz <= 20_000:
        raise InputError(f"--rate-hz should be from 10 to 20000, not {rate_hz:g}")
    placement = choose_placement(lockstep=False)
    results = [measure(rate, seconds, placement) for rate in ((rate_hz,) if rate_hz else RATES_HZ)]
    timings, refused = [timing for timing, _ in results], results[0][1]
    return {
        "holds_hz": max((timing.rate_hz for timing in timings if timing.holds), default=None),
        "seconds": seconds,
        "core": placement.core,
        "refused": refused,
        "rates": [asdict(timing) for timing in timings],
        "advice": list(advise(refused, max(timing.longest_gap_s for timing in timings), placement.core)),
    }
