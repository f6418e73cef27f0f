"""JointState and JointTrajectory messages in a rosbag2 folder, .db3 file or .mcap file."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from rtctl.motion.formats.ros_joints import joint_channels
from rtctl.motion.recording import ReadOptions, Recording
from rtctl.motion.size import MAX_BAG_MESSAGES, check_size
from rtctl_safety.errors import InputError

_STATE, _TRAJECTORY = "sensor_msgs/msg/JointState", "trajectory_msgs/msg/JointTrajectory"
# A message and the time in nanoseconds at which the recorder received it.
Received = tuple[Any, int]


def read(path: Path, options: ReadOptions) -> Recording:
    for database in path.glob("*.db3") if path.is_dir() else [path] * (path.suffix == ".db3"):
        _check_database_is_whole(database)
    wanted, _, number = (options.topic or "").partition("#")
    try:
        topic, messages = _read_topic(path, wanted)
    except InputError:
        raise
    except Exception as error:  # SQLite, MCAP, zstd and the CDR decoder each raise their own kinds.
        raise InputError(f"{path}: the bag is truncated or damaged: {error}") from error

    is_state = messages[0][0].__msgtype__ == _STATE
    motions = _by_joint_set(messages) if is_state else _distinct_trajectories(messages)
    if len(motions) == 1 and not number:
        number = "1"
    if not (number.isdecimal() and 1 <= int(number) <= len(motions)):
        kinds = "sets of joints" if is_state else "trajectories"
        listing = [f'"{topic}#{i}" ({_outline(motion)})' for i, motion in enumerate(motions[:8], 1)]
        raise InputError(
            f"{path}: {topic} carries {len(motions)} {kinds}; set reference.topic to one, such as {', '.join(listing)}"
        )
    chosen = motions[int(number) - 1]
    return _states(path, topic, chosen, options) if is_state else _trajectory(path, topic, chosen[0][0])


def _check_database_is_whole(path: Path) -> None:
    """SQLite reads the lost part of a cut page as zeros, and rosbags ignores the write-ahead log."""
    log = path.with_name(f"{path.name}-wal")
    if log.is_file() and log.stat().st_size:
        raise InputError(
            f"{path}: the recording was not closed, and its last messages are in {log.name}; "
            "stop the recorder, or merge them with sqlite3's 'PRAGMA wal_checkpoint(TRUNCATE)'"
        )
    with path.open("rb") as file:
        page_bytes, pages = struct.unpack_from(">16xH10xI", file.read(32).ljust(32, b"\xff"))
    if path.stat().st_size < page_bytes * pages:
        raise InputError(f"{path}: the bag is truncated or damaged: it is shorter than its header says")


def _read_topic(path: Path, wanted: str) -> tuple[str, list[Received]]:
    with Reader(path) as reader:
        usable = [c for c in reader.connections if c.msgtype in (_STATE, _TRAJECTORY) and c.msgcount]
        topics = sorted({c.topic for c in usable})
        if not topics:
            others = ", ".join(sorted(reader.topics)) or "none"
            raise InputError(f"{path}: no JointState or JointTrajectory messages; its topics are {others}")
        matching = [topic for topic in topics if wanted.strip("/") in ("", topic.strip("/"))]
        if len(matching) != 1:
            raise InputError(f"{path}: set reference.topic to one of its joint topics: {', '.join(topics)}")
        connections = [c for c in usable if c.topic == matching[0]]
        promised = sum(c.msgcount for c in connections)
        check_size(path, promised, MAX_BAG_MESSAGES, "messages")
        # Both types are the same in every ROS 2 release, and older bags carry no definitions.
        decode = get_typestore(Stores.LATEST).deserialize_cdr
        messages = [(decode(raw, c.msgtype), received) for c, received, raw in reader.messages(connections)]
    if len(messages) < promised:
        raise InputError(f"{path}: the bag is truncated: {matching[0]} has {len(messages)} of {promised} messages")
    return matching[0], messages


def _by_joint_set(messages: list[Received]) -> list[list[Received]]:
    """An arm and its gripper often publish on one topic, each on its own clock."""
    groups = defaultdict(list)
    for received in messages:
        groups[frozenset(received[0].name)].append(received)
    return list(groups.values())


def _distinct_trajectories(messages: list[Received]) -> list[list[Received]]:
    groups = defaultdict(list)
    for message, received in messages:
        points = tuple((_nanoseconds(p.time_from_start), p.positions.tobytes()) for p in message.points)
        groups[tuple(message.joint_names), points].append((message, received))
    return list(groups.values())


def _outline(motion: list[Received]) -> str:
    message = motion[0][0]
    return ", ".join(message.name) if message.__msgtype__ == _STATE else f"{len(message.points)} points"


def _nanoseconds(stamp: Any) -> int:
    return stamp.sec * 1_000_000_000 + stamp.nanosec


def _states(path: Path, topic: str, messages: list[Received], options: ReadOptions) -> Recording:
    names = messages[0][0].name
    samples = []
    for message, _ in messages:
        sample = {"positions": message.position, "velocities": message.velocity, "effort": message.effort}
        if message.name != names:
            order = [message.name.index(name) for name in names]
            sample = {field: row[order] if len(row) == len(order) else row for field, row in sample.items()}
        samples.append(sample)

    clock, stamps = "header stamps", np.array([_nanoseconds(message.header.stamp) for message, _ in messages])
    if not stamps.any():
        clock, stamps = "times of receipt, as the stamps are all zero", np.array([at for _, at in messages])
    # Subtract as integers: a float holds today's date only to a quarter of a microsecond.
    time = (stamps - stamps[0]) / 1e9
    if options.sample_rate_hz:
        clock, time = "sample_rate_hz", np.arange(len(time)) / options.sample_rate_hz
    channels = joint_channels(f"{path}, {topic}", names, samples)
    return Recording(path, time, channels, notes=[f"topic {topic}, timed by {clock}"])


def _trajectory(path: Path, topic: str, message: Any) -> Recording:
    time = np.array([_nanoseconds(point.time_from_start) for point in message.points]) / 1e9
    channels = joint_channels(f"{path}, {topic}", message.joint_names, [vars(point) for point in message.points])
    return Recording(path, time, channels, notes=[f"topic {topic}"], waypoints=True)
