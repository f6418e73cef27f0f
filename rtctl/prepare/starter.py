"""Writes a commented experiment for a model and a motion."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rtctl.config.experiment import Experiment
from rtctl.logbook.output import writing
from rtctl.model.dynamics import Model
from rtctl.motion import Recording, read_recording
from rtctl.motion.recording import fold
from rtctl.plan.limits import BANDWIDTH_RAD_S
from rtctl.prepare.first_limits import survey_motion, tracking_limits, urdf_velocities
from rtctl_drivers.mechanism import CommandMode, Mechanism, load_mechanism
from rtctl_drivers.model_file import is_urdf
from rtctl_drivers.section import read_section
from rtctl_drivers.sim.settings import JointEffects
from rtctl_safety.errors import InputError

RATE_HZ, DELAY_S = 1000, 0.002

_TEMPLATE = """\
# SI units and radians. Paths are relative to this file. `rtctl check` validates it without moving anything.
rate_hz = {rate}
mode = {mode}

# What the controller believes. It gives the joints' names, ranges and torque limits.
[model]
file = {model}

[reference]
file = {motion}
# unit = "deg"     # if the file does not say
# lowpass_hz = 6   # for a noisy recording
# speed = 0.5      # to play it slower
{columns}{feedback}
[learning]
# max_step = 0.1   # the most that one update may change the command{step_unit}

