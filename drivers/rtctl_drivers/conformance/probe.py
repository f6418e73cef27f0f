"""A plain controller that holds a rig where it stands, and can send what the real loop never would."""

from collections.abc import Callable

import numpy as np
import zmq

from rtctl_drivers.conformance.findings import expect
from rtctl_drivers.frames import Frame, Request, command_layout, sample_layout
from rtctl_safety.compiled import Vector
from rtctl_safety.limits import Limits, Quantity

SILENCE_MS = 5000
PROBE_SHARE = 0.25  # of the torque limit


class Probe:
    def __init__(self, socket: zmq.Socket[bytes], limits: Limits, gravity: Callable[[Vector], Vector]) -> None:
        """`gravity` gives the model's holding torque at a pose."""
        sizes = len(limits.measured), len(limits.commanded)
        self._socket, self._limits, self._gravity = socket, limits, gravity
        self._in, self._out = Frame(sample_layout(*sizes, len(limits.signals))), Frame(command_layout(*sizes))
        self.sample, self.command = self._in.sample(), self._out.command()
        self._rates = np.zeros(sizes[0])
        self.receive()
        self.hold_here()

    @property
    def positions(self) -> Vector:
        return self.sample.readings["value"].copy()

    @property
    def departure(self) -> float:
        """From the held pose, in tracking limits."""
        return float(np.max(np.abs(self.positions - self.pose) / self._limits.measured["tracking"]))

    def hold_here(self) -> None:
        self.pose, drives = self.positions, self._limits.commanded
        is_position = drives["quantity"] == Quantity.POSITION
        self.command.support[:] = self.pose[drives["channel"]] if is_position.any() else self._gravity(self.pose)
        self.command.targets["value"] = self.pose

    def receive(self) -> None:
        """The newest sample."""
        expect(self._socket.poll(SILENCE_MS), f"no sample came for {SILENCE_MS / 1000:g} s")
        head, before = self.sample.head, self.positions
        sequence, time = int(head.sequence), float(head.time)
        while self._socket.poll(0):
            data = self._socket.recv()
            expect(len(data) == len(self._in.message), "a sample does not have the declared size")
            self._in.message[:] = np.frombuffer(data, np.uint8)
        expect(head.sequence > sequence and (head.time > time or not sequence), "sequence or time did not advance")
        if sequence:
            share = (head.time - time) / (head.time - time + self._limits.rig.rate_filter)
            self._rates += share * ((self.positions - before) / (head.time - time) - self._rates)

    def answer(self, request: Request, offset: Vector | float = 0.0, age: float = 0.0) -> bytes:
        """A frame that holds the pose with the stop's gains, plus `offset`."""
        limits, head = self._limits, self.command.head
        head.sequence, head.time, head.request = self.sample.head.sequence, self.sample.head.time - age, request
        head.trial = -1
        feedback = limits.stop_stiffness @ (self.pose - self.positions) - limits.stop_damping @ self._rates
        if request == Request.PROBE:
            reach = PROBE_SHARE * np.maximum(limits.commanded["upper"], -limits.commanded["lower"])
            feedback = np.clip(feedback, -reach, reach)
        self.command.values[:] = self.command.support + offset + feedback * (request != Request.PRELOAD)
        return self._out.message.tobytes()

    def play(self, seconds: float, frame: Callable[[], bytes] | None, until: Callable[[], bool] = bool) -> float:
        """Answer each sample with `frame`, or not at all. Returns the largest departure."""
        began, departure = float(self.sample.head.time), 0.0
        while self.sample.head.time - began < seconds and not until():
            if frame:
                self._socket.send(frame(), zmq.DONTWAIT)
            self.receive()
            departure = max(departure, self.departure)
        return departure
