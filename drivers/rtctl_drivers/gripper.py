"""Many arm models come with a gripper, whose fingers are tied by tendons or constraints. It is carried as a load."""

from typing import Any

import mujoco

MAX_MASS_SHARE = 0.25  # of what moves: a heavier tangle is the robot itself, such as a parallel linkage
ARM_JOINTS = 4  # limbs with this many joints before their tied ones are arms, not fingers


def gripper_joints(model: Any) -> list[int]:
    """The joints of all such grippers. None, unless they account for every tie in the model."""
    tied = _tied_bodies(model)
    fingers = _fingers(model, tied, model.body_mass[model.body_weldid > 0].sum()) if tied else None
    return [joint for joint in range(model.njnt) if model.jnt_bodyid[joint] in (fingers or ())]


def is_within(model: Any, body: int, root: int) -> bool:
    return root in _ancestors(model, body)


def _fingers(model: Any, tied: set[int], moving_mass: float) -> list[int] | None:
    """The bodies beyond the hand that carries `tied`, or beyond each hand if they are on several arms."""
    if len(tied) < 2 or 0 in tied:  # a lone joint on a tendon is one of the arm's own
        return None
    hand = _hand(model, tied)
    beyond = [body for body in range(model.nbody) if body != hand and is_within(model, body, hand)]
    limbs = {
        limb: own
        for limb in beyond
        if model.body_parentid[limb] == hand and (own := {body for body in tied if is_within(model, body, limb)})
    }
    joints_out = [
        sum(model.body_jntnum[body] for body in _ancestors(model, _hand(model, own)) if body in beyond)
        for own in limbs.values()
    ]
    is_light = model.body_mass[beyond].sum() <= MAX_MASS_SHARE * moving_mass
    if model.body_weldid[hand] and is_light and min(joints_out) < ARM_JOINTS:
        return beyond
    if len(limbs) < 2:
        return None
    found = [_fingers(model, own, model.body_subtreemass[limb]) for limb, own in limbs.items()]
    return None if None in found else [body for fingers in found for body in fingers or ()]


def _hand(model: Any, tied: set[int]) -> int:
    return max(set.intersection(*(_ancestors(model, model.body_parentid[body]) for body in tied)))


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