# One number, or a table by joint. Real hardware does not arm until these are set from its data sheet.
[limits]
{velocity}
{tracking}
{torque_limits}
# The simulator. Its plant is the model with the friction, gears and encoders of a real drive, which the controller
# does not know of and has to learn. For other masses or a payload, name a changed copy of the model as the plant.
[driver]
kind = "sim"
plant = {model}
command_delay_s = {delay}
# One of geared-arm, hobby-servo, ball-screw and linear-motor (any direct drive). Without it, the joints are ideal.
preset = {preset}
# A key overrides its preset, as one number or a table by joint. docs/simulator.md lists them all. For example:
# load_friction = 0.1           # a share of the torque through the gear
# torque_constant_ratio = 0.9   # the motor gives 10 % less than it is asked for
# encoder_side = "motor"        # so that the encoder cannot see the gear flex
"""
_FEEDBACK = f"""
[feedback]
bandwidth_rad_s = {BANDWIDTH_RAD_S:g}   # higher is stiffer, and bears less delay
"""
_WEIGHTS = """
# There are fewer motors than joints, so the feedback takes weights.
[feedback]
position_weight = 10
velocity_weight = 0.3
effort_weight = 1
"""
_VELOCITY, _NO_VELOCITY = "velocity = {}   # from the URDF", "# velocity = 2.0"
_TRACKING = """\
# A joint this far from its reference stops the rig. This leaves room for the friction and errors of a first trial.
# Make sure that the rig can stray so far without harm, and tighten it once you have seen its errors.
tracking_error = {}"""
_NO_TRACKING = "# tracking_error = 0.1   # a joint this far from its reference stops the rig"


def init(
    model: str | Path, motion: str | Path, out: str | Path, mode: CommandMode = "torque", **reading: Any
) -> list[str]:
    """Returns what the user has yet to settle. A column that is only a guess is written as a comment."""
    out = Path(out)
    if os.path.lexists(out):
        raise InputError(f"{out}: it exists already; choose another name")
    mechanism, given = (
        load_mechanism(Path(model), mode),
        {key: value for key, value in reading.items() if value is not None},
    )
    recording = read_recording(Path(motion), **given)
    missing = [name for name in mechanism.names if name not in recording]
    unlimited = [
        channel.name for channel in mechanism.commanded if channel.kind == "torque" and math.isinf(channel.upper)
    ]
    velocities = urdf_velocities(Path(model), mechanism.names)
    presets = _presets(mechanism)
    bare = {"rate_hz": RATE_HZ, "mode": mode, "model": {"file": model}, "reference": {"file": motion, **given}}
    tracking = _tracking(mechanism, bare, presets)
    text = _TEMPLATE.format(
        rate=RATE_HZ,
        mode=_quote(mode),
        model=_quote(os.path.relpath(Path(model).resolve(), out.resolve().parent)),
        motion=_quote(os.path.relpath(Path(motion).resolve(), out.resolve().parent)),
        columns="".join(f"{key} = {_quote(value)}\n" for key, value in given.items()) + _columns(missing, recording),
        feedback=_feedback(mechanism) if mode == "torque" else "",
        step_unit=", as a share of the torque limit" if mode == "torque" else ", in the joint's units",
        velocity=_VELOCITY.format(_by_joint(velocities, mechanism.names)) if velocities else _NO_VELOCITY,
        tracking=_TRACKING.format(_by_joint(tracking, mechanism.names)) if tracking else _NO_TRACKING,
        delay=DELAY_S,
        preset=_by_joint(presets, mechanism.driven_names),
        torque_limits="# torque = 10\n# torque_rate = 1000\n# continuous_torque = 5\n" if mode == "torque" else "",
    )
    with writing(out) as path:
        path.write_text(text, encoding="utf-8")
    wants = {"reference.columns": missing, "limits.torque": unlimited}
    if is_urdf(Path(model)):
        wants["limits.velocity"] = [name for name in mechanism.names if name not in velocities]
    return [f"{key} for {', '.join(names)}" for key, names in wants.items() if names]


def _is_fully_driven(mechanism: Mechanism) -> bool:
    return len(mechanism.commanded) == len(mechanism.measured)


def _feedback(mechanism: Mechanism) -> str:
    return _FEEDBACK if _is_fully_driven(mechanism) else _WEIGHTS


def _presets(mechanism: Mechanism) -> dict[str, str]:
    """A rig with free joints has to swing, so it is built with direct drives."""
    geared = {"rad": "geared-arm", "m": "ball-screw"}
    joints = [mechanism.measured[joint] for joint in mechanism.driven]
    return {joint.name: geared[joint.unit] if _is_fully_driven(mechanism) else "linear-motor" for joint in joints}


def _tracking(mechanism: Mechanism, table: dict[str, Any], presets: dict[str, Any]) -> dict[str, float]:
    """Empty where there is nothing to go by: with free joints, or a motion that `check` has yet to ask about."""
    if not _is_fully_driven(mechanism):
        return {}
    model = Model("nominal", mechanism, mechanism.model, DELAY_S)
    try:
        motion = survey_motion(read_section(Experiment, table, Path()), model)
    except InputError:
        return {}
    bandwidth = BANDWIDTH_RAD_S if mechanism.commanded[0].kind == "torque" else None
    limits = tracking_limits(model, motion, JointEffects(preset=presets), bandwidth)
    return {name: float(f"{limit:.2g}") for name, limit in zip(mechanism.names, limits, strict=True)}


def _by_joint(values: Mapping[str, Any], names: Sequence[str]) -> str:
    """One value if all of `names` share it, or else a table."""
    if len(values) == len(names) and len(set(values.values())) == 1:
        return _quote(values[names[0]])
    return "{ " + ", ".join(f"{_quote(name)} = {_quote(value)}" for name, value in values.items()) + " }"


def _columns(joints: Sequence[str], recording: Recording) -> str:
    if not joints:
        return ""
    lines = [
        "",
        "# The file has no column named for these joints. Check each guess, and take its # away.",
        "[reference.columns]",
    ]
    for joint in joints:
        alike = [channel.name for channel in recording.channels if fold(joint) in fold(channel.name)]
        lines.append(f"# {_quote(joint)} = {_quote(min(alike, key=len, default=''))}")
    return "\n".join([*lines, ""])


def _quote(value: Any) -> str:
    """JSON's strings and numbers are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
