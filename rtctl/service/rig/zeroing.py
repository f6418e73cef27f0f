"""Lines a device's zero up with the model's, from a pose in which a person holds the unpowered rig."""

import math
from collections.abc import Mapping
from pathlib import Path

from rtctl.config.experiment import load_experiment
from rtctl.service.rig.rig import driver_config
from rtctl.service.study.participation import plan_for_participant
from rtctl_drivers.registry import find_driver
from rtctl_drivers.section import per_joint
from rtctl_safety.errors import InputError, about


def find_zeros(experiment: str | Path, pose: Mapping[str, float] | None = None) -> dict[str, float]:
    """Each joint's `zero`, if the rig now stands at `pose` in the model. A joint that it leaves out stands at 0."""
    path = Path(experiment)
    planned = plan_for_participant(path, load_experiment(path))
    with about(path):
        order = driver_config(planned, 0)
        find = getattr(find_driver(order.settings["kind"]), "find_zeros", None)
        if find is None:
            raise InputError(f"the driver {order.settings['kind']} cannot find its zeros")
        angles = dict(zip(planned.names, per_joint(dict(pose or {}), planned.names, "pose", 0.0), strict=True))
        for name, angle in angles.items():
            if not abs(angle) <= math.tau:
                raise InputError(f"pose.{name} should be in radians and within one turn, not {angle:g}")
        return find(order, angles)
