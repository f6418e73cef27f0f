"""What differs between the makers' firmware: how a reply names its motor and its troubles, and what can be asked."""

import math
import struct
from typing import ClassVar

from rtctl_drivers.devices.bus_joints import OPENING_PATIENCE_S
from rtctl_drivers.devices.mit_can.bus import Bus
from rtctl_drivers.devices.mit_can.codec import CLEAR_ERROR
from rtctl_drivers.devices.mit_can.settings import MotorSettings
from rtctl_safety.errors import InputError


class Motor:
    """The first CubeMars firmware, whose reply has no temperature and no error code."""

    reply_bytes: ClassVar[int] = 6

    def __init__(self, name: str, settings: MotorSettings) -> None:
        self.name, self.settings = name, settings

    def prepare(self, bus: Bus, timeout_s: float) -> None:
        """Check and set what the firmware allows. The motor is disabled."""

    def clear_error(self, bus: Bus) -> None:
        """Where the firmware has a command for it. An error whose cause is still there comes back."""

    def is_author(self, identifier: int, reply: bytes) -> bool:
        return identifier == self.settings.reply_id and len(reply) == self.reply_bytes and self._is_named(reply[0])

    def is_disabled(self, reply: bytes) -> bool:
        """False where the reply does not say."""
        return False

    def trouble(self, reply: bytes) -> str | None:
        return None

    def _is_named(self, first: int) -> bool:
        return first == self.settings.id

    def _too_hot(self, celsius: float) -> str | None:
        limit = self.settings.max_temperature_c
        return f"a temperature of {celsius:g} °C (limit {limit:g} °C)" if celsius > limit else None


class CubeMars(Motor):
    reply_bytes = 8
    # Beyond these, the numbers mean different things in different firmware.
    ERRORS: ClassVar = {1: "over-temperature", 2: "over-current", 3: "over-voltage", 4: "under-voltage", 5: "encoder"}

    def trouble(self, reply: bytes) -> str | None:
        if code := reply[7]:
            return f"error {code} ({self.ERRORS.get(code, 'see its manual')})"
        return self._too_hot(reply[6] - (self.settings.temperature_offset_c or 0.0))


class Damiao(Motor):
    reply_bytes = 8
    DISABLED, ENABLED = 0, 1
    ERRORS: ClassVar = {
        8: "over-voltage",
        9: "under-voltage",
        10: "over-current",
        11: "transistors too hot",
        12: "windings too hot",
        13: "communication lost",
        14: "overload",
    }
    REGISTERS_ID, READ, WRITE = 0x7FF, 0x33, 0x55
    TIMEOUT, CONTROL_MODE, MIT_MODE = 9, 10, 1
    RANGES: ClassVar = {"position_range": 21, "velocity_range": 22, "torque_range": 23}
    TIMEOUT_UNIT_S = 50e-6

    def prepare(self, bus: Bus, timeout_s: float) -> None:
        """Writes go to the motor's RAM, so a power cycle undoes them."""
        for key, register in self.RANGES.items():
            stated, (found,) = getattr(self.settings, key), struct.unpack("<f", self._read(bus, register))
            if not math.isclose(stated, found, rel_tol=1e-4):
                raise InputError(f"driver.joints.{self.name}.{key} is {stated:g}, but the motor has {found:g}")
        if int.from_bytes(self._read(bus, self.CONTROL_MODE), "little") != self.MIT_MODE:
            raise InputError(f"driver.joints.{self.name}: the motor is not in MIT mode; set its CTRL_MODE to 1")
        timeout = round(timeout_s / self.TIMEOUT_UNIT_S).to_bytes(4, "little")
        bus.send(self.REGISTERS_ID, self._heading(self.WRITE, self.TIMEOUT) + timeout)
        if self._read(bus, self.TIMEOUT) != timeout:
            raise InputError(f"driver.joints.{self.name}: the motor did not take a timeout, so it cannot be run")
        self.clear_error(bus)  # a killed run leaves "communication lost"

    def clear_error(self, bus: Bus) -> None:
        bus.send(self.settings.id, CLEAR_ERROR)

    def is_disabled(self, reply: bytes) -> bool:
        return reply[0] >> 4 == self.DISABLED

    def trouble(self, reply: bytes) -> str | None:
        if (code := reply[0] >> 4) > self.ENABLED:
            return f"error {code} ({self.ERRORS.get(code, 'see its manual')})"
        return self._too_hot(max(reply[6:8]))

    def _is_named(self, first: int) -> bool:
        return first & 0x0F == self.settings.id

    def _heading(self, action: int, register: int) -> bytes:
        return struct.pack("<HBB", self.settings.id, action, register)

    def _read(self, bus: Bus, register: int) -> bytes:
        heading = self._heading(self.READ, register)
        bus.send(self.REGISTERS_ID, heading + bytes(4))
        for identifier, reply in bus.listen(OPENING_PATIENCE_S):
            if identifier == self.settings.reply_id and len(reply) == 8 and reply.startswith(heading):
                return reply[4:]
        raise InputError(f"driver.joints.{self.name}: the motor does not report register {register}; update it")


FIRMWARE: dict[str, type[Motor]] = {"damiao": Damiao, "cubemars": CubeMars, "cubemars-6-byte": Motor}
