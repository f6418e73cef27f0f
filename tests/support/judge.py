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
    """For rigs with a motor on every sensed joint, in the same order, and one number for each limit.

    The tool is the site of that name, or else the body that the last motor moves.
    """

    plant: Any
    period: float
    is_torque: bool
    command_rate: float
    velocity: float
    tracking_error: float

    @staticmethod
    def of(experiment: Path) -> "Judge":
        settings = tomllib.loads(experiment.read_text())
        plant = mujoco.MjModel.from_xml_path(str(experiment.parent / settings["driver"]["plant"]))
        limits, is_torque = settings["limits"], settings.get("mode", "torque") == "torque"
        rate = limits["torque_rate" if is_torque else "velocity"]
        tracking_error = limits.get("tracking_error", 0.5)
        return Judge(plant, 1 / settings["rate_hz"], is_torque, rate, limits["velocity"], tracking_error)

    @property
    def joints(self) -> NDArray[np.int32]:
        return self.plant.actuator_trnid[:, 0]

    @property
    def strengths(self) -> Table:
        return (self.plant.actuator_ctrlrange if self.is_torque else self.plant.actuator_forcerange)[:, 1]

    def broken_limits(self, positions: Table, commands: Table) -> list[str]:
        """`commands` has a row for each message that the drive received. A NaN breaks every limit."""
        ranges, command = self.plant.jnt_range[self.joints], "torque" if self.is_torque else "target"
        kept = {
            command: _within(commands, self.plant.actuator_ctrlrange if self.is_torque else ranges),
            f"{command} rate": (np.abs(np.diff(commands, axis=0)) <= self.command_rate * self.period * SLACK).all(),
            "position": _within(positions, ranges),
        }
        return [f"the {name} limit was broken" for name, is_kept in kept.items() if not is_kept]

    def shakes(self, torques: Table) -> int:
        """How often the worst motor went from half its strength one way to half the other way."""
        sides = np.sign(torques) * (np.abs(torques) > 0.5 * self.strengths) * self.is_torque
        return max(int(np.count_nonzero(np.diff(side[side != 0]))) for side in sides.T)

    def tool(self, positions: Table) -> Table:
        data = mujoco.MjData(self.plant)
        point = data.site("tool").xpos if self.plant.nsite else data.xpos[self.plant.jnt_bodyid[self.joints[-1]]]
        places = self.plant.jnt_qposadr[self.joints]
        path = np.empty((len(positions), 3))
        for row, position in enumerate(positions):
            data.qpos[places] = position
            mujoco.mj_kinematics(self.plant, data)
            path[row] = point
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
