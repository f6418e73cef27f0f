"""Sends and receives frames from compiled code, on a socket that pyzmq opened."""

from typing import Any, NamedTuple

import numpy as np
import zmq
from numba import types
from numpy.typing import NDArray
from zmq.backend.cython import _zmq

from rtctl_drivers.frames import Bytes, Frame, decode
from rtctl_drivers.native import ADDRESS, INT, Timespec, external, monotonic, new_timespec, set_timespec
from rtctl_safety.compiled import kernel

_zmq_send = external(_zmq.__file__, "zmq_send", INT, ADDRESS, ADDRESS, types.uintp, INT)
_zmq_recv = external(_zmq.__file__, "zmq_recv", INT, ADDRESS, ADDRESS, types.uintp, INT)
poll = external(None, "ppoll", INT, ADDRESS, types.ulong, ADDRESS, ADDRESS)
_DONTWAIT = int(zmq.DONTWAIT)
_POLLIN = 1


class Link(NamedTuple):
    socket: int
    outgoing: Bytes
    incoming: Bytes
    received: Bytes
    pollfd: NDArray[np.int32]
    timespec: Timespec


def new_link(socket: zmq.Socket[Any] | None, outgoing: Frame, incoming: Frame) -> Link:
    """Without a socket, the link is only good for compiling against."""
    address, descriptor = (socket.underlying, socket.FD) if socket else (0, -1)
    pollfd = np.array([descriptor, _POLLIN], np.int32)
    received = np.zeros_like(incoming.message)
    return Link(address, outgoing.message, incoming.message, received, pollfd, new_timespec())


@kernel
def send(link: Link) -> bool:
    """Never blocks: a frame that the peer has no room for is dropped."""
    return _zmq_send(link.socket, link.outgoing.ctypes.data, len(link.outgoing), _DONTWAIT) >= 0


@kernel
def receive(link: Link, deadline: float) -> bool:
    """Wait for a well-formed frame until `deadline` on the monotonic clock.

    ZeroMQ's own timeouts count whole milliseconds, so this waits on the socket's descriptor.
    """
    while True:
        size = _zmq_recv(link.socket, link.received.ctypes.data, len(link.received), _DONTWAIT)
        if decode(link.received, size, link.incoming):
            return True
        remaining = deadline - monotonic(link.timespec)
        if not remaining > 0.0:
            return False
        if size < 0:
            poll(link.pollfd.ctypes.data, 1, set_timespec(link.timespec, remaining), 0)
