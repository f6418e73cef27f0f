"""How much each error matters: by joint, by time window, and for a site at an instant."""

from typing import NamedTuple

import numpy as np

from rtctl.planning.model.kinematics import find_site, site_jacobian
from rtctl.planning.plan.planner import Planned
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError

LEAST_WEIGHT = 1e-4  # of the largest: a joint that nothing holds would wander to the trust region's edge


class Moment(NamedTuple):
    row: int
    jacobian: Matrix  # of what matters, by the joints' (positions, velocities)


class Weights:
    """The cost is the mean weighted square error over the motion, plus the square of each instant's error."""

    def __init__(self, planned: Planned) -> None:
        learning, cycle = planned.experiment.learning, planned.cycle
        self._step, self._motion = cycle.step, cycle.in_motion
        by_joint = per_joint(learning.joint_weight, planned.names, "learning.joint_weight", 1.0)
        self.by_row = np.tile(np.array(by_joint, float), (len(cycle.times), 1))
        for index, window in enumerate(learning.windows):
            key = f"learning.windows.{index}"
            first = _row(planned, window.start_s, f"{key}.start_s")
            last = _row(planned, min(window.end_s, cycle.motion_end - cycle.motion_start), key)
            self.by_row[first : last + 1] *= per_joint(window.weight, planned.names, f"{key}.weight", 1.0)
        self.by_row = np.maximum(self.by_row, LEAST_WEIGHT * (self.by_row.max() or 1.0))
        self.instants = []
        for index, instant in enumerate(learning.instants):
            scale = np.sqrt(np.repeat([instant.position_weight, instant.velocity_weight], 3))
            self.instants.append(
                moment(planned, instant.site, instant.time_s, np.diag(scale), f"learning.instants.{index}")
            )

    @property
    def motion_entries(self) -> int:
        return self.by_row[self._motion].size

    def features(self, errors: Matrix, whole_cycle: bool = False) -> Matrix:
        """A vector whose length is the root of the cost."""
        rows = slice(None) if whole_cycle else self._motion
        running = (errors[rows] * np.sqrt(self.by_row[rows] / self.motion_entries)).ravel()
        return np.concatenate(
            [running, *(point.jacobian @ state_at(errors, point.row, self._step) for point in self.instants)]
        )


def moment(planned: Planned, site: str, time_s: float, by_site: Matrix, key: str) -> Moment:
    """`by_site` is how what matters changes with the site's (position, velocity)."""
    row, motion = _row(planned, time_s, f"{key}.time_s"), planned.cycle.motion
    found = find_site(planned.model, site, f"{key}.site")
    return Moment(row, by_site @ site_jacobian(planned.model, found, motion.positions[row], motion.velocities[row]))


def state_at(positions: Matrix, row: int, step: float) -> Matrix:
    return np.concatenate([positions[row], (positions[row + 1] - positions[row - 1]) / (2 * step)])


def _row(planned: Planned, time_s: float, key: str) -> int:
    cycle = planned.cycle
    if time_s > cycle.motion_end - cycle.motion_start + 1e-9:
        raise InputError(
            f"{key} is {time_s:g} s, after the motion's end at {cycle.motion_end - cycle.motion_start:g} s"
        )
    return round((cycle.motion_start + time_s) / cycle.step)
