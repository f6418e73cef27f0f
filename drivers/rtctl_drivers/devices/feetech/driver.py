"""The `feetech` driver. These servos have no watchdog, so they get only targets that are safe to hold for ever."""

import struct
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from rtctl_drivers.devices.bus_joints import REPLY_SHARE
from rtctl_drivers.devices.feetech import table
from rtctl_drivers.devices.feetech.line import Line, Status
from rtctl_drivers.devices.feetech.opening import read_one, require_fit
from rtctl_drivers.devices.feetech.settings import read_settings
from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig
from rtctl_drivers.frames import Sample
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError, about


class Feetech(Driver):
    """Feetech STS servos in position mode, as in the SO-100 and SO-101."""

    def __init__(self, config: DriverConfig) -> None:
        (settings, self._servos), wanted = read_settings(config), config.wanted
        self._description, self._ids = _describe(wanted), [servo.joint.id for servo in self._servos.values()]
        commanded = {channel.name: channel for channel in wanted.commanded}
        self._driven = {name: self._servos[name] for name in commanded}
        self._released = self._powering = False
        self.patience = REPLY_SHARE / wanted.rate_hz
        self._line = Line(settings.port, settings.baudrate, config.watchdog_s)
        try:
            for name, servo in self._servos.items():
                with about(f"driver.joints.{name}"):
                    require_fit(self._line, servo, commanded.get(name))
        except (InputError, RunError) as error:
            self.close()
            raise InputError(str(error)) from None

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        read_settings(config)
        return _describe(config.wanted)

    @classmethod
    def find_zeros(cls, config: DriverConfig, pose: Mapping[str, float]) -> dict[str, float]:
        """The `zero` of each of these joints, if it now stands at that angle of the model. Nothing is powered."""
        # With nothing to command, a zero that is still wrong cannot put a joint out of its servo's reach.
        with closing(cls(replace(config, wanted=replace(config.wanted, commanded=())))) as driver:
            zeros = {}
            for name, angle in pose.items():
                servo, item = driver._servos[name], table.PRESENT_POSITION
                zeros[name] = servo.zero_for(item.decode(read_one(driver._line, servo, item).data, item.address), angle)
            return zeros

    def describe(self) -> Description:
        return self._description

    def read(self, sample: Sample) -> bool:
        replies = self._line.read(table.STATE, self._ids, self.patience)
        for name, servo in self._servos.items():
            if servo.joint.id in replies and (trouble := self._trouble(name, replies[servo.joint.id])):
                self.stop()  # at once, since one more goal would switch that servo's torque on again
                raise RunError(f"the servo of {name} {trouble}")
        if len(replies) < len(self._ids):
            return False
        for index, servo in enumerate(self._servos.values()):
            count = table.PRESENT_POSITION.decode(replies[servo.joint.id].data, table.STATE.address)
            sample.readings["value"][index] = servo.angle(count)
        return True

    def write(self, command: Vector) -> None:
        if not self._released:  # a goal alone may switch the torque on
            return
        goals = {
            servo.joint.id: min(max(servo.count(float(angle)), servo.travel[0]), servo.travel[1])
            for servo, angle in zip(self._driven.values(), command, strict=True)
        }
        if self._powering:  # in one packet, so that no servo can get the torque without the goal
            self._line.write(table.START, {servo: _start(goal) for servo, goal in goals.items()})
            self._powering = False
        else:
            self._line.write(table.GOAL_POSITION, {servo: struct.pack("<H", goal) for servo, goal in goals.items()})

    def stop(self) -> None:
        """The last goal stays, and so does the torque, or the arm would fall."""
        self._released = self._powering = False

    def release(self) -> None:
        self._released = self._powering = True

    def close(self) -> None:
        self._line.close()

    def _trouble(self, name: str, status: Status) -> str | None:
        if status.error:
            return f"reports an error ({table.name_errors(status.error)})"
        should_be_on = self._released and not self._powering and name in self._driven
        if should_be_on and table.TORQUE_ENABLE.decode(status.data, table.STATE.address) != 1:
            return "has its torque switched off; it may have restarted because its supply is too weak"
        return None


def _start(goal: int) -> bytes:
    """Also undoes any slow profile that another program has left."""
    return struct.pack("<BBHHH", 1, table.FULL_ACCELERATION, goal, 0, table.FULL_VELOCITY)


def _describe(wanted: Description) -> Description:
    measured = tuple(Channel(channel.name, "position", "rad") for channel in wanted.measured)
    return Description(measured, wanted.commanded, wanted.rate_hz, simulated=False, unaided="hold")
