"""Takes out of a model the joints that the rig does not move: its base, loose objects, grippers and locked joints."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from rtctl_drivers.gripper import gripper_joints, is_within
from rtctl_drivers.model_options import ModelOptions
from rtctl_safety.errors import InputError

_FREE, _BALL, _SLIDE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "BALL", "SLIDE"))
_ON_JOINT = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)


class Welds(NamedTuple):
    bases: tuple[str, ...] = ()
    scenery: tuple[str, ...] = ()
    fingers: tuple[str, ...] = ()
    locked: tuple[str, ...] = ()


def weld(spec: Any, model: Any, options: ModelOptions) -> tuple[Any, Welds]:
    """Changes `spec`, which `model` was compiled from, and returns its new model."""
    bases, scenery = free_bodies(model)
    if bases and not options.fixed_base:
        raise InputError(
            f"{_body_name(model, bases[0])} floats on a free joint, and rtctl needs a fixed base; "
            "if the robot is bolted to a stand, set model.fixed_base = true"
        )
    found = Welds(*(tuple(_body_name(model, body) for body in bodies) for bodies in (bases, scenery)))
    if bases:
        _lift_off_floor(spec)
    if bases or scenery:
        loose = np.isin(model.body_rootid[model.jnt_bodyid], scenery) | (model.jnt_type == _FREE)
        model = _without(spec, np.flatnonzero(loose).tolist())
    if fingers := gripper_joints(model):
        found = found._replace(fingers=tuple(model.joint(joint).name for joint in fingers))
        on_tendons = [actuator for actuator in spec.actuators if actuator.trntype == mujoco.mjtTrn.mjTRN_TENDON]
        for element in [*on_tendons, *spec.equalities, *spec.tendons]:
            spec.delete(element)
        model = _without(spec, fingers)
    if locked := {joint.id: options.locked[joint.name] for joint in spec.joints if joint.name in options.locked}:
        found = found._replace(locked=tuple(model.joint(joint).name for joint in locked))
        _pose(spec, model, locked)
        model = _without(spec, locked)
    return model, found


def free_bodies(model: Any) -> tuple[list[int], list[int]]:
    """Those that are a robot's base, as they carry a driven joint, and the loose objects."""
    is_free = model.jnt_type == _FREE
    driven = np.flatnonzero(~is_free)
    if model.nactuator:
        on_joint = np.isin(model.actuator_trntype, [int(kind) for kind in _ON_JOINT])
        driven = np.intersect1d(driven, model.actuator_trnid[on_joint, 0])
    free = model.jnt_bodyid[is_free].tolist()
    bases = [body for body in free if any(is_within(model, carried, body) for carried in model.jnt_bodyid[driven])]
    return bases, [body for body in free if body not in bases]


def _lift_off_floor(spec: Any) -> None:
    """The model does not say how high the stand is."""
    floors = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    for floor in floors:
        floor.contype = floor.conaffinity = 0
    for pair in [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & {floor.name for floor in floors}]:
        spec.delete(pair)


def _body_name(model: Any, body: int) -> str:
    return model.body(body).name or f"body {body}"


def _without(spec: Any, joints: Collection[int]) -> Any:
    """Their bodies stay where the model draws them."""
    gone = [joint for joint in spec.joints if joint.id in joints]
    names = {joint.name for joint in gone}
    motors = [actuator for actuator in spec.actuators if actuator.trntype in _ON_JOINT and actuator.target in names]
    if motors and len(motors) == len(spec.actuators):  # what is left would pass for a model that drives all its joints
        raise InputError("every joint that has a motor is locked or belongs to a gripper")
    for element in [*spec.keys, *spec.sensors, *motors, *gone]:
        spec.delete(element)
    return spec.compile()


def _pose(spec: Any, model: Any, positions: Mapping[int, float]) -> None:
    """Draw each joint's body as it stands at that position."""
    joints = {joint.id: joint for joint in spec.joints}
    poses: dict[int, Any] = {}
    for index, position in sorted(positions.items()):
        joint, body = model.joint(index), int(model.jnt_bodyid[index])
        if joint.type[0] == _BALL:
            if position:
                raise InputError(f"model.locked.{joint.name} should be 0: a ball joint is locked as it is drawn")
            continue
        if joint.limited[0] and not joint.range[0] <= position <= joint.range[1]:
            raise InputError(
                f"model.locked.{joint.name} should be within {joint.range[0]:g} to {joint.range[1]:g}, not {position:g}"
            )
        move = _displacement(joint, position - joint.qpos0[0])
        poses[body] = poses.get(body, _matrix(model.body_pos[body], model.body_quat[body])) @ move
        back = np.linalg.inv(move)
        for earlier in (joints[other] for other in range(model.body_jntadr[body], index)):  # they must not turn with it
            earlier.axis, earlier.pos = back[:3, :3] @ earlier.axis, (back @ [*earlier.pos, 1])[:3]
    # A body may stand in a <frame>, whose pose shows once the body's own is zero.
    bodies = {body.id: body for body in spec.bodies if body.id in poses}
    for body in bodies.values():
        body.pos, body.quat, body.alt.type = [0, 0, 0], [1, 0, 0, 0], mujoco.mjtOrientation.mjORIENTATION_QUAT
    frames = spec.compile()
    for index, body in bodies.items():
        own = np.linalg.inv(_matrix(frames.body_pos[index], frames.body_quat[index])) @ poses[index]
        body.pos = own[:3, 3]
        mujoco.mju_mat2Quat(body.quat, own[:3, :3].flatten())


def _displacement(joint: Any, travel: float) -> Any:
    if joint.type[0] == _SLIDE:
        return _matrix(travel * joint.axis, np.array([1.0, 0, 0, 0]))
    turn = _matrix(np.zeros(3), np.array([np.cos(travel / 2), *np.sin(travel / 2) * joint.axis]))
    turn[:3, 3] = joint.pos - turn[:3, :3] @ joint.pos
    return turn


def _matrix(position: Any, quaternion: Any) -> Any:
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return np.block([[rotation.reshape(3, 3), position[:, None]], [np.array([0, 0, 0, 1.0])]])
