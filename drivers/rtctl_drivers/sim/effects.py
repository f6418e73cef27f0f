"""Turns the `[driver]` keys and presets into each joint's effects, and builds its drivetrain into a MuJoCo model."""

import math
from typing import Any

import mujoco
import numpy as np

from rtctl_drivers.mechanism import Mechanism, torque_range
from rtctl_drivers.section import per_joint
from rtctl_drivers.sim.drivetrain import DRIVETRAIN, Drivetrains
from rtctl_drivers.sim.presets import PRESETS, JointSize
from rtctl_drivers.sim.settings import JointEffects
from rtctl_safety.compiled import Matrix, Record, Vector
from rtctl_safety.errors import InputError

Effects = dict[str, Any]  # one joint's value for each key of `JointEffects`

SLIDE_RADIAN_M = 0.1  # the travel of a slide that stands for a hinge's radian
TOP_ACCELERATION = 200.0  # rad/s²: a torque limit above this, or none, says nothing about the motor's size
RIGID = 1e4  # times the stiffness that the joint's inertia has over one step
OUTPUT_SHARE = 0.01  # of the armature stays with the link, which may have no inertia of its own about the joint
ROTOR_SHARE = 0.1  # of the link's inertia, for a plant that states no armature
MAX_RIPPLE_SLOPE = 0.5  # at 1 the gear would run backwards

# The keys that make a joint other than ideal, with their ideal values. The rest only shape these.
_IDEAL: Effects = {
    **dict.fromkeys(("dry_friction", "viscous_friction", "load_friction", "presliding", "cogging"), 0.0),
    **dict.fromkeys(("gear_stiffness", "backlash", "gear_ripple", "encoder_resolution"), 0.0),
    **dict.fromkeys(("breakaway_ratio", "torque_constant_ratio", "warm_friction_ratio", "warm_torque_ratio"), 1.0),
}


def joint_effects(keys: JointEffects, plant: Mechanism, sensed: list[str], pose: Vector) -> list[Effects]:
    """For each of the plant's joints. Presets are sized in `pose`."""
    presets = dict(zip(plant.driven, per_joint(keys.preset, plant.driven_names, "driver.preset"), strict=True))
    effects = []
    for joint, size in enumerate(joint_sizes(plant, pose)):
        preset = presets.get(joint)
        effects.append(_defaults(size) | (PRESETS[preset](size) if preset else {}))
    for key in effects[0]:
        names = sensed if key == "encoder_resolution" else plant.driven_names
        for name, value in zip(names, per_joint(getattr(keys, key), names, f"driver.{key}"), strict=True):
            if value is not None:
                effects[plant.names.index(name)][key] = value
    for name, own in zip(plant.names, effects, strict=True):
        if own["gear_ripple"] > (most := MAX_RIPPLE_SLOPE * own["gear_ripple_period"] / math.tau):
            raise InputError(f"driver.gear_ripple of {name} may be at most {most:.3g} at this gear_ripple_period")
    return effects


def joint_sizes(plant: Mechanism, pose: Vector) -> list[JointSize]:
    model, inertia, sizes = plant.model, _inertia(plant.model, pose), []
    for joint, mobility in enumerate(np.diag(np.linalg.inv(inertia))):  # while the other joints give way
        radian = SLIDE_RADIAN_M if plant.measured[joint].unit == "m" else 1.0
        limit = servo_stiffness = 0.0
        if joint in plant.driven:
            limit = max(map(abs, _motor_range(plant, joint)))
            servo_stiffness = _servo_gains(model, joint)[1]
        carried = inertia[joint, joint] - (1 - OUTPUT_SHARE) * model.dof_armature[joint]
        sizes.append(JointSize(min(limit, TOP_ACCELERATION * radian / mobility), carried, servo_stiffness, radian))
    return sizes


