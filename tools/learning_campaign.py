"""Learns on many random plants with real joints' faults, and judges what rtctl says of each. Exit 1 on a miss.

python -m tools.learning_campaign [--first 0] [--count 200] [--trials 21]
"""

import argparse
import sys

import numpy as np

import rtctl
from tests.support.learning_cases import BY_TRIAL, Case, run_case
from tools.benchmarks.learning_rigs import scratch

FLOOR_FACTOR = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--trials", type=int, default=21)
    arguments = parser.parse_args()
    cases: list[Case] = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            with scratch() as folder:
                cases.append(case := run_case(seed, folder, arguments.trials))
        except (rtctl.RunError, rtctl.InputError) as error:
            print(f"{seed:4} FAILED: {error}", flush=True)
            continue
        cuts = f"cut {case.errors[0] / case.errors[BY_TRIAL]:5.0f} and {case.errors[0] / case.errors[-1]:5.0f}"
        marks = "MISSED " * (not case.is_cut) + "WRONGLY " * case.is_wrongly_settled + str(case.status["learning"])
        print(f"{seed:4} {cuts}, floor {case.floor_ratio:5.2f} of the true, {marks}: {case.description}", flush=True)
    count, cuts_by_trial = arguments.count, [case.errors[0] / case.errors[BY_TRIAL] for case in cases]
    print(f"median cut by trial {BY_TRIAL}: {np.median(cuts_by_trial):.0f} times")
    rows = (
        ("ran to the end, and no worse than they began", sum(not case.ended_worse for case in cases), 1.0),
        ("not wrongly called settled", count - sum(case.is_wrongly_settled for case in cases), 1.0),
        (f"cut 30 times, or to twice the floor, by trial {BY_TRIAL}", sum(case.is_cut for case in cases), 0.98),
        ("floor within 1.5 times", sum(1 / FLOOR_FACTOR <= case.floor_ratio <= FLOOR_FACTOR for case in cases), 0.9),
    )
    for name, found, share in rows:
        print(f"{name}: {found} of {count}; {'met' if found >= share * count else 'MISSED'}")
    return 0 if all(found >= share * count for _, found, share in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
