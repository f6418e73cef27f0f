"""A ROS 1 or ROS 2 JointTrajectory as YAML."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.ros_joints import FIELDS, joint_channels, waypoint_times
from rtctl.motion.formats.text import read_text
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_YAML_BYTES, check_shape, check_size
from rtctl_safety.errors import InputError

# A goal, a service reply or a MoveIt plan wraps the trajectory in a few mappings and lists.
_MAX_WRAPPERS = 7
# MoveIt puts other trajectories beside the real one: of another type, and of a gripper's release.
_UNUSED = ("multi_dof_joint_trajectory", "multi_dof_trajectory", "detach_posture")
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
    plan = _chosen(path, _trajectories(_documents(path)), options.topic)
    names, points = plan["joint_names"], plan["points"]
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
    if np.isnan(time[-1:]).any() and np.isfinite(time).any():
        raise InputError(f"{path}, sample {len(time)}: the point has no time_from_start; is the file truncated?")
    time = waypoint_times(str(path), time, options.sample_rate_hz)
    return Recording(path, time, joint_channels(str(path), [name.strip() for name in names], samples), waypoints=True)


def _documents(path: Path) -> list[Any]:
    try:
        return list(yaml.load_all(read_text(path), _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: broken or truncated YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: broken YAML: {error}") from error


def _trajectories(documents: list[Any]) -> list[dict[str, Any]]:
    """In the file's order. An alias is followed once, since a few of them could stand for billions."""
    found, seen = [], set()

    def search(node: Any, wrappers: int) -> None:
        if not isinstance(node, dict | list) or id(node) in seen:
            return
        seen.add(id(node))
        if isinstance(node, dict) and "joint_names" in node and "points" in node:
            found.append(node)
        elif wrappers:
            for key, child in node.items() if isinstance(node, dict) else enumerate(node):
                if key not in _UNUSED:
                    search(child, wrappers - 1)

    search(documents, _MAX_WRAPPERS)
    return [plan for plan in found if plan["points"]] or found[:1]


def _chosen(path: Path, found: list[dict[str, Any]], topic: str | None) -> dict[str, Any]:
    if not found:
        raise InputError(f"{path}: expected a JointTrajectory (joint_names and points), and found none")
    number = (topic or "").partition("#")[2] if len(found) > 1 else "1"
    if not (number.isdecimal() and 1 <= int(number) <= len(found)):
        raise InputError(f'{path}: it holds {len(found)} trajectories; set reference.topic to "#1" to "#{len(found)}"')
    return found[int(number) - 1]


def _point(point: Any) -> tuple[float, dict[str, list[float]]]:
    if not isinstance(point, dict) or not point.get("positions"):
        raise ValueError("the point has no positions")
    sample = {}
    for field in FIELDS:
        if not isinstance(values := point.get(field) or [], list):
            raise ValueError(f"{field} should be a list of numbers")
        sample[field] = [_number(value, field) for value in values]

    stamp = point.get("time_from_start") or "nan"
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
