"""The `[driver]` table of `feetech`, and how each servo's counts map to its joint's angle."""

import math
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from rtctl_drivers.devices.bus_joints import BusJoint, in_order, require_time_for
from rtctl_drivers.devices.feetech import table
from rtctl_drivers.devices.feetech.calibration import Calibration, ServoId, read_calibration
from rtctl_drivers.devices.serial_bus import BITS_PER_BYTE
from rtctl_drivers.driver import Channel, DriverConfig
from rtctl_drivers.section import FilePath, Section, read_section
from rtctl_safety.errors import InputError, about

SYNC_BYTES, STATUS_BYTES = 8, 6  # of a packet, beside what it carries


class ServoSettings(BusJoint):
    id: ServoId = -1  # then that of the calibration's motor of the same name


class FeetechSettings(Section):
    kind: str
    port: str
    baudrate: Literal[38400, 57600, 115200, 128_000, 250_000, 500_000, 1_000_000] = 1_000_000
    calibration: FilePath | None = None
    joints: dict[str, ServoSettings] = Field(default_factory=dict)


class Servo(NamedTuple):
    """It takes goals within one turn only, so counts are not followed through the wrap: rtctl sees what it sees."""

    joint: ServoSettings
    calibration: Calibration | None

    @property
    def travel(self) -> tuple[int, int]:
        known = self.calibration
        return (known.range_min, known.range_max) if known else (0, table.COUNTS_PER_TURN - 1)

    @property
    def centre(self) -> float:
        """The count from which `zero` is measured. With a calibration it is LeRobot's 0 degrees."""
        return sum(self.travel) / 2 if self.calibration else table.COUNTS_PER_TURN / 2

    def angle(self, count: float) -> float:
        return self.joint.direction * (table.STEP * (count - self.centre) - self.joint.zero)

    def count(self, angle: float) -> int:
        return round(self.centre + (self.joint.direction * angle + self.joint.zero) / table.STEP)

    def zero_for(self, count: float, angle: float) -> float:
        """The `zero` with which this count would read as this angle."""
        return table.STEP * (count - self.centre) - self.joint.direction * angle

    def require_reach(self, channel: Channel, travel: tuple[int, int]) -> None:
        """The servo would clip a goal beyond its travel without a word."""
        lower, upper = sorted(map(self.angle, travel))
        if lower <= channel.lower and channel.upper <= upper:
            return
        remedy = f"set limits.position.{channel.name} within that"
        if math.isfinite(middle := (channel.lower + channel.upper) / 2):
            zero = self.zero_for(sum(travel) / 2, middle)
            if abs(zero - self.joint.zero) > table.STEP:
                remedy += f", or correct its zero (zero = {zero:.3f} would centre one range on the other)"
        raise InputError(
            f"the joint may move from {channel.lower:.3f} to {channel.upper:.3f} rad, but servo {self.joint.id} "
            f"reaches only {lower:.3f} to {upper:.3f} rad; {remedy}"
        )


def read_settings(config: DriverConfig) -> tuple[FeetechSettings, dict[str, Servo]]:
    """The servos are in the order of the model's joints."""
    settings = read_section(FeetechSettings, config.settings, Path(config.folder), "driver")
    wanted = config.wanted
    if any(channel.kind != "position" for channel in wanted.commanded):
        raise InputError('a Feetech servo takes only position targets; set mode = "position"')
    motors = read_calibration(settings.calibration) if settings.calibration else {}
    tables = {channel.name: ServoSettings() for channel in wanted.measured} | settings.joints
    names = [channel.name for channel in wanted.measured]
    servos = {name: _match(name, joint, motors) for name, joint in tables.items() if name in names}
    in_order(tables | {name: servo.joint for name, servo in servos.items()}, wanted)
    for channel in wanted.commanded:
        with about(f"driver.joints.{channel.name}"):
            servos[channel.name].require_reach(channel, servos[channel.name].travel)
    each = 1 + STATUS_BYTES + table.STATE.size + 1 + table.GOAL_POSITION.size
    busy = (2 * SYNC_BYTES + each * len(servos)) * BITS_PER_BYTE / settings.baudrate
    require_time_for(busy, wanted.rate_hz, "lower it, or raise the baud rate")
    return settings, servos


def _match(name: str, joint: ServoSettings, motors: dict[str, Calibration]) -> Servo:
    key, stated = f"driver.joints.{name}", joint.model_fields_set
    if not motors:
        if "id" not in stated:
            raise InputError(f"{key}.id is missing, and there is no driver.calibration to take it from")
        return Servo(joint, None)
    motor = {motor.id: motor for motor in motors.values()}.get(joint.id) if "id" in stated else motors.get(name)
    if motor is None:
        known = ", ".join(f"{motor.id} ({name})" for name, motor in motors.items())
        raise InputError(f"{key}.id should be that of a motor in driver.calibration: {known}")
    if motor.drive_mode and "direction" not in stated:
        raise InputError(
            f"{key}.direction must be given, because the calibration has a drive_mode of 1 for servo {motor.id}, "
            "which LeRobot applies to percentages but not to degrees"
        )
    return Servo(joint.model_copy(update={"id": motor.id}), motor)
