"""Inverse kinematics: joints that carry sites along paths, within position and velocity limits.

Each sample minimises the square distance to the path, plus a faint pull toward a posture that settles what the
path leaves free. It starts from the sample before, so the joints stay on one branch.
"""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

POSTURE_PULL = 1e-3  # of the model's size, per radian: it costs the path some micrometres
FIRST_ITERATIONS, ITERATIONS = 300, 20
MAX_STEP = 0.3
RESTARTS = 20
NUDGE = 0.05  # off a singular pose, in radians
SETTLED = 1e-9
RANK = 1e-3  # of the best direction: a site can hardly move along a worse one


class Reach(NamedTuple):
    positions: Matrix  # samples by joints
    misses: Matrix  # samples by sites, in metres
    controllable: Vector  # how many of the required directions the joints can move along, by sample


class Follower:
    def __init__(self, model: Model, sites: list[str], posture: Vector) -> None:
        self._physics, self._data = model.smooth
        self._points, self._posture = [_find_point(self._physics, site) for site in sites], posture
        size = self._physics.stat.extent
        self._lever = np.array([size if joint.unit == "rad" else 1.0 for joint in model.mechanism.measured])
        self._radian = size / self._lever  # for a slide joint, the travel that moves a site as far

    def places(self, position: Vector) -> Matrix:
        self._data.qpos[:] = position
        mujoco.mj_kinematics(self._physics, self._data)
        data = self._data
        return np.array([data.xpos[body] + data.xmat[body].reshape(3, 3) @ offset for body, offset in self._points])

    def follow(
        self, time: Vector, paths: Matrix, lower: Vector, upper: Vector, speed: Vector, tolerance: float
    ) -> Reach:
        """`paths` is samples by sites by three."""
        reach = Reach(np.empty((len(time), len(lower))), np.empty(paths.shape[:2]), np.empty(len(time), int))
        position = self._first_pose(paths[0], lower, upper, tolerance)
        for row, path in enumerate(paths):
            if row:
                travel = speed * (time[row] - time[row - 1])
                bounds = np.maximum(lower, position - travel), np.minimum(upper, position + travel)
                position = self._next_pose(path, position, *bounds, tolerance)
            reach.positions[row], reach.misses[row] = position, self._misses(position, path)
            reach.controllable[row] = self._rank(position)
        return reach

    def _first_pose(self, goal: Matrix, lower: Vector, upper: Vector, tolerance: float) -> Vector:
        """A straight arm or a joint's end can trap the search, so it starts again ever further from the posture."""
        random, tries = np.random.default_rng(0), []
        for spread in np.linspace(0, np.pi, RESTARTS):
            start = np.clip(self._posture + spread * self._radian * random.uniform(-1, 1, len(lower)), lower, upper)
            tries.append(self._solve(goal, start, lower, upper, FIRST_ITERATIONS))
            if self._misses(tries[-1], goal).max() < tolerance:
                break
        return min(tries, key=lambda pose: self._misses(pose, goal).max())

    def _next_pose(self, goal: Matrix, before: Vector, lower: Vector, upper: Vector, tolerance: float) -> Vector:
        """No slope tells a straight arm to bend, so one that falls behind is also tried slightly bent."""
        pose = self._solve(goal, before, lower, upper, ITERATIONS)
        miss = self._misses(pose, goal).max()
        if miss > 0.01 * tolerance:
            bent = np.clip(pose + NUDGE * self._radian * np.cos(np.arange(len(pose))), lower, upper)
            if self._rank(bent) > self._rank(pose):
                bent = self._solve(goal, bent, lower, upper, FIRST_ITERATIONS)
                return bent if self._misses(bent, goal).max() < miss else pose
        return pose

    def _misses(self, position: Vector, goal: Matrix) -> Vector:
        return np.linalg.norm(self.places(position) - goal, axis=1)

    def _rank(self, position: Vector) -> int:
        return int(np.linalg.matrix_rank(self._jacobian(self.places(position)) / self._lever, rtol=RANK))

    def _solve(self, goal: Matrix, position: Vector, lower: Vector, upper: Vector, iterations: int) -> Vector:
        """Levenberg and Marquardt's method, damped by the error itself, with the limits inside each step."""
        pull, step = (POSTURE_PULL * self._lever) ** 2, np.zeros(len(position))
        factor, longest = np.empty((len(step), len(step) + 7)), MAX_STEP * self._radian
        for _ in range(iterations):
            places = self.places(position)
            error, jacobian = (places - goal).ravel(), self._jacobian(places)
            damping = np.linalg.norm(error) * self._lever**2 / self._physics.stat.extent
            curvature = jacobian.T @ jacobian + np.diag(pull + damping)
            slope = jacobian.T @ error + pull * (position - self._posture)
            bounds = np.maximum(lower - position, -longest), np.minimum(upper - position, longest) + 1e-15
            mujoco.mju_boxQP(step, factor, None, curvature / pull.max(), slope / pull.max(), *bounds)
            position = np.clip(position + step, lower, upper)
            if np.abs(step * self._lever).max() < SETTLED:
                break
        return position

    def _jacobian(self, places: Matrix) -> Matrix:
        """At the pose of the last call of `places`."""
        mujoco.mj_comPos(self._physics, self._data)
        rows = np.zeros((len(places), 3, self._physics.nv))
        for (body, _), place, block in zip(self._points, places, rows, strict=True):
            mujoco.mj_jac(self._physics, self._data, block, None, place, body)
        return rows.reshape(-1, self._physics.nv)


def _find_point(physics: Any, name: str) -> tuple[int, Vector]:
    """A body and a place on it. Many models have no sites, so a body's origin serves as one."""
    sites = {site.name: (int(site.bodyid[0]), site.pos) for site in map(physics.site, range(physics.nsite))}
    bodies = {physics.body(body).name: (body, np.zeros(3)) for body in range(1, physics.nbody)}
    if not name or name not in bodies | sites:
        known = [", ".join(filter(None, names)) or "none" for names in (sites, bodies)]
        raise InputError(f"the model has no site {name!r}; it has {known[0]}, and these bodies serve too: {known[1]}")
    return (bodies | sites)[name]
