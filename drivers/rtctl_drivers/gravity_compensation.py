"""A model's `actuatorgravcomp` says that its actuators' own controller holds up the weight."""

from typing import Any

import mujoco
import numpy as np

from rtctl_safety.errors import InputError

POSES = 5
NEGLIGIBLE = 1e-6  # of the largest torque that is compensated


def drop_actuator_compensation(spec: Any, model: Any) -> None:
    """In torque mode rtctl takes that controller's place, so its commands have to hold up the weight.

    Plain `gravcomp` stays: it is a force beside the motors', from a counterweight or from the device itself.
    """
    if not model.jnt_actgravcomp.any():
        return
    data, torques = mujoco.MjData(model), np.zeros(model.nv)
    for data.qpos[:] in np.random.default_rng(0).uniform(-1, 1, (POSES, model.nq)):
        mujoco.mj_forward(model, data)
        torques = np.maximum(torques, np.abs(data.qfrc_gravcomp))
    compensated, by_actuator = torques > NEGLIGIBLE * max(torques.max(), 1.0), model.jnt_actgravcomp.astype(bool)
    if not (compensated & by_actuator).any():
        return
    for joint in np.flatnonzero(compensated & ~by_actuator):
        raise InputError(
            f"some joints have actuatorgravcomp and {model.joint(joint).name} has not, so it is unclear what holds "
            "up the weight; set it on all joints if the motors do, or on none if the device adds gravity itself"
        )
    for body in spec.bodies:
        body.gravcomp = 0.0
