"""A python-can bus whose every wait is bounded."""

import errno
import hashlib
import select
import socket
import time
from collections.abc import Iterator
from typing import Any

import can

from rtctl_drivers.devices.mit_can.settings import CanSettings
from rtctl_safety.errors import InputError

MOST_FRAMES = 1024  # taken in one go, so that a flood cannot hold the host
RETRY_S = 200e-6  # about what a frame and its reply take at 1 Mbit/s


class Bus:
    def __init__(self, settings: CanSettings, patience: float) -> None:
        self._patience = patience
        options: dict[str, Any] = {**settings.options, "bitrate": settings.bitrate, "ignore_config": True}
        self._claim = _claim(settings)
        try:
            self._bus = can.Bus(settings.channel, settings.interface, **options)
        except (can.CanError, OSError, ValueError, TypeError) as error:
            self._claim.close()
            cause = error.__cause__ or error
            raise InputError(
                f"driver.channel: cannot open {settings.channel} on {settings.interface}: {cause}"
            ) from None
        try:
            self._descriptor = self._bus.fileno()
        except NotImplementedError:
            self._descriptor = -1

    def send(self, identifier: int, data: bytes) -> None:
        if not self.offer(identifier, data, time.monotonic() + self._patience):
            raise can.CanOperationError("no motor takes its frames; check the cable and the motors' power")

    def offer(self, identifier: int, data: bytes, deadline: float) -> bool:
        """Whether the queue took the frame in time. SocketCAN does not wait for room, and cannot signal it."""
        frame = can.Message(arbitration_id=identifier, data=data, is_extended_id=False)
        while True:
            try:
                self._bus.send(frame, self._patience)
            except can.CanOperationError as error:
                if error.error_code != errno.ENOBUFS:
                    raise
                if time.monotonic() >= deadline:
                    return False
                time.sleep(RETRY_S)
            else:
                return True

    def waiting(self) -> Iterator[tuple[int, bytes]]:
        """The frames that have already come."""
        if self._descriptor < 0 or self._is_readable():
            yield from self.listen(0.0)

    def listen(self, seconds: float) -> Iterator[tuple[int, bytes]]:
        """Identifier and data of the sound standard frames that have come, or do in this time."""
        deadline = time.monotonic() + seconds
        for _ in range(MOST_FRAMES):
            frame = self._receive(max(0.0, deadline - time.monotonic()))
            if frame is not None and _is_sound(frame):
                yield frame.arbitration_id, bytes(frame.data)
            # An adapter's acknowledgement also comes back as nothing, so a descriptor knows better.
            has_more = self._is_readable() if self._descriptor >= 0 else frame is not None
            if not has_more and time.monotonic() >= deadline:
                return

    def close(self) -> None:
        with self._claim:
            self._bus.shutdown()

    def _is_readable(self) -> bool:
        return bool(select.select([self._descriptor], [], [], 0)[0])

    def _receive(self, seconds: float) -> can.Message | None:
        try:
            return self._bus.recv(seconds)
        except (ValueError, IndexError):  # a serial adapter's line was garbled
            return None


def _claim(settings: CanSettings) -> socket.socket:
    """Anyone may open a CAN bus, and a second driver would switch off the motors that the first is holding.

    The kernel frees an abstract socket's name when its owner dies, and leaves no file behind.
    """
    claim, name = socket.socket(socket.AF_UNIX), f"{settings.interface} {settings.channel}"
    try:
        claim.bind("\0rtctl-can-" + hashlib.sha256(name.encode()).hexdigest())
    except OSError as error:
        claim.close()
        raise InputError(f"driver.channel: another rtctl is using {settings.channel}") from error
    return claim


def _is_sound(frame: can.Message) -> bool:
    return frame.dlc == len(frame.data) and not (frame.is_extended_id or frame.is_error_frame or frame.is_remote_frame)
