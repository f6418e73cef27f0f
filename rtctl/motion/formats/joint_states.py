"""From the JointState messages on one topic, which may have several publishers and arrive late, to one recording."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.motion.formats.ros_joints import joint_channels, nanoseconds
from rtctl.motion.recording import Channel, Floats, Recording
from rtctl_safety.errors import InputError

_TURNS_TAKEN = 4  # how often the sender must change before there are two publishers, and not one that is starting up
_LATE_SHARE = 0.05  # of the messages: if more are out of order, a clock was reset or there are two
_LOST_STEPS = 4  # a pause of this many usual steps is lost data


class Received(NamedTuple):
    message: Any
    at_ns: int
    caller: str | None  # only ROS 1 records who published


def by_publisher(messages: list[Received]) -> list[list[Received]]:
    """An arm and its gripper often share a topic. So may a driver and a stray joint_state_publisher."""
    streams = []
    for alike in _grouped(messages, [frozenset(one.message.name) for one in messages]):
        marks = [(caller, m.header.frame_id, len(m.velocity), len(m.effort)) for m, _, caller in alike]
        take_turns = sum(a != b for a, b in pairwise(marks)) >= _TURNS_TAKEN
        streams += _grouped(alike, marks) if take_turns else [alike]
    return streams


def _grouped(messages: list[Received], keys: list[Any]) -> list[list[Received]]:
    groups: dict[Hashable, list[Received]] = defaultdict(list)
    for key, received in zip(keys, messages, strict=True):
        groups[key].append(received)
    return list(groups.values())


def share_no_joint(streams: list[list[Received]]) -> bool:
    names = [name for stream in streams for name in set(stream[0].message.name)]
    return len(names) == len(set(names))


def read_states(path: Path, topic: str, streams: list[list[Received]], options: ReadOptions) -> Recording:
    """On the clock of the publisher with the most joints."""
    main, *others = sorted(streams, key=lambda stream: (-len(stream[0].message.name), -len(stream)))
    stamped = all(any(nanoseconds(one.message.header.stamp) for one in stream) for stream in streams)
    # Subtracted as integers: a float holds today's date only to a quarter of a microsecond.
    origin = nanoseconds(main[0].message.header.stamp) if stamped else main[0].at_ns
    whole = _stream(path, topic, main, stamped, origin, None if others else options.sample_rate_hz)
    for other in (_stream(path, topic, stream, stamped, origin, None) for stream in others):
        channels = [channel._replace(values=_at(whole.time, other.time, channel.values)) for channel in other.channels]
        whole = replace(whole, channels=[*whole.channels, *channels])
    if others and options.sample_rate_hz:
        whole = replace(whole, time=np.arange(len(whole.time)) / options.sample_rate_hz)
    return whole


def _stream(
    path: Path, topic: str, messages: list[Received], stamped: bool, origin: int, rate_hz: float | None
) -> Recording:
    names = messages[0].message.name
    samples = []
    for message, *_ in messages:
        sample = {"positions": message.position, "velocities": message.velocity, "effort": message.effort}
        if message.name != names:
            order = [message.name.index(name) for name in names]
            sample = {field: row[order] if len(row) == len(order) else row for field, row in sample.items()}
        samples.append(sample)
    channels = joint_channels(f"{path}, {topic}", names, samples)
    if rate_hz:
        return Recording(path, np.arange(len(samples)) / rate_hz, channels, notes=[f"topic {topic}, timed by the rate"])
    stamps = np.array([nanoseconds(one.message.header.stamp) if stamped else one.at_ns for one in messages])
    clock = "header stamps" if stamped else "times of receipt, as the stamps are all zero"
    rows, notes = _in_order(f"{path}, {topic}", (stamps - origin) / 1e9)
    channels = [Channel(name, unit, values[rows]) for name, unit, values in channels]
    return Recording(path, (stamps[rows] - origin) / 1e9, channels, notes=[f"topic {topic}, timed by {clock}", *notes])


def _in_order(place: str, time: Floats) -> tuple[np.ndarray, list[str]]:
    """A message that came late goes back to the hole that it left. One whose stamp fits no hole is left out."""
    if (np.diff(time) >= 0).all():
        return np.arange(len(time)), []
    padded = np.r_[-np.inf, time, np.inf, np.inf]
    ahead = (time > padded[2:-1]) & (time > padded[3:]) & (padded[2:-1] >= padded[:-3])
    stray = ahead | (time < np.maximum.accumulate(np.where(ahead, -np.inf, time)))
    if stray.sum() > max(1, _LATE_SHARE * len(time)) or (~stray).sum() < 2:
        raise InputError(
            f"{place}, sample {stray.argmax() + 1}: time runs backward, and {stray.sum()} of {len(time)} stamps are "
            "out of order; a clock was reset, or two nodes publish these joints, so record the topic again"
        )
    kept = time[~stray]
    usual, after = np.median(np.diff(kept)), np.clip(np.searchsorted(kept, time), 1, len(kept) - 1)
    in_a_hole = np.minimum(time - kept[after - 1], kept[after] - time) > 0.6 * usual
    rows = np.flatnonzero(~stray | in_a_hole)
    note = f"{stray.sum()} stamps were out of order, and {len(time) - len(rows)} of those messages are left out"
    return rows[np.argsort(time[rows], kind="stable")], [note]


def _at(times: Floats, own: Floats, values: Floats) -> Floats:
    """Another publisher's values at these times, and NaN where it was silent."""
    from scipy.interpolate import CubicSpline

    own, first = np.unique(own[np.isfinite(values)], return_index=True)
    if len(own) < 2:
        return np.full(len(times), np.nan)
    usual, after = np.median(np.diff(own)), np.clip(np.searchsorted(own, times), 1, len(own) - 1)
    heard = (
        (own[after] - own[after - 1] <= _LOST_STEPS * usual) & (own[0] - usual <= times) & (times <= own[-1] + usual)
    )
    return np.where(heard, CubicSpline(own, values[np.isfinite(values)][first])(times), np.nan)
