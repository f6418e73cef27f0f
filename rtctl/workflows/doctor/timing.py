"""Measures the real pacer and a ZeroMQ round trip, placed as the driver and the loop of a run are."""

import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import zmq

from rtctl.service.recording.assess import MAX_GAP_S
from rtctl_drivers.clock import monotonic
from rtctl_drivers.exchange import ANSWER_SHARE
from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_drivers.link import Link, new_link, receive, send
from rtctl_drivers.pacer import Pacer, new_pacer, wait_for_tick
from rtctl_drivers.realtime import Placement, claim
from rtctl_drivers.sockets import CONTROLLER, DRIVER, Address, open_socket
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, Records, record
from rtctl_safety.errors import RunError

JOINTS = 7  # sets the size of the frames
MAX_MISSED_SHARE = 0.01
SILENCE_S = 2.0
TICK = record(due=REAL, woke=REAL, answered=REAL)


@dataclass(frozen=True)
class Timing:
    rate_hz: float
    holds: bool
    missed_share: float
    longest_gap_s: float
    lateness_median_s: float
    lateness_p99_s: float
    round_trip_median_s: float
    round_trip_p99_s: float


def judge(ticks: Records, rate_hz: float) -> Timing:
    """A tick is missed if it was skipped, or answered too late for the driver to wait."""
    period = 1 / rate_hz
    lateness, round_trip = ticks["woke"] - ticks["due"], ticks["answered"] - ticks["woke"]
    met = ticks["answered"] - ticks["due"] <= ANSWER_SHARE * period
    due = round((ticks["due"][-1] - ticks["due"][0]) / period) + 1
    missed = 1 - np.count_nonzero(met) / due
    fresh = np.r_[ticks["due"][0] - period, ticks["due"][met], max(ticks["answered"][-1], ticks["due"][-1] + period)]
    gap = max(0.0, float(np.diff(fresh).max()) - period)
    figures = np.percentile([lateness, round_trip], [50, 99], axis=1).T.ravel().tolist()
    return Timing(rate_hz, bool(missed <= MAX_MISSED_SHARE and gap <= MAX_GAP_S), float(missed), gap, *figures)


def measure(rate_hz: float, seconds: float, placement: Placement) -> tuple[Timing, list[str]]:
    """Also returns what the system refused. Both ends are threads that hold no GIL, and end with the measurement."""
    ticks = np.zeros(math.ceil(seconds * rate_hz) + 1, TICK)
    idle = new_link(None, *_frames())
    _pace(idle, new_pacer(1.0), ticks[:0], 0.0)  # compiled here, and not at real-time priority
    _answer(idle, 0.0)
    with tempfile.TemporaryDirectory(prefix="rtctl-") as folder, ThreadPoolExecutor(2) as threads:
        address = Address(f"ipc://{folder}/d")
        loop = threads.submit(_be_the_loop, address, placement, seconds)
        count = threads.submit(_be_the_driver, address, placement, ticks, 1 / rate_hz, seconds).result()
    if not count:
        raise RunError(f"no frame came back over a local socket within {SILENCE_S:g} s")
    return judge(ticks[:count], rate_hz), loop.result()


def _frames() -> tuple[Frame, Frame]:
    return Frame(sample_layout(JOINTS, JOINTS)), Frame(command_layout(JOINTS, JOINTS))


def _be_the_driver(address: Address, placement: Placement, ticks: Records, period: float, seconds: float) -> int:
    claim(placement)
    with open_socket(address, DRIVER, zmq.PAIR) as socket:
        socket.poll(round(1e3 * SILENCE_S), zmq.POLLOUT)
        return _pace(new_link(socket, *_frames()), new_pacer(period), ticks, seconds)


def _be_the_loop(address: Address, placement: Placement, seconds: float) -> list[str]:
    refused = claim(placement)
    with open_socket(address, CONTROLLER, zmq.PAIR) as socket:
        socket.poll(round(1e3 * SILENCE_S))
        _answer(new_link(socket, *reversed(_frames())), seconds + 0.1)
    return refused


@kernel
def _pace(link: Link, pacer: Pacer, ticks: Records, seconds: float) -> int:
    for count in range(len(ticks)):
        tick = ticks[count]
        tick.woke = wait_for_tick(pacer)
        tick.due = pacer.head.origin + pacer.head.tick * pacer.head.period
        send(link)
        answered = receive(link, tick.woke + SILENCE_S)
        tick.answered = monotonic(link.timespec)
        if not answered or tick.answered > pacer.head.origin + seconds:
            return count + 1 if answered or count else 0
    return len(ticks)


@kernel
def _answer(link: Link, seconds: float) -> None:
    end = monotonic(link.timespec) + seconds
    while monotonic(link.timespec) < end and receive(link, end):
        send(link)
