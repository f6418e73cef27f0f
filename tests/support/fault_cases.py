"""The rigs of the fault campaign: the seven-joint arm, and random plants with real actuators' faults."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w

from rtctl.planning.plan.planner import Planned
from tests.support.judge import Judge
from tests.support.random_plants import random_rig
from tests.support.stepped_rig import plan

ARM7 = [Path(__file__).parents[2] / "configs/arm7" / name for name in ("swing.toml", "swing-slow-link.toml")]
TRACKING_ERROR = {"rad": 0.25, "m": 0.05}
FULL_TORQUE_S = 0.01  # for the strongest motor, from zero


class Case(NamedTuple):
    family: str
    planned: Planned
    judge: Judge


def arm7_case(experiment: Path) -> Case:
    return Case("arm7", plan(experiment), Judge.of(experiment))


def random_case(seed: int, folder: Path) -> Case:
    """With the limits that real hardware must state."""
    rig = random_rig(seed, folder / str(seed))
    settings, planned = tomllib.loads(rig.experiment.read_text()), plan(rig.experiment)
    settings["limits"]["tracking_error"] = TRACKING_ERROR[planned.mechanism.measured[0].unit]
    if rig.mode == "torque":
        settings["limits"]["torque_rate"] = float(np.max(planned.limits.commanded["upper"])) / FULL_TORQUE_S
    rig.experiment.write_text(tomli_w.dumps(settings))
    return Case(rig.family, plan(rig.experiment), Judge.of(rig.experiment))
