"""The `ros2` driver. It never waits long for its bridge, so the host's watchdog outlives any fault there."""

import contextlib
import importlib.util
import select
import socket
import subprocess
import sys
import time
from typing import Any

from rtctl_drivers.devices.ros2.settings import read_settings
from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig
from rtctl_drivers.frames import Sample
from rtctl_drivers.lifeline import read_message, write_message
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError

if not importlib.util.find_spec("cyclonedds"):  # only the bridge imports it
    raise ImportError("No module named 'cyclonedds'")

MOST_BYTES, MOST_NEWS = 65536, 1024
ANSWER_SHARE, PATIENCE_SHARE = 0.5, 2.0  # of a period: the wait for the loop's answer, and for the next state
CLOSING_S = 0.5


class Ros2(Driver):
    """A robot behind ros2_control, through a forward controller."""

    _bridge: Any

    def __init__(self, config: DriverConfig) -> None:
        self._wanted, self._description = read_settings(config), self.preview(config)
        self._released, self.answer_within_s = False, ANSWER_SHARE * self._wanted.period
        self._origin = 0.0  # of the host's clock, on the monotonic one
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        with theirs:
            self._bridge = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            write_message(self._bridge.stdin, {"wanted": self._wanted.model_dump(), "descriptor": theirs.fileno()})
        news = read_message(self._bridge.stdout) or {"input_error": "the bridge to ROS ended while it was starting"}
        if "input_error" in news:
            self.close()
            raise InputError(news["input_error"])

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        """ROS does not tell the robot's limits, so they are the experiment's."""
        settings, rig = read_settings(config).settings, config.wanted
        measured = tuple(Channel(channel.name, "position", channel.unit) for channel in rig.measured)
        return Description(measured, rig.commanded, rig.rate_hz, False, settings.after_timeout or "hold")

    def describe(self) -> Description:
        return self._description

    def read(self, sample: Sample) -> bool:
        """The robot's own loop sets the pace, so that each command has most of a period to reach it."""
        began = time.monotonic()
        self._origin = self._origin or began - sample.head.time
        deadline = began + PATIENCE_SHARE * self._wanted.period
        while (left := deadline - time.monotonic()) > 0 and select.select([self._socket], [], [], left)[0]:
            measured, positions = self._newest_state()
            if time.monotonic() - measured <= self._wanted.watchdog_s:
                sample.head.time = measured - self._origin
                sample.readings["value"] = positions
                return True
        return False

    def write(self, command: Vector) -> None:
        if self._released:
            self._send(command.tolist())

    def stop(self) -> None:
        """A position stays. Otherwise silence lets the robot's timeout act, and zero is sent if it does the same."""
        was_released, self._released = self._released, False
        if was_released and (self._description.unaided == "limp" or self._wanted.interface == "velocity"):
            with contextlib.suppress(RunError):
                self._send([0.0] * len(self._wanted.commanded))

    def release(self) -> None:
        self._released = True

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)  # the bridge passes on what is left, and ends
        with self._socket, self._bridge:
            try:
                self._bridge.wait(CLOSING_S)
            except subprocess.TimeoutExpired:
                self._bridge.kill()

    def _send(self, values: list[float]) -> None:
        try:
            self._socket.send(pack((time.monotonic(), values)))
        except OSError as error:
            raise RunError(f"the bridge to ROS takes no commands: {error.strerror}") from error

    def _newest_state(self) -> tuple[float, list[float]]:
        waiting = []
        with contextlib.suppress(BlockingIOError):
            for _ in range(MOST_NEWS):
                waiting.append(unpack(self._receive()))
        for news in waiting:
            if "trouble" in news:
                raise RunError(news["trouble"])
            if news["rival"] and self._released:
                raise RunError(f"another node also publishes on {self._wanted.settings.controller}/commands")
        return waiting[-1]["state"]

    def _receive(self) -> bytes:
        with contextlib.suppress(ConnectionResetError):
            if data := self._socket.recv(MOST_BYTES):
                return data
        raise RunError("the bridge to ROS has ended")
