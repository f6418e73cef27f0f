"""A ROS 1 or ROS 2 JointTrajectory as YAML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rtctl.motion.formats.ros_joints import FIELDS, joint_channels
from rtctl.motion.formats.text import read_text
from rtctl.motion.recording import ReadOptions, Recording
from rtctl.motion.size import MAX_YAML_BYTES, check_shape, check_size
from rtctl_safety.errors import InputError

# A goal, a service reply or a MoveIt plan wraps the trajectory in a few mappings.
_MAX_WRAPPERS = 4
_SECONDS_PER = {"sec": 1.0, "secs": 1.0, "nanosec": 1e-9, "nsec": 1e-9, "nsecs": 1e-9}


class _Loader(yaml.CBaseLoader):
    """Keeps scalars as strings, since YAML 1.1 takes `1e-05` for a word and a joint named `no` for false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated in this mapping", problem_mark=node.start_mark)
        return mapping


def read(path: Path, options: ReadOptions) -> Recording:
    check_size(path, path.stat().st_size, MAX_YAML_BYTES, "bytes of YAML")
    found = [trajectory for document in _documents(path) for trajectory in _trajectories(document, _MAX_WRAPPERS)]
    if len(found) != 1:
        raise InputError(f"{path}: expected one JointTrajectory (joint_names and points), and found {len(found)}")
    names, points = found[0]["joint_names"], found[0]["points"]
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names) and isinstance(points, list)):
        raise InputError(f"{path}: joint_names should be a list of names, and points a list of points")
    check_shape(path, len(points), len(FIELDS) * len(names))

    time, samples = np.empty(len(points)), []
    for index, point in enumerate(points):
        try:
            time[index], sample = _point(point)
        except ValueError as error:
            hint = "; is the file truncated?" if index == len(points) - 1 else ""
            raise InputError(f"{path}, sample {index + 1}: {error}{hint}") from error
        samples.append(sample)
    return Recording(path, time, joint_channels(str(path), [name.strip() for name in names], samples), waypoints=True)


def _documents(path: Path) -> list[Any]:
    try:
        return list(yaml.load_all(read_text(path), _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: broken or truncated YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: broken YAML: {error}") from error


def _trajectories(node: Any, wrappers: int) -> Iterator[dict[str, Any]]:
    if not isinstance(node, dict):
        return
    if "joint_names" in node and "points" in node:
        yield node
    elif wrappers:
        # MoveIt puts an unused trajectory of another type beside the real one.
        for key in node.keys() - {"multi_dof_joint_trajectory", "multi_dof_trajectory"}:
            yield from _trajectories(node[key], wrappers - 1)


def _point(point: Any) -> tuple[float, dict[str, list[float]]]:
    for key in ("positions", "time_from_start"):
        if not isinstance(point, dict) or not point.get(key):
            raise ValueError(f"the point has no {key}")
    sample = {}
    for field in FIELDS:
        if not isinstance(values := point.get(field) or [], list):
            raise ValueError(f"{field} should be a list of numbers")
        sample[field] = [_number(value, field) for value in values]

    stamp = point["time_from_start"]
    parts = stamp if isinstance(stamp, dict) else {"sec": stamp}
    if strangers := parts.keys() - _SECONDS_PER.keys():
        raise ValueError(f"time_from_start has {min(strangers)!r} where sec and nanosec belong")
    return sum(_SECONDS_PER[key] * _number(value, key) for key, value in parts.items()), sample


def _number(value: Any, field: str) -> float:
    try:
        return float("nan" if value in (".nan", ".NaN") else value)
    except (TypeError, ValueError):
        shown = repr(value[:40]) if isinstance(value, str) else "a nested value"
        raise ValueError(f"{shown} in {field} is not a number") from None
