"""Sends frames to the motors no faster than they answer, so that a stop always fits behind them in the queue.

A CAN frame that nobody acknowledges waits in the kernel's queue, even after its program has ended, and goes out when
the cable is back. Only root can empty that queue, so what it holds must end with every torque switched off.
"""

import time
from collections.abc import Callable, Mapping, Sequence

from rtctl_drivers.devices.mit_can.bus import Bus
from rtctl_drivers.devices.mit_can.motors import Motor

QUEUE_FRAMES = 10  # SocketCAN's default txqueuelen
STOP_FRAMES = 2  # for each motor: no torque, then disable

Orders = Mapping[str, Sequence[bytes]]  # for each motor, frames that go out with nothing between them


class Traffic:
    def __init__(self, bus: Bus, motors: Mapping[str, Motor]) -> None:
        self._bus, self._motors = bus, motors
        self._unanswered: list[str] = []  # the motor of each frame that may still be in the queue, oldest first
        self._overdue = 0  # how many of those a read has waited for in vain, so that their replies are taken for lost
        self._replies: dict[str, bytes] = {}

    def tell(self, orders: Orders, deadline: float, *, is_stop: bool) -> bool:
        """Whether all went out in time. Only a stop may use the room that is kept for it."""
        for frame in self._bus.waiting():  # replies carry no time or number, so only these are known to be old
            self._note(*frame)
        del self._unanswered[:-QUEUE_FRAMES]
        self._overdue, self._replies = min(self._overdue, len(self._unanswered)), {}
        first = sorted(orders, key=lambda name: name not in self._unanswered)  # their room is already kept
        return all(self._send(name, orders[name], deadline, is_stop) for name in first)

    def replies(self, deadline: float) -> dict[str, bytes]:
        """Each motor's latest reply to the present orders."""
        self._await(lambda: len(self._replies) == len(self._motors) and not self._unanswered, deadline)
        self._overdue = len(self._unanswered)
        return self._replies

    def _send(self, name: str, frames: Sequence[bytes], deadline: float, is_stop: bool) -> bool:
        def has_room() -> bool:
            return len(self._unanswered) + len(frames) + STOP_FRAMES * len({name, *self._unanswered}) <= QUEUE_FRAMES

        if not (is_stop or self._await(has_room, deadline)):
            return False
        for frame in frames:
            if not self._bus.offer(self._motors[name].settings.id, frame, deadline):
                return False
            self._unanswered.append(name)
        return True

    def _await(self, is_done: Callable[[], bool], deadline: float) -> bool:
        if not is_done():
            for frame in self._bus.listen(deadline - time.monotonic()):
                self._note(*frame)
                if is_done():
                    break
        return is_done()

    def _note(self, identifier: int, reply: bytes) -> None:
        """A reply shows that its frame has left the queue, and with it all before, whether answered or not."""
        for name, motor in self._motors.items():
            if motor.is_author(identifier, reply):
                self._replies[name] = reply
                if name in self._unanswered:
                    start = self._overdue if name in self._unanswered[self._overdue :] else 0
                    gone = self._unanswered.index(name, start) + 1
                    del self._unanswered[:gone]
                    self._overdue = max(0, self._overdue - gone)
