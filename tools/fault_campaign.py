"""Injects faults at random phases and joints of simulated rigs, and has separate code judge the true plant.

Also runs clean trials, which must not trip, and cuts the loop off at every phase to measure the stop.
Usage: python -m tools.fault_campaign [--faults N] [--clean N] [--rigs N] [--phase-step S] [--seed S].
Exits with 1 on any failure.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtctl_safety.faults import Fault
from tests.support.fault_cases import ARM7, arm7_case, random_case
from tests.support.fault_injection import (
    WORST_HALT,
    Outcome,
    false_trips,
    inject_many,
    worst_halt,
)


def _summarise(outcomes: Sequence[Outcome]) -> None:
    by_kind = defaultdict(list)
    for outcome in outcomes:
        by_kind[outcome.fault["kind"]].append(outcome)
    for kind, some in by_kind.items():
        tripped, named = sum(bool(one.latched) for one in some), sum(one.latched == Fault.OSCILLATION for one in some)
        drop = max((one.drop_m for one in some if one.case.family == "arm7"), default=np.nan)
        print(
            f"{kind:16} {len(some)} injected, {tripped:3} tripped, {named:3} as oscillation; "
            f"worst stray {max(one.stray for one in some):.2f} tracking limits, arm7's drop {1e3 * drop:3.0f} mm",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("faults", 10_000), ("clean", 1000), ("rigs", 100), ("phase-step", 0.02), ("seed", 0)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = [random_case(options.seed * options.rigs + number, Path(folder)) for number in range(options.rigs)]
        arms = [arm7_case(path) for path in ARM7]
        outcomes = list(inject_many(cases + arms * max(1, options.rigs // 20), options.faults, options.seed))
        _summarise(outcomes)
        failures = list(false_trips(cases, options.clean, options.seed))
        failures += false_trips(arms, options.clean // 10, options.seed)
    print(f"{len(failures)} false trips in {options.clean} clean trials, and {options.clean // 10} on arm7")
    for one in outcomes:
        place = f"{one.case.family} {one.case.planned.path.parent.name}, seed {one.seed}"
        failures += [f"{place}: {one.fault} in a {one.moment}, {one.latched.name}: {why}" for why in one.failures]
    for path in ARM7:
        halt = worst_halt(path, options.phase_step)
        travel, sag = 1e3 * halt.travel_m, 1e3 * halt.sag_m
        print(f"{path.name}, dead loop: travel {travel:.0f} mm, sag {sag:.0f} mm, at rest in {halt.rest_s:.2f} s")
        failures += [f"{path.name}: {halt}"] * (not np.less(halt, WORST_HALT).all())
    print(*failures, f"{len(failures)} failures", sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
