"""The one TVLQR problem that rtctl, Crocoddyl and Drake all solve."""

from typing import NamedTuple

import numpy as np

from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import Planned, plan_experiment
from rtctl_safety.compiled import Matrix
from tools.benchmarks.run import Run, Samples

BANDWIDTH_RAD_S = 20.0


class Problem(NamedTuple):
    planned: Planned
    for_peers: Samples


def swing_problem(run: Run) -> Problem:
    """The demo's swing, with the diagonal weights that are nearest to its own, since the peers take constant ones."""
    usual = plan_experiment(path := run.swing(), load_experiment(path))
    effort = (np.linalg.inv(usual.model.driven_inertia(usual.start[None])[0]) ** 2).sum(axis=0)
    weights = {f"feedback.effort_weight.{name}": weight for name, weight in zip(usual.names, effort, strict=True)}
    path = run.swing(weights | {"feedback.position_weight": BANDWIDTH_RAD_S**4})
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "bandwidth_rad_s" not in line))
    planned = plan_experiment(path, load_experiment(path))
    motion = planned.cycle.motion.rows(planned.cycle.in_motion)
    for_peers = {
        "model": str(planned.experiment.model.file),
        "period": planned.cycle.step,
        "states": np.hstack([motion.positions, motion.velocities]),
        "commands": planned.model.smooth_forces(motion),
        "q": np.repeat([BANDWIDTH_RAD_S**4, 0.0], len(effort)),
        "r": effort,
    }
    return Problem(planned, for_peers)


def worst_difference(ours: Matrix, theirs: Matrix) -> float:
    """Between two sequences of gains, as a share of each one's size."""
    return float((np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))).max())
