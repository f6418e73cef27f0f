"""Joint forces are linear in each body's ten inertial parameters. This gives the coefficients.

The ten are the upper triangle of the body's pseudo-inertia, the integral of [r; 1][r; 1]' dm in its own frame.
"""

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl_safety.compiled import Matrix, Vector

TRIANGLE = np.triu_indices(4)


def pseudo_inertia(mass: Vector, centre: Matrix, spread: Matrix) -> Matrix:
    """`spread` is the integral of r r' dm about the centre of mass. Any leading axes are kept."""
    point = np.concatenate([centre, np.ones_like(centre[..., :1])], axis=-1)
    pseudo = mass[..., None, None] * point[..., :, None] * point[..., None, :]
    pseudo[..., :3, :3] += spread
    return pseudo


def spread_of(inertia: Matrix) -> Matrix:
    return 0.5 * np.trace(inertia, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - inertia


def inertia_of(spread: Matrix) -> Matrix:
    return np.trace(spread, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - spread


def inertial_regressor(model: Model, motion: Trajectory, carried: bool = False) -> Matrix:
    """Rows by joints by bodies by ten. If weights are `carried`, each lacks its body's share of `gravcomp`.

    A mass element at r accelerates by A [r; 1], and joint j moves it by S [r; 1] per unit, so the joint's
    force is the integral of their product: trace(A J S') for the pseudo-inertia J.
    """
    physics, data = model.smooth
    rows, bodies = len(motion.positions), physics.nbody
    twists, accelerations = np.empty((2, rows, bodies, 6))
    axes = np.empty((rows, physics.nv, 6))
    turns = np.empty((rows, bodies, 9))
    origins = np.empty((rows, bodies, 3))
    for row in range(rows):
        data.qpos[:], data.qvel[:], data.qacc[:] = (table[row] for table in motion)
        mujoco.mj_inverse(physics, data)
        mujoco.mj_rnePostConstraint(physics, data)
        twists[row], accelerations[row], axes[row], turns[row] = data.cvel, data.cacc, data.cdof, data.xmat
        origins[row] = data.xpos - data.subtree_com[physics.body_rootid]
    if carried:  # MuJoCo has gravity as an acceleration of the world
        accelerations -= physics.body_gravcomp[:, None] * accelerations[:, :1]
    poses = np.zeros((rows, bodies, 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = turns.reshape(rows, bodies, 3, 3), origins, 1
    spin = _as_matrices(twists)
    pull = (_as_matrices(accelerations) + spin @ spin) @ poses
    products = (_as_matrices(axes)[:, :, None] @ poses[:, None]).swapaxes(-1, -2) @ pull[:, None]
    both = products + products.swapaxes(-1, -2)
    return both[..., *TRIANGLE] * np.where(TRIANGLE[0] == TRIANGLE[1], 0.5, 1.0) * carries(physics)[..., None]


def _as_matrices(motions: Matrix) -> Matrix:
    """MuJoCo's (rotation, translation) as 4 by 4 matrices that act on [r; 1]."""
    matrices = np.zeros((*motions.shape[:-1], 4, 4))
    matrices[..., [2, 0, 1], [1, 2, 0]] = motions[..., :3]
    matrices[..., [1, 2, 0], [2, 0, 1]] = -motions[..., :3]
    matrices[..., :3, 3] = motions[..., 3:]
    return matrices


def carries(physics: mujoco.MjModel) -> Matrix:
    """Joints by bodies: whether the joint moves the body."""
    moves = physics.jnt_bodyid[:, None] == np.arange(physics.nbody)
    for body in range(1, physics.nbody):
        moves[:, body] |= moves[:, physics.body_parentid[body]]
    return moves
