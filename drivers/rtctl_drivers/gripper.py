"""Many arm models come with a gripper, whose fingers are tied by tendons or constraints. It is carried as a load."""

from typing import Any

import mujoco

MAX_MASS_SHARE = 0.25  # of what moves: a heavier tangle is the robot itself, such as a parallel linkage


def weld_gripper(spec: Any, model: Any) -> list[str]:
    """Take such a gripper's joints out of `spec`, which leaves its fingers as modelled. Returns their names."""
    tied = _tied_bodies(model)
    if len(tied) < 2:  # a lone joint on a tendon is one of the arm's own
        return []
    hand = max(set.intersection(*(_ancestors(model, model.body_parentid[body]) for body in tied)))
    fingers = [body for body in range(model.nbody) if hand in _ancestors(model, body) - {body}]
    moving_mass = model.body_mass[model.body_weldid > 0].sum()
    if not model.body_weldid[hand] or model.body_mass[fingers].sum() > MAX_MASS_SHARE * moving_mass:
        return []
    joints = [joint for joint in spec.joints if model.jnt_bodyid[joint.id] in fingers]
    names = [joint.name for joint in joints]
    on_tendon = mujoco.mjtTrn.mjTRN_TENDON
    actuators = [actuator for actuator in spec.actuators if actuator.trntype == on_tendon or actuator.target in names]
    for element in [*spec.keys, *spec.sensors, *actuators, *spec.equalities, *spec.tendons, *joints]:
        spec.delete(element)
    return names


def _tied_bodies(model: Any) -> set[int]:
    """The world stands in for any tie that is not understood, so that nothing is welded."""
    bodies = set()
    for kind, *ends in zip(model.eq_type, model.eq_obj1id, model.eq_obj2id, strict=True):
        if kind == int(mujoco.mjtEq.mjEQ_JOINT):
            bodies |= {model.jnt_bodyid[joint] for joint in ends if joint >= 0}
        else:
            bodies |= set(ends) if kind == int(mujoco.mjtEq.mjEQ_CONNECT) else {0}
    if bodies or int(mujoco.mjtTrn.mjTRN_TENDON) in model.actuator_trntype:
        for kind, item in zip(model.wrap_type, model.wrap_objid, strict=True):
            bodies.add(model.jnt_bodyid[item] if kind == int(mujoco.mjtWrap.mjWRAP_JOINT) else 0)
    if int(mujoco.mjtObj.mjOBJ_SITE) in model.eq_objtype:
        bodies.add(0)
    return bodies


def _ancestors(model: Any, body: int) -> set[int]:
    """Itself and the world included. A parent's number is below its children's."""
    return {body, *_ancestors(model, model.body_parentid[body])} if body else {0}
