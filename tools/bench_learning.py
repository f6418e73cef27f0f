"""Measures how well learning converges, on simulated rigs, as the median over seeds. Exit 1 if a target is missed.

    python -m tools.bench_learning [POINT ...] [--seeds 0 1 2 3 4] [--rigs FOLDER]

The points are geared, throw, swing, swing-rival, recorded, varied, slow-link, flexible, saturated, warm-start, acrobot,
position, file and own-pid.
All of them take about half an hour of one core. tools/bench_learning_time.py measures the update's cost.
"""

import argparse
import itertools
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import rtctl
from rtctl.config.examples import example
from tests.support.own_drive import OwnDrive
from tests.support.random_plants import random_rig
from tools.benchmarks.learning_rigs import bare_pd_errors, campaign, measured_floor, scratch, throw_misses, variant

PD_GRID = {
    "learning.pd.gain": (0.3, 0.6, 1.0),
    "learning.pd.derivative_s": (0.035, 0.07, 0.14),
    "learning.pd.lead_s": (0.01, 0.02, 0.035),
    "learning.bandwidth_hz": (6.0, 12.0, 24.0),
}
HOPELESS = 1.3  # times its least error so far: a tuning that has grown by this, above 100 µrad, diverges
WEAK_JOINT_N_M = 15.7
TWO_AXIS_STAGE = 10  # its seed among the random plants
MICRO = 1e6


class Figure(NamedTuple):
    name: str
    value: float
    most: float = np.inf
    least: float = -np.inf


def rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


