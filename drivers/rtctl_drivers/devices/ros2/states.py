"""Picks the robot's states out of a topic, at the loop's rate and on this computer's clock."""

import math
from typing import Any, NamedTuple

from rtctl_safety.errors import RunError

DRIFT = 1e-3  # between the two clocks, of which NTP may slew each by half as much


class State(NamedTuple):
    time: float  # when it was measured, on the monotonic clock, and late by the link's shortest delay
    positions: list[float]


class States:
    def __init__(self, topic: str, joints: list[str], period: float) -> None:
        self._topic, self._joints, self._period = topic, joints, period
        self._publisher: int | None = None
        self._stamp, self._time, self._due = -math.inf, math.inf, -math.inf
        self.gap = math.inf  # between the last two stamps
        self.other_joints: set[str] = set()

    def note(self, message: Any, now: float) -> State | None:
        """None for a message that is of other joints, or not newer than the last."""
        positions = dict(zip(message.name, message.position, strict=False))
        if not all(joint in positions for joint in self._joints):
            self.other_joints |= positions.keys()
            return None
        if self._publisher not in (None, message.sample_info.publication_handle):
            raise RunError(
                f"a second node publishes the robot's joints on {self._topic}, or the first has restarted; "
                "is a joint_state_publisher running?"
            )
        self._publisher, stamp = message.sample_info.publication_handle, message.sec + 1e-9 * message.nanosec
        if stamp <= self._stamp:
            return None
        self.gap, self._stamp = stamp - self._stamp, stamp
        self._time = min(self._time + self.gap * (1 + DRIFT), now)
        return State(self._time, [positions[joint] for joint in self._joints])

    def is_due(self) -> bool:
        """Whether the last state is the nearest to the loop's next tick. If so, that tick is taken."""
        if self._stamp + min(self.gap, self._period) / 2 < self._due:
            return False
        is_on_time = self._stamp - self._due < self._period / 2
        self._due = (self._due if is_on_time else self._stamp) + self._period
        return True
