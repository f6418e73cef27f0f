"""Writes a commented experiment for a model and a motion."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rtctl.config.experiment import Experiment
from rtctl.logbook.output import writing
from rtctl.motion import Recording, read_recording
from rtctl.motion.recording import fold
from rtctl.motion.units import UNKNOWN, UNSTATED
from rtctl.planning.model.dynamics import Model
from rtctl.planning.plan.actuation import ACTUATIONS, actuation_of
from rtctl.planning.plan.limits import BANDWIDTH_RAD_S
from rtctl.workflows.prepare.first_limits import survey_motion, tracking_limits, urdf_velocities
from rtctl.workflows.prepare.guesses import absent_joints, guess_columns
from rtctl_drivers.mechanism import CommandMode, Mechanism, load_mechanism
from rtctl_drivers.model_file import is_urdf, read_spec
from rtctl_drivers.model_options import ModelOptions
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
{fixtures}
[reference]
file = {motion}
{unit}# lowpass_hz = 6   # for a noisy recording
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
_FIXED_BASE = "fixed_base = true   # the model's base floats; this is right only if the robot is bolted to a stand\n"
_LOCKED = """\
# The motion leaves these joints out, so rtctl neither reads nor drives them. The rig must hold each at this position.
locked = {}
"""
_NOT_LOCKED = "# locked = { joint = 0.0 }   # joints that the motion leaves out, and where the rig holds each\n"
_UNIT = '# unit = "deg"     # the file does not say\n'
_VELOCITY, _NO_VELOCITY = "velocity = {}   # from the URDF", "# velocity = 2.0"
_TRACKING = """\
# A joint this far from its reference stops the rig. This leaves room for the friction and errors of a first trial.
# Make sure that the rig can stray so far without harm, and tighten it once you have seen its errors.
tracking_error = {}"""
_NO_TRACKING = "# tracking_error = 0.1   # a joint this far from its reference stops the rig"


def init(
    model: str | Path, motion: str | Path, out: str | Path, mode: CommandMode | None = None, **reading: Any
) -> list[str]:
    """Returns what the user has yet to settle. A column that is only a guess is written as a comment."""
    out = Path(out)
    if os.path.lexists(out):
        raise InputError(f"{out}: it exists already; choose another name")
    given = {key: value for key, value in reading.items() if value is not None}
    whole = load_mechanism(Path(model), "torque", ModelOptions(fixed_base=True))
    recording = read_recording(Path(motion), **given)
    absent = [name for name in absent_joints(whole.names, whole.welded, recording) if name in whole.driven_names]
    options = ModelOptions(fixed_base=bool(whole.welds.bases), locked=_rest_pose(Path(model), whole, absent))
    mechanism = load_mechanism(Path(model), mode, options) if mode else _in_its_own_mode(Path(model), options)
    actuation = ACTUATIONS[mechanism.mode]
    guesses = guess_columns(mechanism.names, recording)
    unlimited = [
        channel.name for channel in mechanism.commanded if channel.kind == "torque" and math.isinf(channel.upper)
    ]
    velocities = urdf_velocities(Path(model), mechanism.names)
    presets = _presets(mechanism)
    files = {"model": {"file": model}, "reference": {"file": motion, **given}}
    tracking = _tracking(mechanism, {"rate_hz": RATE_HZ, "mode": mechanism.mode, **files}, presets)
    text = _TEMPLATE.format(
        rate=RATE_HZ,
        mode=_quote(mechanism.mode),
        model=_quote(os.path.relpath(Path(model).resolve(), out.resolve().parent)),
        motion=_quote(os.path.relpath(Path(motion).resolve(), out.resolve().parent)),
        fixtures=_FIXED_BASE * options.fixed_base + _locked(options.locked, guesses),
        unit=_UNIT * any(_may_be_degrees(recording, guesses.get(name, name)) for name in mechanism.names),
        columns="".join(f"{key} = {_quote(value)}\n" for key, value in given.items()) + _columns(guesses),
        feedback="" if actuation.is_servoed else _feedback(mechanism),
        step_unit=f", {actuation.step_unit}",
        velocity=_VELOCITY.format(_by_joint(velocities, mechanism.names)) if velocities else _NO_VELOCITY,
        tracking=_TRACKING.format(_by_joint(tracking, mechanism.names)) if tracking else _NO_TRACKING,
        delay=DELAY_S,
        preset=_by_joint(presets, mechanism.driven_names),
        torque_limits="" if actuation.is_servoed else "# torque = 10\n# torque_rate = 1000\n# continuous_torque = 5\n",
    )
    with writing(out) as path:
        path.write_text(text, encoding="utf-8")
    wants = {"reference.columns": list(guesses), "model.locked": absent}
    wants["limits.torque"] = unlimited
    if is_urdf(Path(model)):
        wants["limits.velocity"] = [name for name in mechanism.names if name not in velocities]
    unsettled = [f"{key} for {', '.join(names)}" for key, names in wants.items() if names]
    if options.fixed_base:
        unsettled.append("the robot on a stand: its base is taken as fixed (model.fixed_base)")
    if mode is None and actuation.is_servoed:
        unsettled.append("--mode torque if the robot takes torques: the model has only servos, so the mode is position")
    return unsettled


def _in_its_own_mode(model: Path, options: ModelOptions) -> Mechanism:
    try:
        return load_mechanism(model, "position", options)
    except InputError:  # not all of its actuators are position servos
        return load_mechanism(model, "torque", options)


def _rest_pose(model: Path, whole: Mechanism, joints: Sequence[str]) -> dict[str, float]:
    """From the model's first keyframe, or else as it is drawn, but within the joints' ranges."""
    if not joints:
        return {}
    drawn = read_spec(model, whole.options)[0].compile()
    pose = drawn.key_qpos[0] if drawn.nkey else drawn.qpos0
    return {
        joint.name: min(max(float(pose[drawn.joint(joint.name).qposadr[0]]), joint.lower), joint.upper)
        for joint in whole.measured
        if joint.name in joints
    }


def _locked(locked: Mapping[str, float], guesses: Mapping[str, str]) -> str:
    return _LOCKED.format(_table(locked)) if locked else _NOT_LOCKED * ("" in guesses.values())


def _may_be_degrees(recording: Recording, column: str) -> bool:
    """A file whose numbers stay within a turn gets no such hint, which would only shrink its motion 57 times."""
    return any(
        channel.unit == UNSTATED or (channel.unit == UNKNOWN and (abs(channel.values) > math.tau).any())
        for channel in recording.channels
        if not column or fold(channel.name) == fold(column)
    )


def _feedback(mechanism: Mechanism) -> str:
    return _FEEDBACK if mechanism.is_fully_actuated else _WEIGHTS


def _presets(mechanism: Mechanism) -> dict[str, str]:
    """A rig with free joints has to swing, so it is built with direct drives."""
    geared = {"rad": "geared-arm", "m": "ball-screw"}
    joints = [mechanism.measured[joint] for joint in mechanism.driven]
    return {joint.name: geared[joint.unit] if mechanism.is_fully_actuated else "linear-motor" for joint in joints}


def _tracking(mechanism: Mechanism, table: dict[str, Any], presets: dict[str, Any]) -> dict[str, float]:
    """Empty where there is nothing to go by: with free joints, or a motion that `check` has yet to ask about."""
    if not mechanism.is_fully_actuated:
        return {}
    model = Model("nominal", mechanism, mechanism.model, DELAY_S)
    try:
        motion = survey_motion(read_section(Experiment, table, Path()), model)
    except InputError:
        return {}
    bandwidth = None if actuation_of(model).is_servoed else BANDWIDTH_RAD_S
    limits = tracking_limits(model, motion, JointEffects(preset=presets), bandwidth)
    return {name: float(f"{limit:.2g}") for name, limit in zip(mechanism.names, limits, strict=True)}


def _by_joint(values: Mapping[str, Any], names: Sequence[str]) -> str:
    """One value if all of `names` share it, or else a table."""
    if len(values) == len(names) and len(set(values.values())) == 1:
        return _quote(values[names[0]])
    return _table(values)


def _table(values: Mapping[str, Any]) -> str:
    return "{ " + ", ".join(f"{_quote(name)} = {_quote(value)}" for name, value in values.items()) + " }"


def _columns(guesses: Mapping[str, str]) -> str:
    if not guesses:
        return ""
    lines = [
        "",
        "# The file's columns are not named as these joints are. Check each guess, and take its # away.",
        "[reference.columns]",
        *(f"# {_quote(joint)} = {_quote(column)}" for joint, column in guesses.items()),
    ]
    return "\n".join([*lines, ""])


def _quote(value: Any) -> str:
    """JSON's strings and numbers are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