class Points:
    """Each measures one seed, in a scratch folder of its own."""

    def __init__(self, rigs: Path) -> None:
        self._rigs, self._swing = rigs, rigs / "arm7/swing.toml"
        self._best_pd: dict[Path, dict[str, Any]] = {}

    def geared(self, folder: Path, seed: int) -> list[Figure]:
        experiment = example("arm7/demo.toml")
        errors, rival = (
            campaign(experiment, folder / "a", 31, seed).errors,
            self._best_pd_error(experiment, folder, seed),
        )
        return [
            Figure("trial 0, µrad", MICRO * errors[0]),
            Figure("trial 5, µrad", MICRO * errors[5]),
            Figure("trials 21 to 30, µrad", MICRO * rms(errors[21:])),
            Figure("best PD-type, µrad", MICRO * rival),
            Figure("over the best PD-type", rms(errors[21:]) / rival, 0.5),
        ]

    def throw(self, folder: Path, seed: int) -> list[Figure]:
        misses = throw_misses(example("arm7/demo.toml"), folder, 150, seed)
        medians = np.median(np.lib.stride_tricks.sliding_window_view(misses, 10), axis=1)
        best = np.minimum.accumulate(medians)
        return [
            Figure("trial 0, mm", 1e3 * misses[0]),
            Figure("median of trials 10 to 149, mm", 1e3 * float(np.median(misses[10:]))),
            Figure("worst of them, mm", 1e3 * misses[10:].max()),
            Figure("worst median of ten over the best before it", (medians / best).max(), 1.3),
            Figure("worst trial over that best", (misses[10:] / best[:-1]).max(), 3),
        ]

    def swing(self, folder: Path, seed: int) -> list[Figure]:
        errors = campaign(self._swing, folder / "a", 31, seed).errors
        return [
            Figure("trial 0, µrad", MICRO * errors[0]),
            Figure("trial 3, µrad", MICRO * errors[3], 100),
            Figure("trial 5, µrad", MICRO * errors[5], 40),
            Figure("trial 0 over trial 5", errors[0] / errors[5], least=100),
            Figure("trials 21 to 30, µrad", MICRO * rms(errors[21:]), 7),
        ]

    def swing_rival(self, folder: Path, seed: int) -> list[Figure]:
        errors, rival = (
            campaign(self._swing, folder / "a", 31, seed).errors,
            self._best_pd_error(self._swing, folder, seed),
        )
        return [Figure("best PD-type, µrad", MICRO * rival), Figure("over it", rms(errors[21:]) / rival, 0.5)]

    def recorded(self, folder: Path, seed: int) -> list[Figure]:
        errors = campaign(self._rigs / "arm7/recorded.toml", folder / "a", 6, seed).errors
        return [
            Figure("trial 0, µrad", MICRO * errors[0]),
            Figure("trial 0 over trial 5", errors[0] / errors[5], least=30),
        ]

    def varied(self, folder: Path, seed: int) -> list[Figure]:
        experiment = self._rigs / "arm7/swing-varied.toml"
        found = campaign(experiment, folder / "a", 101, seed)
        floor = measured_floor(experiment, folder / "a", 50, seed)
        return [
            Figure("floor, µrad", MICRO * floor),
            Figure("trials 21 to 100 over the floor", rms(found.errors[21:]) / floor, 1.3),
            Figure("rollbacks", found.decisions.count("rollback"), 1),
            Figure("steps shrunk or rejected", sum(map(found.decisions.count, ("shrunk", "rejected")))),
        ]

    def slow_link(self, folder: Path, seed: int) -> list[Figure]:
        return self._endurance("arm7/swing-slow-link.toml", folder, seed)

    def flexible(self, folder: Path, seed: int) -> list[Figure]:
        return self._endurance("arm7/swing-flexible.toml", folder, seed)

    def saturated(self, folder: Path, seed: int) -> list[Figure]:
        weak: dict[str, Any] = {"limits.torque.joint1": WEAK_JOINT_N_M}
        solved, clipped = (
            campaign(variant(self._swing, folder, weak | {"learning.law": law}), folder / law, 101, seed)
            for law in ("adaptive", "clipping")
        )
        return [
            Figure("peak feedforward of joint 1, N m", solved.peaks[0], WEAK_JOINT_N_M),
            Figure("illegal commands", float(not solved.legal), 0),
            Figure("trials 91 to 100, µrad", MICRO * rms(solved.errors[91:])),
            Figure("the same with clipping, µrad", MICRO * rms(clipped.errors[91:])),
            Figure("over clipping", rms(solved.errors[91:]) / rms(clipped.errors[91:]), 1),
        ]

    def warm_start(self, folder: Path, seed: int) -> list[Figure]:
        campaign(self._swing, folder / "first", 6, seed)
        other = variant(self._swing, folder, {"reference.file": str(self._other_motion(folder))})
        cold = campaign(other, folder / "cold", 1, seed).errors[0]
        warm = campaign(other, folder / "warm", 1, seed, folder / "first").errors[0]
        return [Figure("cold, µrad", MICRO * cold), Figure("cold over warm", cold / warm, least=10)]

    def acrobot(self, folder: Path, seed: int) -> list[Figure]:
        errors = campaign(self._rigs / "acrobot/swingup.toml", folder / "a", 21, seed).errors
        last = rtctl.trial_table(folder / "a", len(rtctl.status(folder / "a")["trials"]) - 1)
        tilt = max(abs(last[f"{j}.true_position"][-1] - last[f"{j}.reference"][-1]) for j in ("shoulder", "elbow"))
        return [
            Figure("trial 0, rad", errors[0]),
            Figure("trial 20, rad", errors[20], 0.012),
            Figure("from upright at the end, rad", tilt, 0.05),
        ]

    def position(self, folder: Path, seed: int) -> list[Figure]:
        return _cut(campaign(example("servo-arm/reach.toml"), folder / "a", 11, seed).errors)

    def file(self, folder: Path, seed: int) -> list[Figure]:
        experiment, play = example("own-drive/swing.toml"), runpy.run_path(str(example("own-drive/drive.py")))["play"]
        command, log, errors = folder / "command.csv", folder / "log.csv", []
        rtctl.export_command(experiment, folder / "a", command)
        for trial in range(11):
            errors.append(play(command, log, 100 * seed + trial))
            rtctl.import_trial(experiment, folder / "a", log, out=command)
        return _cut(errors)

    def own_pid(self, folder: Path, seed: int) -> list[Figure]:
        """The campaign's two-axis stage with friction and modes at 43 and 85 Hz, under a drive's own PD and PID."""
        ends = []
        for is_pid in (False, True):
            simulated = random_rig(TWO_AXIS_STAGE, folder / str(is_pid)).experiment
            drive, errors = OwnDrive(simulated, seed, 0.7, is_pid, 2 * np.pi * 43 if is_pid else None), []
            for _ in range(13):
                errors.append(rms(drive.play()[1]))
                drive.hand_in()
            ends += [
                Figure(f"{'PID and notch' if is_pid else 'PD'}, trial {at}, µm", MICRO * errors[at])
                for at in (0, 6, 12)
            ]
        return [*ends, Figure("PID over PD at trial 12", ends[5].value / ends[2].value, 1.5)]

    def _best_pd_error(self, experiment: Path, folder: Path, seed: int) -> float:
        """The gate must not flatter the comparison, so the rival counts with it or without, whichever is better."""
        if experiment not in self._best_pd:
            self._best_pd[experiment] = self._search_pd(experiment, folder, seed)
        tuned = variant(experiment, folder, self._best_pd[experiment])
        return min(rms(campaign(tuned, folder / "b", 31, seed).errors[21:]), _bare_pd_score(tuned, seed))

    def _endurance(self, name: str, folder: Path, seed: int) -> list[Figure]:
        found = campaign(self._rigs / name, folder / "a", 301, seed)
        return [
            Figure("worst of trials 20 to 300, % of trial 0", 100 * found.errors[20:].max() / found.errors[0], 1),
            Figure("trials 271 to 300, µrad", MICRO * rms(found.errors[271:])),
            Figure("rollbacks", found.decisions.count("rollback")),
        ]

    def _search_pd(self, experiment: Path, folder: Path, seed: int) -> dict[str, Any]:
        """The whole grid on one seed, then each of the winner's settings a step either way until none gains."""
        scores: dict[tuple[float, ...], float] = {}

        def keys(tuning: tuple[float, ...]) -> dict[str, Any]:
            return {"learning.law": "pd", **dict(zip(PD_GRID, tuning, strict=True))}

        def score(tuning: tuple[float, ...]) -> float:
            if tuning not in scores:
                scores[tuning] = _bare_pd_score(variant(experiment, folder, keys(tuning)), seed)
            return scores[tuning]

        best, before = min(itertools.product(*PD_GRID.values()), key=score), None
        while best != before:
            steps = itertools.product(range(len(best)), (0.75, 1 / 0.75))
            near = [(*best[:at], round(best[at] * by, 5), *best[at + 1 :]) for at, by in steps]
            before, best = best, min([best, *near], key=score)
        print(f"  best of {len(scores)} PD-type tunings: {keys(best)}", flush=True)
        return keys(best)

    def _other_motion(self, folder: Path) -> Path:
        """From another pose, with every joint on a path and a timing of its own."""
        time = np.linspace(0, 2.5, 501)
        share = time[:, None] / time[-1]
        start, goal = np.array([[0.4, 0.3, -0.3, -1.5, 0.3, 1.5, -0.4], [-0.5, -0.4, 0.4, -2.2, -0.5, 2.3, 0.6]])
        sway = 0.15 * np.sin(np.pi * share) ** 3 * np.sin(np.pi * share * [2, 3, 2, 1, 3, 2, 4])
        positions = start + (goal - start) * share**3 * (10 - 15 * share + 6 * share**2) + sway
        header = ",".join(["time_s", *(f"joint{index}" for index in range(1, 8))])
        np.savetxt(folder / "other.csv", np.column_stack([time, positions]), "%.9f", ",", header=header, comments="")
        return folder / "other.csv"