def new_drivetrains(plant: Mechanism, model: Any, data: Any, effects: list[Effects] | None) -> Drivetrains:
    """Takes the motor, friction and damping of each joint that has effects out of `model`."""
    joints = [joint for joint in plant.driven if effects and not _is_ideal(effects[joint], plant)]
    rows = np.zeros(len(joints), DRIVETRAIN)
    if effects and joints:
        inertia = _inertia(model, data.qpos)
        free = 1 / np.diag(np.linalg.inv(inertia))
        for train, joint in zip(rows, joints, strict=True):
            for key in effects[joint].keys() & set(DRIVETRAIN.fields or ()):
                train[key] = effects[joint][key]
            train.joint, train.position = joint, data.qpos[joint]
            train.encoder_on_motor = effects[joint]["encoder_side"] == "motor"
            train.inertia = train.link_inertia = free[joint]
            train.rigid_stiffness = RIGID * inertia[joint, joint] / model.opt.timestep**2
            _take_motor(train, plant, model)
            _take_friction(train, model)
            if train.gear_stiffness or train.backlash or train.gear_ripple:
                _take_rotor(train, model, inertia[joint, joint], effects[joint]["gear_damping_ratio"])
        rows["armature"], rows["fixed_inertia"] = model.dof_armature[joints], model.dof_M0[joints]
        model.opt.integrator = int(mujoco.mjtIntegrator.mjINT_IMPLICITFAST)  # the drivetrain's step is of this kind
    unit_torques = np.eye(model.nv)[joints]
    views = data.qpos, data.qvel, data.ctrl, data.act, data.qfrc_applied, model.dof_armature, model.dof_M0
    return Drivetrains(rows, unit_torques, np.zeros_like(unit_torques), *views)


def _defaults(size: JointSize) -> Effects:
    return _IDEAL | {
        "stribeck_velocity": 0.05 * size.radian,
        "gear_damping_ratio": 0.1,
        "gear_ripple_period": math.tau / 200 * size.radian,
        "cogging_period": math.tau / 36 * size.radian,
        "encoder_side": "link",
        "warmup_s": 600.0,
    }


def _is_ideal(effects: Effects, plant: Mechanism) -> bool:
    """Only a servo acts on its own encoder's counts."""
    harmless = {"encoder_resolution"} if plant.commanded[0].kind == "torque" else set()
    return all(effects[key] == _IDEAL[key] for key in _IDEAL.keys() - harmless)


def _inertia(model: Any, pose: Vector) -> Matrix:
    posed, inertia = mujoco.MjData(model), np.zeros((model.nv, model.nv))
    posed.qpos[:] = pose
    mujoco.mj_fwdPosition(model, posed)
    mujoco.mj_fullM(model, posed, inertia)
    return inertia


def _actuator(model: Any, joint: int) -> int:
    return list(model.actuator_trnid[:, 0]).index(joint)


def _servo_gains(model: Any, joint: int) -> Vector:
    """Bias, kp and kv, which are zero for a motor."""
    actuator = _actuator(model, joint)
    is_servo = model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    return model.actuator_biasprm[actuator, :3] * (1, -1, -1) * is_servo


def _motor_range(plant: Mechanism, joint: int) -> tuple[float, float]:
    channel = plant.commanded[plant.driven.index(joint)]
    if channel.kind == "torque":
        return channel.lower, channel.upper
    return torque_range(plant.model, joint, _actuator(plant.model, joint))


def _take_motor(train: Record, plant: Mechanism, model: Any) -> None:
    actuator = _actuator(model, train.joint)
    train.control, train.activation = model.actuator_ctrladr[actuator], model.actuator_actadr[actuator]
    train.gain, (train.lower, train.upper) = model.actuator_gainprm[actuator, 0], _motor_range(plant, train.joint)
    train.bias, train.kp, train.kv = _servo_gains(model, train.joint)
    model.actuator_gainprm[actuator] = model.actuator_biasprm[actuator] = 0


def _take_friction(train: Record, model: Any) -> None:
    train.dry_friction += model.dof_frictionloss[train.joint]
    train.viscous_friction += model.dof_damping[train.joint]
    train.dry_factor = train.viscous_factor = 1.0
    model.dof_frictionloss[train.joint] = model.dof_damping[train.joint] = 0.0


def _take_rotor(train: Record, model: Any, inertia: float, damping_ratio: float) -> None:
    rotor = (1 - OUTPUT_SHARE) * model.dof_armature[train.joint]
    model.dof_armature[train.joint] -= rotor
    model.dof_M0[train.joint] -= rotor
    train.rotor_inertia = rotor or ROTOR_SHARE * train.inertia
    train.gear_stiffness = min(train.gear_stiffness or math.inf, train.rigid_stiffness)
    damping_s = 2 * damping_ratio * math.sqrt((inertia - rotor) / train.gear_stiffness)
    train.gear_damping_s = max(damping_s, model.opt.timestep)  # backward Euler, which is stable at any stiffness
    link = train.position
    for _ in range(50):  # start untwisted; each round at least halves the error
        train.position = link - train.gear_ripple * math.sin(math.tau * train.position / train.gear_ripple_period)
