"""What actuators on a shared bus have in common: a table for each joint, and an encoder that wraps."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import field_validator

from rtctl_drivers.driver import Description, DriverConfig
from rtctl_drivers.section import Section
from rtctl_safety.errors import InputError

REPLY_SHARE = 0.7  # of a period: how long a read waits, so that a lost reply costs no second tick
DEVICE_TIMEOUT = 2.0  # watchdog periods: the device steps in only when its host has failed to
OPENING_PATIENCE_S = 0.5


class BusJoint(Section):
    id: int
    direction: int = 1  # -1 if the actuator counts against the joint
    zero: float = 0.0  # the actuator's own angle where the joint's is 0

    @field_validator("direction")
    @classmethod
    def _is_a_sign(cls, direction: int) -> int:
        if direction not in (1, -1):
            raise ValueError("should be 1 or -1")
        return direction


SomeJoint = TypeVar("SomeJoint", bound=BusJoint)


def in_order(joints: Mapping[str, SomeJoint], wanted: Description) -> dict[str, SomeJoint]:
    """The tables in the order of the model's joints, which they must match one for one."""
    names = [channel.name for channel in wanted.measured]
    owners: dict[int, str] = {}
    for name, joint in joints.items():
        if name not in names:
            raise InputError(f"driver.joints.{name} is not one of the model's joints: {', '.join(names)}")
        if owners.setdefault(joint.id, name) != name:
            raise InputError(f"driver.joints.{name}.id is {joint.id}, and so is that of {owners[joint.id]}")
    for channel in wanted.measured:
        if channel.name not in joints:
            raise InputError(f"driver.joints.{channel.name} is missing")
        if channel.unit != "rad":
            raise InputError(f"driver.joints.{channel.name}: the actuator turns, but this joint slides")
    return {name: joints[name] for name in names}


def require_time_for(seconds: float, rate_hz: float, remedy: str) -> None:
    """`seconds` is how long one tick's traffic occupies the bus."""
    if seconds * rate_hz > REPLY_SHARE:
        raise InputError(
            f"a tick needs the bus for {1e3 * seconds:.2f} ms, so rate_hz may be {int(REPLY_SHARE / seconds)} at "
            f"most, not {rate_hz:g}; {remedy}"
        )


class Encoder:
    """Follows a count through its wraps. Between two readings it must move by under half of `wrap`."""

    def __init__(self, joint: BusJoint, wrap: int, step: float, origin: float, expected: float) -> None:
        """The actuator's angle is `origin + step * count`. The first reading gets the wrap nearest `expected`."""
        self._joint, self._wrap, self._step, self._origin = joint, wrap, step, origin
        self._followed = self._reported = self._count_at(expected)

    def follow(self, count: int) -> float:
        """The joint's angle."""
        half = self._wrap // 2
        self._followed += (count - self._followed + half) % self._wrap - half
        self._reported = count
        return self._joint.direction * (self._origin + self._step * self._followed - self._joint.zero)

    def goal(self, angle: float) -> int:
        """The count that the actuator, on the turn that it now reports, would read at this joint angle."""
        return self._count_at(angle) + self._reported - self._followed

    def _count_at(self, angle: float) -> int:
        return round((self._joint.direction * angle + self._joint.zero - self._origin) / self._step)


def expected_angle(config: DriverConfig, name: str, wrap: float) -> float:
    """A range that is narrower than one wrap tells the turn for certain. Otherwise the motion's start must."""
    index = [channel.name for channel in config.wanted.measured].index(name)
    channel = config.wanted.measured[index]
    is_narrow = channel.upper - channel.lower <= wrap
    return (channel.lower + channel.upper) / 2 if is_narrow else config.first_pose[index]
