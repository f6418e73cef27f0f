"""The kinds of actuation. A new one is an `Actuation` and its `Nudges` in this folder, listed by `mode`."""

from rtctl.planning.model.dynamics import Model
from rtctl.planning.plan.actuation.kind import Actuation
from rtctl.planning.plan.actuation.position import Position
from rtctl.planning.plan.actuation.torque import Torque

ACTUATIONS: dict[str, Actuation] = {"torque": Torque(), "position": Position()}


def actuation_of(model: Model) -> Actuation:
    return ACTUATIONS[model.mechanism.mode]
