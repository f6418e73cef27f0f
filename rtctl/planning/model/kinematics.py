"""Where a site is, and which joints move it."""

from typing import Any

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl_safety.compiled import Matrix, Records, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import LINK


def find_site(model: Model, name: str, key: str) -> int:
    names = [model.physics.site(index).name for index in range(model.physics.nsite)]
    if name not in names:
        raise InputError(f"{key}: the model has no site {name!r}; it has {', '.join(filter(None, names)) or 'none'}")
    return names.index(name)


def site_chain(model: Model, site: int) -> tuple[Vector, Records]:
    """The site's place at the model's zero pose, and the joints from it down to the base."""
    physics, data = _posed(model, model.physics.qpos0)
    links, body = [], physics.site_bodyid[site]
    while body:
        first = physics.body_jntadr[body]
        for joint in reversed(range(first, first + physics.body_jntnum[body])):
            slides = physics.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_SLIDE)
            links.append((joint, slides, physics.qpos0[joint], tuple(data.xaxis[joint]), tuple(data.xanchor[joint])))
        body = physics.body_parentid[body]
    return data.site_xpos[site].copy(), np.array(links, LINK)


def site_jacobian(model: Model, site: int, position: Vector, velocity: Vector) -> Matrix:
    """How the site's (position, velocity) changes with the joints' (positions, velocities)."""
    physics, data = _posed(model, position)
    jacobian = np.zeros((3, physics.nv))
    mujoco.mj_jacSite(physics, data, jacobian, None, site)
    data.qvel[:] = velocity
    mujoco.mj_comVel(physics, data)
    turning = np.zeros_like(jacobian)  # the derivative of J v by position equals dJ/dt
    mujoco.mj_jacDot(physics, data, turning, None, data.site_xpos[site], physics.site_bodyid[site])
    return np.block([[jacobian, np.zeros_like(jacobian)], [turning, jacobian]])


def _posed(model: Model, position: Vector) -> tuple[Any, Any]:
    physics, data = model.smooth
    data.qpos[:] = position
    mujoco.mj_kinematics(physics, data)
    mujoco.mj_comPos(physics, data)
    return physics, data
