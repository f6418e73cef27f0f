"""Judges what a simulated plant really did. It reads the limits from the files and uses none of rtctl's code."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]
RESTING_M_S = 0.02
SPEED_SPAN_S = 0.01
SLACK = 1 + 1e-9


class Halt(NamedTuple):
    """What the tool did from some moment on."""

    travel_m: float
    sag_m: float
    rest_s: float  # infinite if it was still moving at the end


@dataclass(frozen=True)
class Judge:
    """For rigs with a site named `tool`, a motor on every joint, and one torque rate for all."""

    plant: Any
    period: float
    torque_rate: float

    @staticmethod
    def of(experiment: Path) -> "Judge":
        settings = tomllib.loads(experiment.read_text())
        plant = mujoco.MjModel.from_xml_path(str(experiment.parent / settings["driver"]["plant"]))
        return Judge(plant, 1 / settings["rate_hz"], settings["limits"]["torque_rate"])

    def broken_limits(self, positions: Table, torques: Table) -> list[str]:
        """`torques` has a row for each message that the drive received. A NaN breaks every limit."""
        kept = {
            "torque": _within(torques, self.plant.actuator_ctrlrange),
            "torque rate": (np.abs(np.diff(torques, axis=0)) <= self.torque_rate * self.period * SLACK).all(),
            "position": _within(positions, self.plant.jnt_range),
        }
        return [f"the {name} limit was broken" for name, is_kept in kept.items() if not is_kept]

    def tool(self, positions: Table) -> Table:
        data, site = mujoco.MjData(self.plant), self.plant.site("tool").id
        path = np.empty((len(positions), 3))
        for row, position in enumerate(positions):
            data.qpos[:] = position
            mujoco.mj_kinematics(self.plant, data)
            path[row] = data.site_xpos[site]
        return path

    def halt(self, times: Table, positions: Table) -> Halt:
        """Travel is the farthest from the first row, and sag the farthest below it."""
        path, span = self.tool(positions), max(1, round(SPEED_SPAN_S / self.period))
        speeds = np.linalg.norm(path[span:] - path[:-span], axis=1) / (times[span:] - times[:-span])
        moving = np.flatnonzero(~(speeds < RESTING_M_S))
        rest = 0.0 if not len(moving) else times[moving[-1] + span] - times[0]
        return Halt(
            float(np.linalg.norm(path - path[0], axis=1).max()),
            float(path[0, 2] - path[:, 2].min()),
            float(rest if len(speeds) and speeds[-1] < RESTING_M_S else np.inf),
        )


def _within(values: Table, ranges: Table) -> bool:
    return bool(((ranges[:, 0] <= values) & (values <= ranges[:, 1])).all())
