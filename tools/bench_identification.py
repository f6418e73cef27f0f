"""The statistical checks of identification, on simulated rigs, and its fit to real recordings. Exit 1 on a miss.

    python -m tools.bench_identification coverage|structure|precision [--seeds FIRST END]
    python -m tools.bench_identification speed
    python -m tools.bench_identification real --data FOLDER

A hundred seeds take from one to about ten minutes. Only `speed` needs a quiet machine.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import rtctl
from rtctl.config.examples import example
from tests.support import identification_rigs as rigs
from tests.support.identification_checks import MOST_TRIALS, coverage, play, real, trials_needed


def structure(folder: Path, seeds: range) -> bool:
    outcomes, trials = Counter[tuple[str, str, str]](), []
    for seed in seeds:
        for truth in ("locked", "free"):
            experiment = rigs.wrist(folder / f"{truth}{seed}", truth, np.random.default_rng(seed).uniform(12, 30))
            inquiry, book = experiment.with_name("locked-or-free.toml"), play(experiment, 3, seed)
            for stage, found in (
                ("routine", rtctl.identify_model(experiment, logbook=book, inquiry=inquiry)),
                ("designed", rtctl.investigate(experiment, inquiry, book, in_process=True, seed=seed)),
            ):
                outcomes[truth, stage, found["model"]["name"] if found["decided"] else "undecided"] += 1
            trials.append(found["rounds"][-1]["designed"])
    for (truth, stage, verdict), count in sorted(outcomes.items()):
        print(f"truly {truth}, {stage} trials: {verdict} in {count} of {len(seeds)}")
    print(f"designed trials: median {np.median(trials):g}, at most {max(trials)}")
    wanted = [
        (truth, *rest) for truth in ("locked", "free") for rest in (("routine", "undecided"), ("designed", truth))
    ]
    return all(outcomes[key] >= 0.95 * len(seeds) for key in wanted)


def precision(folder: Path, seeds: range) -> bool:
    experiments = {seed: rigs.wrist(folder / str(seed), "locked") for seed in seeds}
    counts = [[trials_needed(path, seed, designed) for seed, path in experiments.items()] for designed in (True, False)]
    for name, found in zip(("designed", "random"), counts, strict=True):
        print(f"{name}: mean {np.mean(found):.2f} trials (stopped at {MOST_TRIALS}), {found}")
    return bool(np.mean(counts[0]) <= 0.5 * np.mean(counts[1]))


def speed(folder: Path) -> bool:
    experiment, book = example("arm7/swing.toml"), folder / "book"
    rtctl.run(experiment, book, 10, in_process=True)
    for trial in range(10):
        rtctl.export(book, trial, folder / f"{trial}.csv")
    seconds = []
    for source in (["--logbook", book], ["--logs", *sorted(folder.glob("*.csv"))]):
        began, command = time.perf_counter(), [sys.executable, "-m", "rtctl", "identify", experiment, *source]
        subprocess.run([*map(str, command), "--out", str(folder / "fitted.xml")], check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
        print(f"7 joints, 10 trials, the whole command with {source[0]}: {seconds[-1]:.1f} s")
    return max(seconds) < 10


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("coverage", "structure", "precision", "speed", "real"))
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 100))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        by_seed = {"coverage": coverage, "structure": structure, "precision": precision}
        if given.check in by_seed:
            passed = by_seed[given.check](Path(scratch), range(*given.seeds))
        else:
            passed = speed(Path(scratch)) if given.check == "speed" else real(Path(scratch), given.data)
    sys.exit(0 if passed else 1)
