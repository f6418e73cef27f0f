"""JointState and JointTrajectory messages in a ROS 1 .bag, or a rosbag2 folder, .db3 file or .mcap file."""

import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.joint_states import Received, by_publisher, read_states, share_no_joint
from rtctl.motion.formats.ros_joints import joint_channels, nanoseconds, waypoint_times
from rtctl.motion.recording import Recording
from rtctl.motion.size import MAX_BAG_MESSAGES, check_size
from rtctl_safety.errors import InputError

_STATE, _TRAJECTORY = "sensor_msgs/msg/JointState", "trajectory_msgs/msg/JointTrajectory"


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
    motions = by_publisher(messages) if is_state else _distinct_trajectories(messages)
    if is_state and not number and share_no_joint(motions):
        return read_states(path, topic, motions, options)
    if len(motions) == 1 and not number:
        number = "1"
    if not (number.isdecimal() and 1 <= int(number) <= len(motions)):
        kinds = "publishers' joints" if is_state else "trajectories"
        listing = [f'"{topic}#{i}" ({_outline(motion)})' for i, motion in enumerate(motions[:8], 1)]
        raise InputError(
            f"{path}: {topic} carries {len(motions)} {kinds}; set reference.topic to one, such as {', '.join(listing)}"
        )
    chosen = motions[int(number) - 1]
    return read_states(path, topic, [chosen], options) if is_state else _trajectory(path, topic, chosen[0][0], options)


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
    is_ros1 = path.suffix.lower() == ".bag" and not path.is_dir()
    with (rosbag1 if is_ros1 else rosbag2).Reader(path) as reader:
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
        store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
        decode = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
        messages = [
            Received(decode(raw, c.msgtype), at_ns, getattr(c.ext, "callerid", None))
            for c, at_ns, raw in reader.messages(connections)
        ]
    if len(messages) < promised:
        raise InputError(f"{path}: the bag is truncated: {matching[0]} has {len(messages)} of {promised} messages")
    return matching[0], messages


def _distinct_trajectories(messages: list[Received]) -> list[list[Received]]:
    groups = defaultdict(list)
    for received in messages:
        message = received.message
        points = tuple((nanoseconds(p.time_from_start), p.positions.tobytes()) for p in message.points)
        groups[tuple(message.joint_names), points].append(received)
    return list(groups.values())


def _outline(motion: list[Received]) -> str:
    message = motion[0][0]
    if message.__msgtype__ != _STATE:
        return f"{len(message.points)} points"
    sender = f" from {motion[0].caller}" if motion[0].caller else ""
    return f"{', '.join(message.name)}: {len(motion)} messages{sender}"


def _trajectory(path: Path, topic: str, message: Any, options: ReadOptions) -> Recording:
    time = np.array([nanoseconds(point.time_from_start) for point in message.points]) / 1e9
    time = waypoint_times(f"{path}, {topic}", time, options.sample_rate_hz)
    channels = joint_channels(f"{path}, {topic}", message.joint_names, [vars(point) for point in message.points])
    return Recording(path, time, channels, notes=[f"topic {topic}"], waypoints=True)
