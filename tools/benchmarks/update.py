"""Constrained ILC update.

The bounded step for the demo's arm, on its swing and on one ten times as slow, after an error so large that the trust
region holds it back. All solve the same problem, whose unknowns are at knots some steps apart, from its matrices on
one thread. The peers get it in sparse form with the states as unknowns. Each answer is played through the same
dynamics and costed; a peer counts only if it solves in the time allowed and its cost is within 0.1 % of rtctl's.
"""

from collections.abc import Iterator

import numpy as np

from rtctl.config.experiment import load_experiment
from rtctl.learn.correction import Correction
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.riccati import Solver
from rtctl.learn.weights import Weights
from rtctl.planning.plan.planner import plan_experiment
from tools.benchmarks.page import percentile, spread, table, targets
from tools.benchmarks.run import Run, Samples, repeated, require_agreement
from tools.benchmarks.sparse_problem import SparseProblem

SWING_STEPS, BANDWIDTH_RAD_S, ERROR_RAD, SAME_COST = 2000, 80.0, 0.02, 1e-3


def measure(run: Run) -> Samples:
    lengths = run.pick((2000, 20_000), (2000,))
    return {f"{steps}:{name}": value for steps in lengths for name, value in _solve_with_all(run, steps).items()}


def report(samples: Samples) -> Iterator[str]:
    rows, goals = [], []
    for key in (key for key in samples if key.count(":") == 1):
        steps, name = key.split(":")
        excess = float(samples[f"{key}:excess"])
        verdict = "" if name == "rtctl" else f"{excess:+.0e}" if np.isfinite(excess) else "not solved in this time"
        rows.append((int(steps), name, *spread(samples[key], 1e3, 50, 100), len(samples[key]), verdict))
        if name == "rtctl":
            peers = [
                other for other in samples if other.count(":") == 1 and other.startswith(f"{steps}:") and other != key
            ]
            best = min(percentile(samples[peer], 50) for peer in peers if abs(samples[f"{peer}:excess"]) <= SAME_COST)
            speed, (knots, share) = best / percentile(samples[key], 50), samples[f"{key}:size"]
            words = (
                f"3 times faster than the best peer: {int(steps):,} steps, {knots:,.0f} knots, {share:.0%} at a bound"
            )
            goals.append((words, speed, speed >= 3))
    yield table(("Steps", "Solver", "Median, ms", "Slowest", "Runs", "Cost beside rtctl's"), rows)
    yield targets(*goals)


def _solve_with_all(run: Run, steps: int) -> Samples:
    planned = plan_experiment(path := run.swing({"reference.speed": SWING_STEPS / steps}), load_experiment(path))
    cycle, command, loop = planned.cycle, planned.baseline, ModelEstimate(planned, planned.model).closed_loop
    correction = Correction(loop, Weights(planned), cycle.step, BANDWIDTH_RAD_S, BANDWIDTH_RAD_S)
    errors = ERROR_RAD * np.sin(np.outer(cycle.times, 3.0 + np.arange(len(planned.names))))
    stages, linear = correction.solver.stages, correction.linear_cost(errors)
    lower, upper = correction.knot_bounds(command, planned.gate.bounds(command))
    ours, problem = Solver(stages).solve(linear, lower, upper), SparseProblem(stages, linear, lower, upper)
    if not (ours.iterations and ours.converged):
        raise RuntimeError("no bound holds, or rtctl's solver did not converge")
    least, repeats = problem.cost(np.hsplit(ours.bounded, 2)[1]), run.pick(9, 1)
    at_bound = np.minimum(ours.bounded - lower, upper - ours.bounded) < 1e-3 * (upper - lower)
    samples: Samples = {
        "rtctl": repeated(lambda: Solver(stages).solve(linear, lower, upper), repeats),
        "rtctl:excess": 0.0,
        "rtctl:size": (len(linear), np.hsplit(at_bound, 2)[0].mean()),
    }
    given = problem.for_peers(run.folder, abs(least) / len(linear))
    peers = run.ask_peer("sparse_qp", repeats=repeats, patience=run.pick(4.0 + steps / 4000, 2.0), **given)
    for name in (name for name in peers if ":" not in name):
        excess = (problem.cost(problem.changes(peers[f"{name}:answer"])) - least) / abs(least)
        samples |= {name: peers[name], f"{name}:excess": excess if peers[f"{name}:solved"] else np.inf}
    nearest = min(abs(value) for key, value in samples.items() if key.endswith(":excess") and key != "rtctl:excess")
    require_agreement("the costs of rtctl and the nearest peer", nearest, SAME_COST)
    return samples
