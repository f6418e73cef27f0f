"""Measures trials with people. Every rig and person here is simulated; only the walking forces are recorded.

    python -m tools.bench_people [paced] [ankle] [endurance] [stop] [--forces subject01_walk1_grf.mot]

Exits 1 if a figure misses its bound.
"""

import argparse
import itertools
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

import rtctl
from rtctl.service.tasks.cycles.planner import Gait
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import RunError
from tests.support.walker import MODEL_FREE, WALK, Walker, ankle_gait
from tools.benchmarks.paced_servo import ALIGNMENTS, paced_errors

SEEDS, TUNING_SEEDS, FURTHER = range(20), range(100, 102), 2000
PLANTS = {"softer": {"stiffness_scale": 0.8}, "stiffer": {"stiffness_scale": 1.2, "command_delay_s": 0.008}}


def report(what: str, value: float, lower: float = -np.inf, upper: float = np.inf) -> bool:
    bounds = "" if (lower, upper) == (-np.inf, np.inf) else f"  (from {lower:g} to {upper:g})"
    print(f"{what:68}{value:8.3g}{bounds}{'' if lower <= value <= upper else '  MISSED'}", flush=True)
    return lower <= value <= upper


def paced() -> list[bool]:
    passed = []
    for name in ALIGNMENTS:
        true, reported = np.array([paced_errors(name, seed) for seed in SEEDS[:5]]).transpose(1, 0, 2)
        late_true, late_reported = (np.sqrt(np.mean(errors[:, 10:] ** 2, axis=1)) for errors in (true, reported))
        gains, misreport = true[:, 0] / late_true, np.abs(late_reported / late_true - 1)
        print(f"{name}: true {1e3 * late_true.mean():.3g} mrad, reported {1e3 * late_reported.mean():.3g} mrad")
        if name == "pace":
            passed.append(report("  true error of trial 0 over trials 10 to 19, worst seed", gains.min(), lower=20))
            passed.append(report("  share by which the reported error is off, worst seed", misreport.max(), upper=0.3))
        else:
            passed.append(report("  true error of trial 0 over trials 10 to 19, best seed", gains.max(), upper=20))
    return passed


def settled(gait: Gait, seeds: range = SEEDS) -> Matrix:
    """Strides 21 to 30, by seed."""
    return np.array([Walker(gait, seed).errors(30)[20:] for seed in seeds])


def tuned_rival() -> Gait:
    """Proportional + damping + ILC: a grid over the gains, one over the law, and the gains again."""

    def rival(feedback: tuple[float, ...], law: tuple[float, ...]) -> Gait:
        gains = dict(zip(("proportional", "damping"), feedback, strict=True)) | {"angle_feedforward": 0.0}
        learning: dict[str, Any] = dict(zip(("lead_s", "bandwidth_hz", "gain"), law, strict=True))
        return ankle_gait(**MODEL_FREE | {"feedback": MODEL_FREE["feedback"] | gains, "learning": learning})

    def score(feedback: tuple[float, ...], law: tuple[float, ...]) -> float:
        try:
            return float(settled(rival(feedback, law), TUNING_SEEDS).mean())
        except RunError:
            return np.inf

    feedbacks = list(itertools.product((0.2, 0.3, 0.45, 0.6, 0.8), (0.0, 0.5, 1.0, 2.0, 3.0)))
    laws = itertools.product((0.015, 0.025, 0.04), (6.0, 12.0, 24.0), (0.5, 1.0))
    feedback = min(feedbacks, key=lambda one: score(one, (0.025, 12.0, 0.5)))
    law = min(laws, key=lambda one: score(feedback, one))
    feedback = min(feedbacks, key=lambda one: score(one, law))
    print(f"the rival's best (proportional, damping) is {feedback}, and (lead, bandwidth, gain) {law}")
    return rival(feedback, law)


