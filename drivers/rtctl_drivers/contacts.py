"""Which parts of a model touch, and which only overlap because their shapes are drawn that way.

A part is a body, a link of a URDF, or one shape of the world.
"""

import copy
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import mujoco
import numpy as np

from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

Pair = tuple[str, str]  # in the order of the alphabet

# MuJoCo merges a URDF's fixed links into one body, so each shape's name begins with its link's, up to this mark.
LINK_MARK = "#"
POSES = 200
FLUSH_M = 1e-5  # faces that are drawn flush touch or not by rounding
# Shares of all poses. A floor or a wall may well block half of an arm's poses, but its own links cannot.
FIXED_PART_SHARE, MOVING_PARTS_SHARE = 0.95, 0.5


def part_names(model: Any) -> list[str]:
    """For each shape."""

    def name(geom: Any) -> str:
        if LINK_MARK in geom.name:
            return geom.name.rpartition(LINK_MARK)[0]
        if body := int(geom.bodyid[0]):
            return model.body(body).name or f"body {body}"
        return geom.name or f"world shape {geom.id}"

    return [name(model.geom(geom)) for geom in range(model.ngeom)]


def touching(model: Any, poses: Matrix, within_m: float = 0.0) -> Iterator[set[Pair]]:
    """For each pose, the parts that are nearer to each other than `within_m`."""
    data, parts = mujoco.MjData(model), part_names(model)
    for data.qpos[:] in poses:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        near = data.contact.geom[data.contact.dist < within_m].tolist() if data.ncon else []
        yield {(min(parts[a], parts[b]), max(parts[a], parts[b])) for a, b in near if min(a, b) >= 0}


def overlaps_by_design(model: Any) -> list[Pair]:
    """Such as a base and the link that turns in it: they overlap in most poses, which no real parts could."""
    padded = copy.copy(model)
    padded.geom_margin[:] = FLUSH_M
    counts = Counter(pair for pairs in touching(padded, _spread_poses(model), FLUSH_M) for pair in pairs)
    parts = np.array(part_names(model))
    fixed = set(parts[model.body_weldid[model.geom_bodyid] == 0])
    return sorted(
        pair
        for pair, count in counts.items()
        if count > POSES * (FIXED_PART_SHARE if fixed & set(pair) else MOVING_PARTS_SHARE)
    )


def neighbours_on_fixed_parts(drawn: Any, welded: Any) -> list[tuple[str, str]]:
    """MuJoCo lets a link overlap the one that it is jointed to, but not once that one has been welded to the world."""
    links, parts = drawn.body_weldid[drawn.geom_bodyid], np.array(part_names(drawn))
    carriers = drawn.body_weldid[drawn.body_parentid[links]]
    fixed = {
        part for part, body in zip(part_names(welded), welded.geom_bodyid, strict=True) if not welded.body_weldid[body]
    }
    moving = {(part, carrier) for part, carrier in zip(parts, carriers, strict=True) if carrier and part not in fixed}
    return sorted({(part, other) for part, carrier in moving for other in fixed.intersection(parts[links == carrier])})


def separate(spec: Any, model: Any, pairs: Sequence[Sequence[str]]) -> Any:
    """`spec`'s model, with no collisions within each of these pairs of parts, and all others as they were."""
    parts = np.array(part_names(model))
    listed = [  # an MJCF <pair> collides whatever its shapes' bits say
        pair
        for pair in spec.pairs
        if {parts[model.geom(name).id] for name in (pair.geomname1, pair.geomname2)} in map(set, pairs)
    ]
    for pair in listed:
        spec.delete(pair)
    model = spec.compile() if listed else model
    for part in sorted({first for first, _ in pairs}):
        _stop_collisions(model, parts == part, np.isin(parts, [second for first, second in pairs if first == part]))
    return model


def _spread_poses(model: Any) -> Matrix:
    """The same each time. A hinge without a range goes all round, and such a slide a metre each way."""
    reach = np.where(model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE), math.pi, 1.0)
    ends = np.where(model.jnt_limited[:, None], model.jnt_range, model.qpos0[:, None] + np.outer(reach, [-1, 1]))
    return np.random.default_rng(0).uniform(ends[:, 0], ends[:, 1], (POSES, model.nq))


def _stop_collisions(model: Any, shapes: Vector, others: Vector) -> None:
    """Two shapes collide if one's type shares a bit with the other's affinity. `shapes` get a bit of their own.

    MuJoCo's <exclude> takes whole bodies, so for a fixed base it would take the floor and every obstacle too.
    """
    types, affinities = model.geom_contype, model.geom_conaffinity
    for kind, affinity in set(zip(types[shapes].tolist(), affinities[shapes].tolist(), strict=True)) - {(0, 0)}:
        alike = shapes & (types == kind) & (affinities == affinity)
        partners = ((types & affinity) | (affinities & kind) != 0) & ~others & ~shapes
        used = int(np.bitwise_or.reduce(types | affinities))
        bit = next((1 << place for place in range(31) if not used >> place & 1), None)
        if bit is None:
            raise InputError("too many of its shapes overlap by design; name their bodies in <contact><exclude>")
        types[alike], affinities[alike] = bit, 0
        affinities[partners] |= bit
    for of_body, of_shape in ((model.body_contype, types), (model.body_conaffinity, affinities)):
        np.bitwise_or.at(of_body, model.geom_bodyid, of_shape)
