"""From a recording's columns to joint positions in SI units."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from rtctl.config.reference import Reference
from rtctl.motion.recording import Channel, Floats, Recording
from rtctl.motion.units import RAD_OR_M, TO_SI, UNKNOWN, UNSTATED
from rtctl_safety.errors import InputError

# What a column without a unit might be in instead of SI.
_RIVALS = {"rad": ("deg", "degrees", "radians"), "m": ("mm", "millimetres", "metres")}
# For a joint with no range, more than two turns or ten metres needs the user's word.
_PLAUSIBLE = {"rad": 2 * math.tau + 0.5, "m": 10.0}


class JointSpec(NamedTuple):
    name: str
    unit: Literal["rad", "m"]
    lower: float = -math.inf
    upper: float = math.inf


def map_joints(
    recording: Recording, reference: Reference, joints: Sequence[JointSpec], rows: slice
) -> tuple[Floats, dict[str, Any]]:
    """Positions (samples x joints) and how each was made. Only `rows` are judged against the ranges."""
    _check_joint_names(reference, [joint.name for joint in joints])
    positions = np.empty((len(recording.time), len(joints)))
    parameters = {}
    for index, joint in enumerate(joints):
        channel = _column(recording, reference, joint)
        sign = _per_joint(reference.sign, joint, 1.0)
        scale = _per_joint(reference.scale, joint, 1.0)
        offset = _per_joint(reference.offset, joint, 0.0)
        unit = _stated_unit(recording, reference, joint, channel)
        if unit is None:
            _check_si_is_plausible(recording, joint, channel.name, sign * scale * channel.values[rows], offset)
            unit = joint.unit
        positions[:, index] = sign * scale * TO_SI[joint.unit][unit] * channel.values + offset
        column = reference.columns.get(joint.name, channel.name)
        parameters[joint.name] = {
            "column": column,
            "unit": unit,
            "sign": sign,
            "scale": scale,
            "offset": offset,
        }
    return positions, parameters


def _per_joint(value: float | dict[str, float], joint: JointSpec, default: float) -> float:
    return value.get(joint.name, default) if isinstance(value, dict) else value


def _check_joint_names(reference: Reference, names: list[str]) -> None:
    for key, value in reference:
        if isinstance(value, dict) and (strangers := [name for name in value if name not in names]):
            raise InputError(
                f"{reference.file}: reference.{key} names {strangers[0]!r}, which is not a joint; "
                f"the model's joints are {', '.join(names)}"
            )


def _column(recording: Recording, reference: Reference, joint: JointSpec) -> Channel:
    name = reference.columns.get(joint.name, joint.name)
    try:
        return recording.channel(name)
    except InputError as error:
        raise InputError(f"{error} (reference.columns.{joint.name} chooses this joint's column)") from None


def _stated_unit(recording: Recording, reference: Reference, joint: JointSpec, channel: Channel) -> str | None:
    """The unit that the experiment or else the file gives. None if neither does."""
    fitting = TO_SI[joint.unit]
    if isinstance(reference.unit, dict):
        unit = reference.unit.get(joint.name, channel.unit)
    else:
        # One unit for all joints cannot be meant for both hinges and slides.
        unit = reference.unit if reference.unit in fitting else channel.unit
    if unit in fitting:
        return unit
    # Yaskawa's first axis is `joint_s`, which is not in seconds.
    if unit in (UNKNOWN, RAD_OR_M) or (unit == "s" and channel.name.lower().endswith("_s")):
        return None
    cause = "has no unit (degrees or radians?)" if unit == UNSTATED else f"is in {unit}"
    raise InputError(
        f"{recording.path}: column {channel.name!r} {cause}, and joint {joint.name!r} moves in {joint.unit}; "
        f"set reference.unit.{joint.name} to one of {', '.join(fitting)}, or choose another column"
    )


def _check_si_is_plausible(recording: Recording, joint: JointSpec, column: str, values: Floats, offset: float) -> None:
    """A column without a unit is SI, unless that is impossible and the other common unit is not."""
    known = values[np.isfinite(values)]
    if len(known) == 0:
        return
    ends = np.array([known.min(), known.max()])
    rival, rival_word, si_word = _RIVALS[joint.unit]

    def fits(factor: float) -> bool:
        return bool(joint.lower <= ends[0] * factor + offset and ends[1] * factor + offset <= joint.upper)

    if math.isfinite(joint.upper - joint.lower):
        far_out = np.abs(ends).max() > _PLAUSIBLE[joint.unit]
        doubtful = not fits(1.0) and (far_out or fits(TO_SI[joint.unit][rival]))
        cause = f"outside the range of {joint.name!r} ({joint.lower:g} to {joint.upper:g})"
    else:
        doubtful = max(np.abs(ends).max(), np.ptp(ends)) > _PLAUSIBLE[joint.unit]
        cause = f"unusually far for {joint.name!r}"
    if doubtful:
        raise InputError(
            f"{recording.path}: column {column!r} has no unit and runs from {ends[0]:g} to {ends[1]:g}, "
            f"which in {si_word} is {cause}; "
            f'if these are {rival_word}, set reference.unit = "{rival}", '
            f'and if they are {si_word}, "{joint.unit}"'
        )
