"""A fitted model as numbers that can be stored, and as plain MJCF."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl_safety.compiled import Matrix, Vector

SPRING_REACH = 100.0  # MJCF has no constant force, so one becomes a soft spring that rests this far away
THINNEST = 1e-4  # of a body's largest moment, so that it is still a body when its numbers have been rounded


class Parameters(NamedTuple):
    """By body, in the body's own frame, and by joint."""

    mass: Vector
    centre: Matrix
    inertia: Matrix  # about the centre of mass
    armature: Vector
    damping: Vector
    friction: Vector
    stiffness: Vector | None = None  # None leaves the springs as they are
    preload: Vector | None = None  # the spring's force at position zero


def parameters_of(model: Model) -> Parameters:
    physics = model.physics
    axes = np.zeros((physics.nbody, 9))
    for body in range(physics.nbody):
        mujoco.mju_quat2Mat(axes[body], physics.body_iquat[body])
    turns = axes.reshape(-1, 3, 3)
    inertia = (turns * physics.body_inertia[:, None]) @ turns.swapaxes(1, 2)
    return Parameters(physics.body_mass.copy(), physics.body_ipos.copy(), inertia, **joint_values(model))


def joint_values(model: Model) -> dict[str, Vector]:
    physics = model.physics
    values = physics.dof_armature, physics.dof_damping, physics.dof_frictionloss, physics.jnt_stiffness
    springs = (physics.jnt_stiffness * physics.qpos_spring,)
    return {name: np.array(value) for name, value in zip(Parameters._fields[3:], values + springs, strict=True)}


def with_parameters(nominal: Model, name: str, values: Parameters, delay: float, lag: float) -> Model:
    """Compiled anew, since MuJoCo derives shortcuts and constants from the inertias."""
    spec = nominal.mechanism.spec.copy()
    spec.compile()  # a copy's elements have no ids until then
    set_bodies(spec, values)
    for joint in spec.joints:
        set_joint(spec, joint, values, joint.id)
    physics = spec.compile()
    return Model(name, replace(nominal.mechanism, spec=spec, model=physics), physics, delay, lag)


def set_bodies(spec: Any, values: Parameters) -> None:
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    spec.compiler.settotalmass = -1
    for body in spec.bodies:
        if values.mass[body.id] > 0 and body.id > 0:
            moments, axes = np.linalg.eigh(values.inertia[body.id])
            moments[:2] += max(0.0, (1 + THINNEST) * moments[2] - moments[0] - moments[1]) / 2
            moments[0] = max(moments[0], THINNEST * moments[2])
            orientation = np.zeros(4)
            mujoco.mju_mat2Quat(orientation, (axes * np.linalg.det(axes)).ravel())
            body.explicitinertial, body.mass, body.ipos = True, values.mass[body.id], values.centre[body.id]
            body.inertia, body.iquat, body.fullinertia = moments, orientation, [math.nan] + [0] * 5
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def set_joint(spec: Any, joint: Any, values: Parameters, index: int) -> None:
    joint.armature, joint.frictionloss = values.armature[index], values.friction[index]
    joint.damping[0] = values.damping[index]
    if values.stiffness is not None and values.preload is not None:
        stiffness = joint.stiffness[0] = max(values.stiffness[index], abs(values.preload[index]) / SPRING_REACH)
        in_degrees = spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE
        rest = values.preload[index] / stiffness if stiffness else 0.0
        joint.springref, joint.springdamper = math.degrees(rest) if in_degrees else rest, [0.0, 0.0]


def to_parameters(model: Model, nominal: Model) -> dict[str, Any]:
    values = parameters_of(model)
    stored = {"name": model.name, "values": values._asdict(), "delay": model.delay, "lag": model.lag}
    return stored | {"summary": _summary(model, values, parameters_of(nominal))}


def from_parameters(stored: dict[str, Any], nominal: Model) -> Model:
    return with_parameters(nominal, stored["name"], Parameters(**stored["values"]), stored["delay"], stored["lag"])


def is_physical(model: Model) -> bool:
    """Whether some distribution of mass has these inertias, and no joint gives out energy."""
    physics = model.physics
    moments = np.sort(physics.body_inertia[physics.body_mass > 0], axis=1)
    joints = np.concatenate(
        [physics.dof_armature, physics.dof_damping, physics.dof_frictionloss, physics.jnt_stiffness]
    )
    return bool((moments > 0).all() and (moments[:, 0] + moments[:, 1] >= moments[:, 2]).all() and (joints >= 0).all())


def to_mjcf(model: Model) -> str:
    return with_motor_limits(model).to_xml()


def with_motor_limits(model: Model) -> Any:
    """A compiled copy of its spec."""
    spec = model.mechanism.spec.copy()
    for channel in model.mechanism.commanded:
        if channel.kind == "torque" and math.isfinite(channel.upper - channel.lower):
            motor = spec.actuator(channel.name)
            motor.ctrlrange = (channel.lower, channel.upper)
            motor.ctrllimited = mujoco.mjtLimited.mjLIMITED_TRUE
    spec.compile()
    return spec


def _summary(model: Model, values: Parameters, nominal: Parameters) -> dict[str, Any]:
    """What the fit says is wrong with the nominal model. Masses that the motion barely moves stay as given."""
    physics, names = model.physics, model.mechanism.names
    bodies = [physics.body(body).name or f"body {body}" for body in range(physics.nbody)]
    added = values.mass - nominal.mass
    most = int(np.abs(added).argmax())
    return {
        "delay_s": model.delay,
        "lag_s": model.lag,
        "added_mass_kg": dict(zip(bodies[1:], added[1:].tolist(), strict=True)),
        "friction": dict(zip(names, values.friction.tolist(), strict=True)),
        "damping": dict(zip(names, values.damping.tolist(), strict=True)),
        "text": f"{added[most]:+.2g} kg on {bodies[most]}, dry friction up to {values.friction.max():.2g}, "
        f"delay {1e3 * model.delay:.1f} ms and lag {1e3 * model.lag:.1f} ms",
    }
