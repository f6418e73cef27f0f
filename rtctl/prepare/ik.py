"""Inverse kinematics: joints that carry sites along paths, within position and velocity limits.

Each sample minimises the square distance to the path, plus a faint pull toward a posture that settles what the
path leaves free. It starts from the sample before, so the joints stay on one branch.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from rtctl.model.dynamics import Model
from rtctl_safety.compiled import Matrix, Vector

POSTURE_PULL = 1e-3  # of the model's size, per radian: it costs the path some micrometres
FIRST_ITERATIONS, ITERATIONS = 300, 20
MAX_STEP = 0.3
SETTLED = 1e-9
RANK = 1e-3  # of the best direction: a site can hardly move along a worse one


class Reach(NamedTuple):
    positions: Matrix  # samples by joints
    misses: Matrix  # samples by sites, in metres
    controllable: Vector  # how many of the required directions the joints can move along, by sample


class Follower:
    def __init__(self, model: Model, sites: list[int], posture: Vector) -> None:
        self._physics, self._data = model.smooth
        self._sites, self._posture = sites, posture
        size = self._physics.stat.extent
        self._lever = np.array([size if joint.unit == "rad" else 1.0 for joint in model.mechanism.measured])

    def places(self, position: Vector) -> Matrix:
        self._data.qpos[:] = position
        mujoco.mj_kinematics(self._physics, self._data)
        return self._data.site_xpos[self._sites].copy()

    def follow(self, time: Vector, paths: Matrix, lower: Vector, upper: Vector, speed: Vector) -> Reach:
        """`paths` is samples by sites by three."""
        reach = Reach(np.empty((len(time), len(lower))), np.empty(paths.shape[:2]), np.empty(len(time), int))
        position = np.clip(self._posture, lower, upper)
        for row, path in enumerate(paths):
            if row:
                travel = speed * (time[row] - time[row - 1])
                bounds = np.maximum(lower, position - travel), np.minimum(upper, position + travel)
                position = self._solve(path, position, *bounds, ITERATIONS)
            else:
                position = self._solve(path, position, lower, upper, FIRST_ITERATIONS)
            reach.positions[row], reach.misses[row] = position, np.linalg.norm(self.places(position) - path, axis=1)
            reach.controllable[row] = np.linalg.matrix_rank(self._jacobian() / self._lever, rtol=RANK)
        return reach

    def _solve(self, goal: Matrix, position: Vector, lower: Vector, upper: Vector, iterations: int) -> Vector:
        """Levenberg and Marquardt's method, damped by the error itself, with the limits inside each step."""
        pull, step = (POSTURE_PULL * self._lever) ** 2, np.zeros(len(position))
        factor, longest = np.empty((len(step), len(step) + 7)), MAX_STEP * self._physics.stat.extent / self._lever
        for _ in range(iterations):
            error = (self.places(position) - goal).ravel()
            jacobian = self._jacobian()
            damping = np.linalg.norm(error) * self._lever**2 / self._physics.stat.extent
            curvature = jacobian.T @ jacobian + np.diag(pull + damping)
            slope = jacobian.T @ error + pull * (position - self._posture)
            bounds = np.maximum(lower - position, -longest), np.minimum(upper - position, longest) + 1e-15
            mujoco.mju_boxQP(step, factor, None, curvature / pull.max(), slope / pull.max(), *bounds)
            position = np.clip(position + step, lower, upper)
            if np.abs(step * self._lever).max() < SETTLED:
                break
        return position

    def _jacobian(self) -> Matrix:
        """At the pose of the last call of `places`."""
        mujoco.mj_comPos(self._physics, self._data)
        rows = np.zeros((len(self._sites), 3, self._physics.nv))
        for site, block in zip(self._sites, rows, strict=True):
            mujoco.mj_jacSite(self._physics, self._data, block, None, site)
        return rows.reshape(-1, self._physics.nv)