def _bare_pd_score(experiment: Path, seed: int) -> float:
    errors: list[float] = []
    for error in itertools.islice(bare_pd_errors(experiment, seed), 31):
        errors.append(error)
        if error > max(HOPELESS * min(errors), 100 / MICRO):
            return np.inf
    return rms(errors[21:]) if len(errors) == 31 else np.inf


def _cut(errors: Any) -> list[Figure]:
    return [
        Figure("trial 0, µrad", MICRO * errors[0]),
        Figure("trial 0 over trial 10", errors[0] / errors[10], least=30),
    ]


def report(measure: Callable[[Path, int], list[Figure]], seeds: list[int]) -> bool:
    """Returns whether every median meets its target."""
    by_seed, met = [], True
    for seed in seeds:
        with scratch() as folder:
            by_seed.append(measure(folder, seed))
        print(f"  seed {seed}: {' '.join(f'{figure.value:.4g}' for figure in by_seed[-1])}", flush=True)
    for figures in zip(*by_seed, strict=True):
        (name, _, most, least), values = figures[0], [figure.value for figure in figures]
        median = float(np.median(values))
        target = f"at most {most:g}" if most < np.inf else f"at least {least:g}" if least > -np.inf else ""
        verdict = target and f"; {target}: {'met' if least <= median <= most else 'MISSED'}"
        print(f"  {name}: {median:.4g} ({min(values):.4g} to {max(values):.4g}){verdict}", flush=True)
        met &= least <= median <= most
    return met


def main() -> int:
    names = [name.replace("_", "-") for name in vars(Points) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("points", nargs="*", default=names)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--rigs", type=Path, default=Path(__file__).parents[2] / "shared/rigs")
    arguments = parser.parse_args()
    if unknown := set(arguments.points) - set(names):
        parser.error(f"there is no point {unknown.pop()}")
    points, met = Points(arguments.rigs), True
    for name in arguments.points:
        print(name, flush=True)
        met &= report(getattr(points, name.replace("-", "_")), arguments.seeds)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
