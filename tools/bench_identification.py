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
from rtctl.identify.design import design_trial, exciter_for
from rtctl.identify.excitation import on_cycle
from rtctl.identify.findings import Findings
from rtctl.identify.inquiry import Inquiry, StopRule
from rtctl.identify.stopping import reason_to_stop
from rtctl.identify.takes import takes_of_logbook
from rtctl.service.excitation import Excitation
from tools import bench_identification_rigs as rigs

ROUTINE_TRIALS = 5
EXCITED = 12  # combinations of parameters that act on a planar arm of two links
PRECISION = {"forearm.iyy": 1e-3, "delay_plus_lag_s": 2.5e-4}
MOST_TRIALS = 20


def play(experiment: Path, trials: int, seed: int) -> Path:
    """The baseline, with no learning."""
    with rtctl.Session(experiment, experiment.parent / "book", in_process=True, seed=seed) as session:
        session.arm()
        for _ in range(trials):
            session.run_trial()
    return experiment.parent / "book"


def coverage(folder: Path, seeds: range) -> bool:
    given, held, wrongly_determined = Counter[str](), Counter[str](), 0
    shares = []
    for seed in seeds:
        experiment, truth = rigs.random_arm(folder / str(seed), seed)
        found = rtctl.identify_model(experiment, logbook=play(experiment, ROUTINE_TRIALS, seed))
        for row in found["parameters"]:
            value = sum(factor * truth[name] for name, factor in row["terms"].items())
            given[row["parameter"]] += 1
            held[row["parameter"]] += row["low"] <= value <= row["high"]
            shares.append(abs(value - row["value"]) / (row["high"] - row["value"]))
        unexcited = {name for name in truth if name.endswith(("ixx", "izz", "ixy", "ixz", "iyz", ".my"))}
        wrongly_determined += len(unexcited - set(found["undetermined"]))
    for name, count in given.items():
        print(f"{name:24} covered in {held[name]} of {count}")
    print(f"all: {held.total()} of {given.total()}; unexcited parameters called determined: {wrongly_determined}")
    print(f"95 % of the errors lie within {np.quantile(shares, 0.95):.2f} of the half-width")
    enough = given.total() >= 0.9 * EXCITED * len(seeds)  # or giving no interval at all would pass
    return enough and all(held[name] >= 0.9 * count for name, count in given.items()) and not wrongly_determined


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


def trials_needed(experiment: Path, seed: int, designed: bool) -> int:
    """After one routine trial. A random excitation is a draw of the same family, at the same limits and gate."""
    inquiry, generator = (
        Inquiry(stop=StopRule(half_width=PRECISION, max_trials=MOST_TRIALS)),
        np.random.default_rng(seed),
    )
    with rtctl.Session(experiment, experiment.parent / f"book-{designed}", in_process=True, seed=seed) as session:
        session.arm()
        planned, book, count = session.planned, session.book, 0
        routine = on_cycle(planned, book, session.run_trial())
        takes = takes_of_logbook(planned.experiment, planned.model, book)
        while not reason_to_stop(findings := Findings(planned.model, takes, inquiry), inquiry, count):
            table = design_trial(planned, routine, findings, inquiry, 100 * seed + count).table if designed else None
            while table is None:
                exciter = exciter_for(planned, routine, findings, inquiry.design.amplitude)
                table = exciter.judge(exciter.tones(exciter.draw(generator))).table
            trial = session.run_trial(Excitation(table, routine.command, "designed"))
            takes, count = takes + takes_of_logbook(planned.experiment, planned.model, book, trial.index), count + 1
    return count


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


def real(folder: Path, data: Path, acrobot_hz: tuple[int, ...] = (10, 20, 40)) -> bool:
    met, out = True, folder / "fitted.xml"
    whole = [rigs.acrobot_trial(data, n) for n in (1, 2)]
    passive = [(times, positions, torques * [0, 1]) for times, positions, torques in whole]
    for label, name, joints, logs, cutoffs, most in (
        ("acrobot", "acrobot/swingup.toml", list(rigs.JOINTS), whole, acrobot_hz, 0.75),
        ("acrobot, elbow torque only", "acrobot/swingup.toml", list(rigs.JOINTS), passive, acrobot_hz, 0.75),
        ("Panda", "arm7/swing.toml", [f"joint{n}" for n in range(1, 8)], rigs.panda_halves(data), (3,), 1.0),
    ):
        for training, testing in (logs, logs[::-1]):
            rtctl.identify_model(example(name), logs=rigs.write_log(folder / "log.csv", joints, training), out=out)
            given = example(name).with_name("model.xml")
            ratios = [
                rigs.torque_residual(out, testing, hz) / rigs.torque_residual(given, testing, hz) for hz in cutoffs
            ]
            print(label, "held out, over the given model:", *map("{:.2f} below {} Hz".format, ratios, cutoffs))
            met &= ratios[0] <= most
    return met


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
