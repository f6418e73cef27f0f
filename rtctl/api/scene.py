"""A model as a tree of bodies, joints and shapes that a viewer can pose. Quaternions are w, x, y, z."""

from typing import Any

import mujoco
import numpy as np

from rtctl.service.tasks.cycles.feedback import CHANNELS

SHOWN_GROUPS = 3  # as in MuJoCo's viewer: higher groups hold collision shapes
UPRIGHT, FORWARD = [1.0, 0.0, 0.0, 0.0], [0.5**0.5, 0.0, 0.5**0.5, 0.0]


def model_scene(model: Any) -> dict[str, Any]:
    bodies = [
        _body(int(model.body_parentid[body]), model.body_pos[body].tolist(), model.body_quat[body].tolist())
        for body in range(model.nbody)
    ]
    for joint in range(model.njnt):
        slides = int(model.jnt_type[joint]) == int(mujoco.mjtJoint.mjJNT_SLIDE)
        place = model.jnt_axis[joint].tolist(), model.jnt_pos[joint].tolist(), float(model.qpos0[joint])
        bodies[model.jnt_bodyid[joint]]["joints"].append(_joint(joint, *place, slides))
    meshes = {}
    for geom in np.flatnonzero(model.geom_group < SHOWN_GROUPS):
        kind = mujoco.mjtGeom(int(model.geom_type[geom])).name.removeprefix("mjGEOM_").lower()
        shape = _shape(kind, *(table[geom].tolist() for table in (model.geom_size, model.geom_pos, model.geom_quat)))
        material = model.geom_matid[geom]
        shape["colour"] = (model.geom_rgba[geom] if material < 0 else model.mat_rgba[material])[:3].tolist()
        if kind == "mesh":
            shape["mesh"] = str(mesh := int(model.geom_dataid[geom]))
            meshes[str(mesh)] = _mesh(model, mesh)
        bodies[model.geom_bodyid[geom]]["shapes"].append(shape)
    return {"bodies": bodies, "meshes": meshes, "ghost": True}


def leg_scene(legs: int) -> dict[str, Any]:
    """A wearable has no model file, so each leg is a sketch that turns with its angle. Its reference is a torque."""
    bodies = [_body(0, [0, 0, 0])]
    for leg in range(legs):
        shank, foot = _body(0, [0, 0.22 * leg, 0.14]), _body(len(bodies), [0, 0, 0])
        shank["shapes"] = [_shape("capsule", [0.04, 0.17, 0], [0, 0, 0.23]), _shape("sphere", [0.045] * 3, [0, 0, 0])]
        foot["shapes"] = [_shape("capsule", [0.032, 0.1, 0], [0.06, 0, -0.055], FORWARD)]
        foot["joints"] = [_joint(CHANNELS * leg + 1, [0, 1, 0], [0, 0, 0], 0.0, False)]
        bodies += [shank, foot]
    return {"bodies": bodies, "meshes": {}, "ghost": False}


def _body(parent: int, position: list[float], turn: list[float] = UPRIGHT) -> dict[str, Any]:
    return {"parent": parent, "position": position, "turn": turn, "joints": [], "shapes": []}


def _joint(channel: int, axis: list[float], anchor: list[float], zero: float, slides: bool) -> dict[str, Any]:
    return {"channel": channel, "axis": axis, "anchor": anchor, "zero": zero, "slides": slides}


def _shape(kind: str, size: list[float], position: list[float], turn: list[float] = UPRIGHT) -> dict[str, Any]:
    return {"kind": kind, "size": size, "position": position, "turn": turn, "colour": [0.85, 0.87, 0.9]}


def _mesh(model: Any, mesh: int) -> dict[str, bytes]:
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return {"vertices": vertices.astype("<f4").tobytes(), "faces": faces.astype("<u4").tobytes()}
