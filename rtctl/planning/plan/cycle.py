"""The cycle that every trial plays: approach, motion, brake and return. Only its feedforward is learned."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.signal import lfilter

from rtctl.planning.model.dynamics import Trajectory
from rtctl.realtime.control.plan import Plan, Stage, new_plan
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.limits import Limits


@dataclass(frozen=True)
class Cycle:
    """Times are seconds from the first row."""

    step: float
    motion: Trajectory
    support: Matrix
    gains: Matrix
    gain_step: float
    motion_start: float = 0.0
    motion_end: float = -1.0  # a move that is not a trial has no motion
    return_start: float = np.inf

    @property
    def times(self) -> Vector:
        return np.arange(len(self.support)) * self.step

    @property
    def in_motion(self) -> slice:
        return slice(round(self.motion_start / self.step), int(self.motion_end / self.step + 1e-6) + 1)

    @property
    def gain_rows(self) -> Vector:
        """The nearest row of the gains, for each row."""
        return np.minimum(np.rint(self.times / self.gain_step).astype(int), len(self.gains) - 1)

    def stages(self, times: Vector) -> Vector:
        """By name, as in an export."""
        slack = 1e-6 * self.step
        names = np.array([stage.name.lower() for stage in (Stage.APPROACH, Stage.MOTION, Stage.BRAKE, Stage.RETURN)])
        return names[
            np.searchsorted([self.motion_start - slack, self.motion_end + slack, self.return_start - slack], times)
        ]

    def plan(self, feedforward: Matrix, limits: Limits, trial: int = -1, turns: Vector | float = 0.0) -> Plan:
        """`turns` shifts the reference by the whole turns that endless joints have made."""
        plan = new_plan(len(limits.measured), len(limits.commanded), len(feedforward), len(self.gains))
        head = plan.head
        head.trial, head.step, head.gain_step = trial, self.step, self.gain_step
        head.motion_start = self.motion_start
        head.motion_end = self.motion_end
        head.return_start = self.return_start
        plan.targets["value"] = self.motion.positions + turns
        plan.targets["rate"] = self._rate_as_estimated(limits)
        plan.inputs["feedforward"], plan.inputs["support"] = feedforward, self.support
        plan.gains[:] = self.gains
        return plan

    def _rate_as_estimated(self, limits: Limits) -> Matrix:
        """The reference goes through the loop's own velocity filter, whose lag then causes no error."""
        kept = limits.rig.rate_filter / (self.step + limits.rig.rate_filter)
        positions = self.motion.positions
        return lfilter([1 - kept], [1, -kept], np.diff(positions, axis=0, prepend=positions[:1]) / self.step, axis=0)

    def to_message(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_message(message: dict[str, Any]) -> "Cycle":
        return replace(Cycle(**message), motion=Trajectory(*message["motion"]))
