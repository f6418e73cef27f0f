"""From a recording's columns to joint positions in SI units."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from rtctl.config.reference import Reference
from rtctl.motion.recording import Channel, Floats, Recording
from rtctl.motion.units import RAD_OR_M, TO_SI, UNKNOWN, UNSTATED
from rtctl.motion.wrapping import unwrap
from rtctl_safety.errors import InputError

# What a column without a unit might be in instead of SI.
_RIVALS = {"rad": ("deg", "degrees", "radians"), "m": ("mm", "millimetres", "metres")}
# For a joint with no range, more than two turns or ten metres needs the user's word.
_PLAUSIBLE = {"rad": 2 * math.tau + 0.5, "m": 10.0}
_TOO_WIDE = 2.0  # times the range: a motion that is only somewhat too large is just that


class JointSpec(NamedTuple):
    name: str
    unit: Literal["rad", "m"]
    lower: float = -math.inf
    upper: float = math.inf


class Mapped(NamedTuple):
    positions: Floats  # samples x joints
    parameters: dict[str, Any]  # by joint, how it was made
    notes: list[str]


def map_joints(recording: Recording, reference: Reference, joints: Sequence[JointSpec], rows: slice) -> Mapped:
    """Only `rows` are unwrapped, and judged against the ranges."""
    _check_joint_names(reference, [joint.name for joint in joints])
    mapped = Mapped(np.empty((len(recording.time), len(joints))), {}, [])
    for index, joint in enumerate(joints):
        channel = _column(recording, reference, joint)
        sign = _per_joint(reference.sign, joint, 1.0)
        scale = _per_joint(reference.scale, joint, 1.0)
        offset = _per_joint(reference.offset, joint, 0.0)
        unit = _stated_unit(recording, reference, joint, channel)
        if unit is None:
            _check_si_is_plausible(recording, joint, channel.name, sign * scale * channel.values[rows], offset)
            unit = joint.unit
        if channel.name in recording.unit_notes and _per_joint(reference.unit, joint, None) is None:
            mapped.notes.append(f"column {channel.name!r} {recording.unit_notes[channel.name]}")
        values, to_si = channel.values, TO_SI[joint.unit][unit]
        wrapping = _per_joint(reference.unwrap, joint, None)
        # A scale on a column without a unit may turn counts into radians, and a turn is then not 2 pi of them.
        are_angles = joint.unit == "rad" and (scale == 1 or unit != "rad" or _within_two_turns(values[rows]))
        if are_angles and wrapping is not False:
            low, high = sorted((end - offset) / (sign * scale) for end in (joint.lower, joint.upper))
            values, note = _unwrapped(recording, channel, to_si, rows, (low, high), stated=bool(wrapping))
            mapped.notes.extend(note)
        mapped.positions[:, index] = sign * scale * to_si * values + offset
        mapped.parameters[joint.name] = {
            "column": reference.columns.get(joint.name, channel.name),
            "unit": unit,
            "sign": sign,
            "scale": scale,
            "offset": offset,
        } | ({} if values is channel.values else {"unwrapped": True})
    return mapped


def _within_two_turns(values: Floats) -> bool:
    return not (np.abs(values) > _PLAUSIBLE["rad"]).any()


def _unwrapped(
    recording: Recording, channel: Channel, to_si: float, rows: slice, ends: tuple[float, float], stated: bool
) -> tuple[Floats, list[str]]:
    """The channel's values in their own unit, and a note if they wrapped."""

    def place(sample: int) -> str:
        return f"{recording.place(rows.start + sample)}: column {channel.name!r}"

    angles, wraps = unwrap(recording.time[rows], to_si * channel.values[rows], ends, stated, place)
    if not wraps:
        return channel.values, []
    values, first_s = channel.values.copy(), recording.time[rows][wraps[0]] - recording.time[0]
    values[rows] = angles / to_si
    when = f"at {first_s:.3f} s" if len(wraps) == 1 else f"{len(wraps)} times from {first_s:.3f} s on"
    return values, [f"column {channel.name!r} jumps by a whole turn {when}, and was unwrapped"]


def _per_joint(value: Any, joint: JointSpec, default: Any) -> Any:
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
    cause = (
        f"has no unit ({_RIVALS[joint.unit][1]} or {_RIVALS[joint.unit][2]}?)" if unit == UNSTATED else f"is in {unit}"
    )
    raise InputError(
        f"{recording.path}: column {channel.name!r} {cause}, and joint {joint.name!r} moves in {joint.unit}; "
        f"set reference.unit.{joint.name} to one of {', '.join(fitting)}, or choose another column"
    )


def _check_si_is_plausible(recording: Recording, joint: JointSpec, column: str, values: Floats, offset: float) -> None:
    """A column without a unit is SI, unless its size speaks against that.

    Merely leaving the range does not: a zero that differs from the model's does that too, and nearly any motion
    would fit a range once it is 57 or 1,000 times smaller.
    """
    known = values[np.isfinite(values)]
    if len(known) == 0:
        return
    low, high, width = known.min(), known.max(), joint.upper - joint.lower
    rival, rival_word, si_word = _RIVALS[joint.unit]
    if math.isfinite(width):
        fits = joint.lower <= low + offset and high + offset <= joint.upper
        suspect = not fits and (max(-low, high) > _PLAUSIBLE[joint.unit] or high - low > _TOO_WIDE * width)
        cause = f"outside the range of {joint.name!r} ({joint.lower:g} to {joint.upper:g})"
    else:
        suspect = max(-low, high, high - low) > _PLAUSIBLE[joint.unit]
        cause = f"unusually far for {joint.name!r}"
    if not suspect:
        return
    found = f"{recording.path}: column {column!r} has no unit and runs from {low:g} to {high:g}"
    if (high - low) * TO_SI[joint.unit][rival] > max(width, math.tau * (joint.unit == "rad")):
        raise InputError(
            f"{found}, which is {cause} in any usual unit; if these are encoder counts, "
            f"set reference.scale to the {si_word} in one count"
        )
    raise InputError(
        f"{found}, which in {si_word} is {cause}; "
        f'if these are {rival_word}, set reference.unit = "{rival}", and if they are {si_word}, "{joint.unit}"'
    )
