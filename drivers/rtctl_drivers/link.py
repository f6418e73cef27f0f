"""Sends and receives frames from compiled code, on a socket that pyzmq opened."""

from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import NDArray

from rtctl_drivers.clock import Timespec, monotonic, new_timespec, set_timespec
from rtctl_drivers.frames import Bytes, Frame, decode
from rtctl_native.foreign import ADDRESS, INT, SIZE, external
from rtctl_native.kernels import kernel
from rtctl_native.zeromq import zmq_recv, zmq_send

poll = external(None, "ppoll", INT, ADDRESS, SIZE, ADDRESS, ADDRESS)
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
    return zmq_send(link.socket, link.outgoing.ctypes.data, len(link.outgoing), _DONTWAIT) >= 0


@kernel
def receive(link: Link, deadline: float) -> bool:
    """Wait for a well-formed frame until `deadline` on the monotonic clock.

    ZeroMQ's own timeouts count whole milliseconds, so this waits on the socket's descriptor.
    """
    while True:
        size = zmq_recv(link.socket, link.received.ctypes.data, len(link.received), _DONTWAIT)
        if decode(link.received, size, link.incoming):
            return True
        remaining = deadline - monotonic(link.timespec)
        if not remaining > 0.0:
            return False
        if size < 0:
            poll(link.pollfd.ctypes.data, 1, set_timespec(link.timespec, remaining), 0)
