"""The forces that act on one joint alone. Each is a coefficient times a shape of that joint's motion."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtctl.planning.model.dynamics import Trajectory
from rtctl_safety.compiled import Matrix

# From the motion and the directions of dry friction. A spring is `stiffness * position - preload`.
SHAPES: dict[str, Callable[[Trajectory, Matrix], Matrix]] = {
    "armature": lambda motion, _: motion.accelerations,
    "damping": lambda motion, _: motion.velocities,
    "friction": lambda _, directions: directions,
    "stiffness": lambda motion, _: motion.positions,
    "preload": lambda motion, _: -np.ones_like(motion.positions),
    "drag": lambda motion, _: motion.velocities * np.abs(motion.velocities),
    "cubic_stiffness": lambda motion, _: motion.positions**3,
    "sine": lambda motion, _: np.sin(motion.positions),
    "cosine": lambda motion, _: np.cos(motion.positions),
    "double_sine": lambda motion, _: np.sin(2 * motion.positions),
    "double_cosine": lambda motion, _: np.cos(2 * motion.positions),
    "one_way_damping": lambda motion, _: np.abs(motion.velocities),
}
SPRING = ("stiffness", "preload")
NEVER_NEGATIVE = ("armature", "damping", "friction", "stiffness")
RESIDUAL = tuple(name for name in SHAPES if name not in (*NEVER_NEGATIVE, *SPRING))  # a fitted MJCF lacks these


class Term(NamedTuple):
    joint: int
    name: str


class Structure(NamedTuple):
    """What a fit may change. The rest stays as the nominal model gives it."""

    inertias: bool = True  # armature too
    payload: bool = True
    friction: bool = True  # dry and viscous
    terms: tuple[Term, ...] = ()
    held: tuple[int, ...] = ()  # bodies
    carried: bool = False  # a body's `gravcomp` covers the mass that the fit adds to it

    def all_terms(self, joints: int) -> list[Term]:
        names = ["armature"] * self.inertias + ["damping", "friction"] * self.friction
        return [*(Term(joint, name) for name in names for joint in range(joints)), *self.terms]


def columns_of(terms: list[Term], motion: Trajectory, directions: Matrix) -> Matrix:
    """Rows by joints by terms."""
    shapes = {name: SHAPES[name](motion, directions) for name in {term.name for term in terms}}
    columns = np.zeros((*directions.shape, len(terms)))
    for index, (joint, name) in enumerate(terms):
        columns[:, joint, index] = shapes[name][:, joint]
    return columns
