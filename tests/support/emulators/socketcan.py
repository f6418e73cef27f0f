"""The emulated motors behind Linux's SocketCAN, whose transmit queue belongs to the interface and not to a socket."""

import errno
import os
import socket
import struct
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.support.emulators.can_motors import CanMotors

QUEUE_FRAMES = 10
FRAME = struct.Struct("=IB3x8s")  # struct can_frame


class SocketCanMotors(CanMotors):
    """For a driver in this process: put `create_socket` in the place of python-can's own."""

    def __init__(self, model: Path, joints: Mapping[str, Any]) -> None:
        super().__init__(model, joints)
        self.queue: deque[bytes] = deque()
        self._kernel_end: socket.socket | None = None

    def create_socket(self) -> socket.socket:
        self._close_kernel_end()
        self._kernel_end, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._kernel_end.setblocking(False)
        return _RawSocket(theirs.detach(), self.queue)

    def catch_up(self) -> None:
        """With the cable out nobody acknowledges a frame, so it stays at the head of the queue."""
        with self._lock:
            super().catch_up()
            while self.queue and not self.is_deaf:
                identifier, size, data = FRAME.unpack(self.queue.popleft())
                self._deliver(identifier, data[:size])

    def pull_adapter(self) -> None:
        super().pull_adapter()
        self._close_kernel_end()

    def _close_kernel_end(self) -> None:
        with self._lock:
            if self._kernel_end:
                self._kernel_end.close()

    def _reply(self, identifier: int, reply: bytes) -> None:
        if self._kernel_end and (frame := self.spoil(FRAME.pack(identifier, len(reply), reply))):
            with suppress(OSError):  # nobody is listening
                self._kernel_end.send(frame)


class _RawSocket(socket.socket):
    def __init__(self, descriptor: int, queue: deque[bytes]) -> None:
        super().__init__(fileno=descriptor)
        self._queue = queue

    def bind(self, address: Any) -> None:
        """There is one interface."""

    def setsockopt(self, level: int, *option: Any) -> None:
        if level == socket.SOL_SOCKET:
            super().setsockopt(level, *option)

    def send(self, data: Any, flags: int = 0) -> int:
        if len(self._queue) >= QUEUE_FRAMES:
            raise OSError(errno.ENOBUFS, os.strerror(errno.ENOBUFS))
        self._queue.append(bytes(data))
        return len(data)
