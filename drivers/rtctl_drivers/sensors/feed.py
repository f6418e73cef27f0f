"""A sensor's frame, and how the driver host takes it in and estimates its clock."""

from typing import Any, NamedTuple

import numpy as np
import zmq

from rtctl_drivers.frames import VALUE, Frame
from rtctl_drivers.link import Link, new_link, receive
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, Records, Vector, record
from rtctl_safety.limits import Role
from rtctl_safety.signals import RELEASED_ABOVE

CLOCK_DRIFT = 1e-4  # how fast two quartz clocks may part
MOST_FRAMES = 16  # from one sensor in one tick, so that a flood cannot delay it either


def sensor_layout(channels: int) -> np.dtype[Any]:
    return record(time=REAL, values=(VALUE, (channels,)))


class Feed(NamedTuple):
    """The host's end of one sensor."""

    link: Link
    reading: Vector  # its time, then its values
    signals: Records  # where they go in the sample
    limits: Records  # theirs


def new_feed(socket: zmq.Socket[bytes] | None, signals: Records, limits: Records) -> Feed:
    frame = Frame(sensor_layout(len(signals)))
    return Feed(new_link(socket, frame, frame), frame.words.view(np.float64), signals, limits)


@kernel
def listen(feed: Feed, now: float) -> None:
    """Take what has arrived, without waiting. A press of the stop is never overtaken by the readings behind it."""
    for _ in range(MOST_FRAMES):
        if not receive(feed.link, 0.0):
            return
        was_pressed = _is_pressed(feed)
        place_reading(feed.reading, feed.signals, now)
        if _is_pressed(feed) and not was_pressed:
            return


@kernel
def _is_pressed(feed: Feed) -> bool:
    pressed = False
    for index in range(len(feed.signals)):
        pressed |= feed.limits[index].role == Role.STOP and not feed.signals[index].value > RELEASED_ABOVE
    return pressed


@kernel
def place_reading(reading: Vector, signals: Records, now: float) -> None:
    """The reading that came fastest shows the clocks' offset best. A repeated or older one is not news."""
    first, stamp = signals[0], reading[0]
    if not np.isfinite(stamp) or stamp + first.offset <= first.time:
        return
    offset = now - stamp
    if np.isfinite(first.time):
        offset = min(offset, first.offset + CLOCK_DRIFT * (stamp + first.offset - first.time))
    for index in range(len(signals)):
        signals[index].value, signals[index].time, signals[index].offset = reading[1 + index], stamp + offset, offset
