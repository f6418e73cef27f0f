"""The `dynamixel` driver: current mode for torques, and extended position mode, which has no seam, for positions."""

import contextlib
import math

from rtctl_drivers.devices.bus_joints import DEVICE_TIMEOUT, REPLY_SHARE, Encoder, expected_angle
from rtctl_drivers.devices.dynamixel import table
from rtctl_drivers.devices.dynamixel.line import Line, Status
from rtctl_drivers.devices.dynamixel.opening import prepare
from rtctl_drivers.devices.dynamixel.settings import ServoSettings, read_settings
from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig
from rtctl_drivers.frames import Sample
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError


class Dynamixel(Driver):
    """Dynamixel X servos, in current or position mode."""

    def __init__(self, config: DriverConfig) -> None:
        settings, wanted = read_settings(config), config.wanted
        self._description = self.preview(config)
        self._joints, self._ids = settings.joints, [joint.id for joint in settings.joints.values()]
        self._driven = {channel.name: self._joints[channel.name] for channel in wanted.commanded}
        self._encoders = {name: _encoder(config, name, joint) for name, joint in self._joints.items()}
        self._takes_torque = wanted.commanded[0].kind == "torque"
        self._timeout = math.ceil(round(DEVICE_TIMEOUT * config.watchdog_s / table.WATCHDOG_UNIT_S, 6))
        self._released = self._powering = False
        self.patience = REPLY_SHARE / wanted.rate_hz
        self._line = Line(settings.port, settings.baudrate, config.watchdog_s)
        try:
            self._most_current = prepare(self._line, settings, wanted)
        except (InputError, RunError) as error:
            self.close()
            raise InputError(str(error)) from None
        self.stop()  # a killed run leaves the torque on

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        """The torque limits are the experiment's, which opening checks against each servo's Current Limit."""
        read_settings(config)
        wanted = config.wanted
        return Description(
            measured=tuple(Channel(channel.name, "position", "rad") for channel in wanted.measured),
            commanded=wanted.commanded,
            rate_hz=wanted.rate_hz,
            simulated=False,
            unaided="limp" if wanted.commanded[0].kind == "torque" else "hold",
        )

    def describe(self) -> Description:
        return self._description

    def read(self, sample: Sample) -> bool:
        if not self._released:
            self.stop()  # again, so that a lost packet leaves no servo pushing
        replies = self._line.read(table.STATE, self._ids, self.patience)
        for name, joint in self._joints.items():
            if joint.id in replies:
                self._require_health(name, replies[joint.id])
        if len(replies) < len(self._ids):
            return False
        for index, (name, joint) in enumerate(self._joints.items()):
            count = table.PRESENT_POSITION.decode(replies[joint.id].data, table.STATE.address)
            sample.readings["value"][index] = self._encoders[name].follow(count)
        return True

    def write(self, command: Vector) -> None:
        if not self._released:
            return
        goal = table.GOAL_CURRENT if self._takes_torque else table.GOAL_POSITION
        counts = {
            joint.id: self._count(name, float(value))
            for (name, joint), value in zip(self._driven.items(), command, strict=True)
        }
        if self._powering:  # a change of mode leaves the goal at full current, and powering may reset it
            self._line.write(goal, counts)
            self._set(table.TORQUE_ENABLE, 1)
            self._powering = False
        self._line.write(goal, counts)

    def stop(self) -> None:
        """In position mode the last goal stays: it passed the safety filter, and the last reading may not have."""
        self._released = self._powering = False
        if self._takes_torque:
            with contextlib.suppress(RunError):  # then the servo's own watchdog acts
                self._set(table.TORQUE_ENABLE, 0)

    def release(self) -> None:
        """The torque comes on with the next command, so that no servo heads for an old goal."""
        for setting in (0, self._timeout):  # a tripped watchdog locks the goals until it is cleared
            self._set(table.BUS_WATCHDOG, setting)
        if not self._takes_torque:
            self._set(table.PROFILE_ACCELERATION, 0)
            self._set(table.PROFILE_VELOCITY, 0)
        self._released = self._powering = True

    def close(self) -> None:
        self._line.close()

    def _set(self, item: table.Item, value: int) -> None:
        self._line.write(item, {joint.id: value for joint in self._driven.values()})

    def _count(self, name: str, value: float) -> int:
        if not self._takes_torque:
            return self._encoders[name].goal(value)
        joint, most = self._joints[name], self._most_current[name]
        return min(max(round(joint.direction * value / joint.torque_per_count), -most), most)

    def _require_health(self, name: str, status: Status) -> None:
        error, watchdog, is_on = (
            item.decode(status.data, table.STATE.address)
            for item in (table.HARDWARE_ERROR, table.BUS_WATCHDOG, table.TORQUE_ENABLE)
        )
        if status.alert:
            raise RunError(f"the servo of {name} reports a hardware error ({table.name_errors(error)})")
        if not (self._released and name in self._driven):
            return
        if watchdog != self._timeout:
            what = "heard nothing for too long, and stopped" if watchdog == table.WATCHDOG_TRIPPED else "has rebooted"
            raise RunError(f"the servo of {name} {what}")
        if not (is_on or self._powering):
            raise RunError(f"the servo of {name} has its torque switched off, although it was told to switch it on")


def _encoder(config: DriverConfig, name: str, joint: ServoSettings) -> Encoder:
    step = math.tau / table.COUNTS_PER_TURN
    return Encoder(joint, table.COUNTS_PER_TURN, step, -math.pi, expected_angle(config, name, math.tau))
