"""Times an update with its gate on the packaged arm, and checks the bounded step against PIQP. Exit 1 on a miss.

    python -m tools.bench_learning_time

It takes about half a minute, and needs a quiet machine.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import rtctl
from rtctl.config.examples import example
from rtctl.config.experiment import load_experiment
from rtctl.learn.correction import Correction
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.weights import Weights
from rtctl.planning.plan.planner import plan_experiment
from tests.support.dense_qp import DenseProblem
from tools.bench_learning import WEAK_JOINT_N_M, Figure, report
from tools.benchmarks.learning_rigs import variant

SWING = example("arm7/swing.toml")
TRIALS = 8
DENSE_BANDWIDTH_RAD_S = 40.0  # few enough knots for dense matrices


def update_times(experiment: Path, logbook: Path, seed: int, trials: int = TRIALS) -> tuple[list[float], int]:
    """Seconds from a filed trial to its committed decision, and the cycle's rows."""
    seconds = []
    with rtctl.Session(experiment, logbook, in_process=True, seed=seed) as session:
        session.arm()
        for _ in range(trials):
            session.run_trial()
            began = time.perf_counter()
            session.learn()
            seconds.append(time.perf_counter() - began)
        return seconds, len(session.planned.baseline)


def cost_excess(folder: Path) -> float:
    """Of the first step for a weak joint, where many bounds hold: our cost less PIQP's, as a share of it."""
    path = variant(SWING, folder, {"limits.torque.joint1": WEAK_JOINT_N_M})
    planned = plan_experiment(path, load_experiment(path))
    cycle, table, loop = planned.cycle, planned.baseline, ModelEstimate(planned, planned.model).closed_loop
    correction = Correction(loop, Weights(planned), cycle.step, DENSE_BANDWIDTH_RAD_S, DENSE_BANDWIDTH_RAD_S)
    linear = correction.linear_cost(0.005 * cycle.motion.accelerations)
    bounds = correction.knot_bounds(table, planned.gate.bounds(table))
    ours, dense = correction.solver.solve(linear, *bounds), DenseProblem(correction.solver.stages, linear)
    if not ours.iterations:
        raise RuntimeError("no bound holds, so this compares nothing")
    found, least = (dense.cost(np.hsplit(answer, 2)[0]) for answer in (ours.bounded, dense.bounded(*bounds)))
    return abs(found / least - 1)


def measure(folder: Path, seed: int) -> list[Figure]:
    update_times(SWING, folder / "compile", seed, 1)
    short, rows = update_times(SWING, folder / "short", seed)
    long, more_rows = update_times(variant(SWING, folder, {"reference.speed": 0.1}), folder / "long", seed)
    return [
        Figure("cost beside PIQP's, relative difference", cost_excess(folder), 1e-6),
        Figure("update and gate, median, s", float(np.median(short)), 0.5),
        Figure("the slowest, which also fits the model, s", max(short)),
        Figure("rows of the cycle, for a motion ten times as long", more_rows / rows),
        Figure("time, for a motion ten times as long", sum(long) / sum(short), 12),
        Figure("the same per row", sum(long) / sum(short) * rows / more_rows, 1.2),
    ]


if __name__ == "__main__":
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    sys.exit(0 if report(measure, [0]) else 1)
