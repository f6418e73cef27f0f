"""What a driver is: describe, read, write, stop. The host supplies the wire, timing, watchdog and limits."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from rtctl_drivers.frames import Frame, Sample
from rtctl_safety.compiled import Vector

Unaided = Literal["brake", "hold", "limp"]
Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Channel:
    """One measurement or command. `lower`, `upper` and `rate` (per second) are the device's own limits."""

    name: str
    kind: Literal["position", "velocity", "torque"]
    unit: str
    lower: float = -math.inf
    upper: float = math.inf
    rate: float = math.inf
    # At a distance d from the end of its range, a position may approach it at sqrt(2 deceleration d) - rate_offset.
    deceleration: float = math.inf
    rate_offset: float = 0.0


@dataclass(frozen=True)
class Description:
    """Torque means total joint torque: a driver whose robot adds gravity itself converts it."""

    measured: tuple[Channel, ...]
    commanded: tuple[Channel, ...]
    rate_hz: float
    simulated: bool
    unaided: Unaided  # what the device does after `stop`, or when its driver dies
    signals: tuple[str, ...] = ()  # side inputs, for which `read` fills value and time in `sample.signals`
    outputs: tuple[str, ...] = ()
    # Of a robot that knows its own weight: some poses, each with the torques that hold it. Only opening it tells them.
    gravity: tuple[tuple[Numbers, Numbers], ...] = field(default=(), compare=False)

    def to_message(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_message(message: dict[str, Any]) -> "Description":
        return TypeAdapter(Description).validate_python(message)


@dataclass(frozen=True)
class DriverConfig:
    """What a driver is built from."""

    settings: dict[str, Any]  # the experiment's `[driver]` table
    folder: str  # that paths in it are relative to
    wanted: Description  # what the experiment expects; `describe` says what is really there
    first_pose: list[float]  # of the reference
    watchdog_s: float
    seed: int

    def to_message(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_message(message: dict[str, Any]) -> "DriverConfig":
        return TypeAdapter(DriverConfig).validate_python(message)


class Driver(ABC):
    """Built from a `DriverConfig`, and found through the entry point group `rtctl.drivers`.

    An exception from `read`, `write`, `release` or `reset` becomes a device fault, and `stop` is called.
    """

    # Set for a device that owns the clock: `read` then waits for its next sample, and `write` follows within about
    # this long, with the last good command if the loop is late.
    answer_within_s: float | None = None

    @abstractmethod
    def __init__(self, config: DriverConfig) -> None:
        """Check the settings, raising InputError, and open the device without powering it."""

    @classmethod
    def preview(cls, config: DriverConfig) -> Description | None:
        """Check the settings without opening the device, and describe it if that is possible."""
        return None

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def read(self, sample: Sample) -> bool:
        """Fill `sample.readings["value"]`, or return False if there is nothing new.

        The host has set `sample.head.time` to its own clock, which a device that has one may overwrite.
        """

    @abstractmethod
    def write(self, command: Vector) -> None:
        """Apply a command that has passed the safety filter."""

    @abstractmethod
    def stop(self) -> None:
        """Hand the rig to the device, which does what `Description.unaided` says."""

    def release(self) -> None:  # noqa: B027
        """Undo `stop`. The commands written since already carry the load."""

    def reset(self) -> None:  # noqa: B027
        """The operator has reset a fault: clear the device's own errors, without powering it."""

    def set_outputs(self, bits: int) -> None:  # noqa: B027
        """Switch the outputs. Bit k is output k of the description."""

    def attach(self, sample: Frame, command: Frame) -> None:  # noqa: B027
        """See the whole frames before the first tick. A simulator puts its truth there."""

    def intercept(self) -> None:  # noqa: B027
        """Called once a command frame has arrived, before the host reads it. A simulator may spoil it."""

    def close(self) -> None:  # noqa: B027
        """Let go of the device. It has been stopped."""
