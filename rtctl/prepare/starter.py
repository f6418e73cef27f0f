"""Writes a commented experiment for a model and a motion."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rtctl.analysis.output import writing
from rtctl.motion import Recording, read_recording
from rtctl.motion.recording import fold
from rtctl_drivers.mechanism import CommandMode, Mechanism, load_mechanism
from rtctl_safety.errors import InputError

_TEMPLATE = """\
# SI units and radians. Paths are relative to this file. `rtctl check` validates it without moving anything.
rate_hz = 1000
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
# velocity = 2.0
{torque_limits}
# The simulator, with the model as its plant. Name a plant that differs from the model to see learning work.
[driver]
kind = "sim"
plant = {model}
command_delay_s = 0.002
"""
_FEEDBACK = """
[feedback]
bandwidth_rad_s = 20   # higher is stiffer, and bears less delay
"""
_WEIGHTS = """
# There are fewer motors than joints, so the feedback takes weights.
[feedback]
position_weight = 10
velocity_weight = 0.3
effort_weight = 1
"""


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
    text = _TEMPLATE.format(
        mode=_quote(mode),
        model=_quote(os.path.relpath(Path(model).resolve(), out.resolve().parent)),
        motion=_quote(os.path.relpath(Path(motion).resolve(), out.resolve().parent)),
        columns="".join(f"{key} = {_quote(value)}\n" for key, value in given.items()) + _columns(missing, recording),
        feedback=_feedback(mechanism) if mode == "torque" else "",
        step_unit=", as a share of the torque limit" if mode == "torque" else ", in the joint's units",
        torque_limits="# torque = 10\n# torque_rate = 1000\n# continuous_torque = 5\n" if mode == "torque" else "",
    )
    with writing(out) as path:
        path.write_text(text, encoding="utf-8")
    wants = {"reference.columns": missing, "limits.torque": unlimited}
    return [f"{key} for {', '.join(names)}" for key, names in wants.items() if names]


def _feedback(mechanism: Mechanism) -> str:
    return _FEEDBACK if len(mechanism.commanded) == len(mechanism.measured) else _WEIGHTS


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