def ankle() -> list[bool]:
    print("true RMS torque error of a stride, in percent of the peak")
    ours = settled(ankle_gait())
    passed = [
        report("strides 21 to 30, mean of 20 seeds", ours.mean()),
        report("  worst stride", ours.max(), upper=0.6),
    ]
    for name, plant in PLANTS.items():
        other = settled(ankle_gait(driver=plant))
        report(f"{name} spring, mean", other.mean())
        passed.append(report("  worst stride", other.max(), upper=0.8))
    rivals = ("learning off", lambda: ankle_gait(learning={"law": "off"}), 0.5), ("the rival", tuned_rival, 0.25)
    for name, gait, share in rivals:
        other = settled(gait())
        report(f"{name}, mean", other.mean())
        passed.append(report("  ours over it, worst seed", (ours.mean(1) / other.mean(1)).max(), upper=share))
    return passed


def endurance() -> list[bool]:
    runs = ((seed, Walker(ankle_gait(), seed).errors(30 + FURTHER)[30:]) for seed in SEEDS)
    return [
        report(f"seed {seed}: worst of the next {FURTHER} strides", max(errors), upper=1.3) for seed, errors in runs
    ]


def stop() -> list[bool]:
    gait, growth, peaks, excess, slack = ankle_gait(), [], [], [], []
    for seed, phase in enumerate(range(10, 1140, 20)):
        torque = np.abs(Walker(gait, seed).stop_at(phase * gait.step))
        growth.append(torque.max() - torque[0])
        slack.append(np.argmax(torque < 1) * gait.step)
        walker = Walker(gait, seed)
        walker.errors(1)
        walker.runner.run(phase, linger=True)
        torque = np.abs(walker.go_on_without_loop(60))
        peaks.append(torque.max())
        excess.append(torque.max() - gait.torque[phase : phase + 30].max())
    return [
        report("a stop every 20 ms of the stride: most that the torque grows, N m", max(growth), upper=0),
        report("  longest until it is under 1 N m, s", max(slack)),
        report("the loop dies instead: highest torque, N m", max(peaks), upper=gait.limits.measured["upper"][0]),
        report("  most beyond the profile, N m", max(excess)),
    ]


def _print_rejection(event: dict[str, Any]) -> None:
    if event["event"] == "trial" and not event["valid"]:
        print(f"stride {event['index']} is rejected: {event['reason']}", flush=True)


def live(forces: Path) -> list[bool]:
    """In real time, so it needs a quiet machine. The simulated ankle keeps its own rhythm meanwhile."""
    settings, channel = tomllib.loads(WALK.read_text(encoding="utf-8")), "ground_force_vy"
    settings["reference"]["file"] = str(WALK.parent / "torque.csv")
    settings["legs"][0] |= {"event": channel, "threshold": 50}
    played = {"file": str(forces.resolve()), "repeat": True}  # it begins before the rig is armed
    settings["sensors"] = [{"kind": "recording", "channels": [channel], "settings": played}]
    with tempfile.TemporaryDirectory() as folder:
        path, book = Path(folder, "walk.toml"), Path(folder, "book")
        path.write_text(tomli_w.dumps(settings), encoding="utf-8")
        trials = [trial for trial in rtctl.run(path, book, 7, listener=_print_rejection) if trial.valid]
        identical = rtctl.replay_logbook(book).identical
    durations = [trial.metrics["duration_s"] for trial in trials]
    return [
        report(f"{len(trials)} strides paced by the recorded force: shortest, s", min(durations), lower=1.2),
        report("  longest, s", max(durations), upper=1.26),
        report("  oldest reading, s", max(trial.metrics["signals"][channel]["oldest_s"] for trial in trials)),
        report("  replay is exact", identical, lower=1),
    ]


if __name__ == "__main__":
    parts = {"paced": paced, "ankle": ankle, "endurance": endurance, "stop": stop}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--forces", type=Path)
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    results = [one for name in chosen.parts or ([] if chosen.forces else parts) for one in parts[name]()]
    sys.exit(not all(results + (live(chosen.forces) if chosen.forces else [])))
