"""ROS's joint messages as channels. Shared by the YAML and bag readers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rtctl.motion.recording import Channel, Floats
from rtctl.motion.units import RAD_OR_M
from rtctl_safety.errors import InputError

# JointTrajectoryPoint's fields, with the suffix and unit of their channels. Positions take the bare name.
FIELDS = {
    "positions": ("", RAD_OR_M),
    "velocities": (".velocity", "rad/s or m/s"),
    "accelerations": (".acceleration", "rad/s^2 or m/s^2"),
    "effort": (".effort", "N m or N"),
}


def nanoseconds(stamp: Any) -> int:
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def waypoint_times(place: str, times: Floats, rate_hz: float | None) -> Floats:
    """A path that has not been through a time parameterisation has no times, or only zeros."""
    if len(times) < 2 or np.nan_to_num(times).any():
        return times
    if not rate_hz:
        raise InputError(
            f"{place}: its points have no time_from_start; set reference.sample_rate_hz to space them evenly"
        )
    return np.arange(len(times)) / rate_hz


def joint_channels(
    place: str, names: Sequence[str], samples: Sequence[Mapping[str, Sequence[ArrayLike]]]
) -> list[Channel]:
    """Each sample maps FIELDS to one value per name. ROS leaves a field empty when it has none."""
    channels = []
    for field, (suffix, unit) in FIELDS.items():
        if not any(len(sample.get(field, ())) for sample in samples):
            continue
        table = np.full((len(samples), len(names)), np.nan)
        for index, sample in enumerate(samples):
            row = sample.get(field, ())
            if len(row) == len(names):
                table[index] = row
            elif len(row):
                raise InputError(f"{place}, sample {index + 1}: {len(row)} {field} for {len(names)} joint names")
        channels += [Channel(name + suffix, unit, column) for name, column in zip(names, table.T, strict=True)]
    return channels
