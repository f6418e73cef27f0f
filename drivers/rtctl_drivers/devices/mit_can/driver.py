"""The `mit-can` driver. A motor speaks only when spoken to, so each read repeats the last command as its question."""

import contextlib
import time

import can

from rtctl_drivers.devices.bus_joints import (
    DEVICE_TIMEOUT,
    OPENING_PATIENCE_S,
    REPLY_SHARE,
    Encoder,
    expected_angle,
)
from rtctl_drivers.devices.mit_can.bus import Bus
from rtctl_drivers.devices.mit_can.codec import DISABLE, ENABLE, POSITION_BITS, count_size, decode_state, encode_torque
from rtctl_drivers.devices.mit_can.motors import FIRMWARE, Motor
from rtctl_drivers.devices.mit_can.settings import MotorSettings, read_settings
from rtctl_drivers.devices.mit_can.traffic import Traffic
from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig
from rtctl_drivers.frames import Sample
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError

ENABLING_READS = 2  # after `release`, in which a motor may still call itself disabled
NO_TORQUE = encode_torque(0.0, 1.0)  # the same bytes at any range
# The MIT firmware ignores commands while it is disabled, and wakes with the last one from before.
SWITCH_OFF = (NO_TORQUE, DISABLE)
SWITCH_ON = (NO_TORQUE, ENABLE, NO_TORQUE)


class MitCan(Driver):
    """CubeMars and Damiao actuators on a CAN bus, in MIT mode."""

    def __init__(self, config: DriverConfig) -> None:
        settings, wanted = read_settings(config), config.wanted
        self._description = self.preview(config)
        self._motors = {name: FIRMWARE[joint.firmware](name, joint) for name, joint in settings.joints.items()}
        self._driven = [self._motors[channel.name] for channel in wanted.commanded]
        self._encoders = {name: _encoder(config, name, joint) for name, joint in settings.joints.items()}
        self._orders: dict[str, tuple[bytes, ...]] = dict.fromkeys(self._motors, SWITCH_OFF)
        self._watchdog_s = config.watchdog_s
        self._released, self._reads_since_release = False, 0
        self.patience = REPLY_SHARE / wanted.rate_hz
        self._bus = Bus(settings, config.watchdog_s)
        self._traffic = Traffic(self._bus, self._motors)
        try:
            self._meet(DEVICE_TIMEOUT * config.watchdog_s)
        except (InputError, can.CanError) as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError(f"driver.channel: {settings.channel} does not work: {error}") from None

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        joints, wanted = read_settings(config).joints, config.wanted
        spans = {channel.name: joints[channel.name].torque_range for channel in wanted.commanded}
        return Description(
            measured=tuple(Channel(name, "position", "rad", rate=joints[name].velocity_range) for name in joints),
            commanded=tuple(Channel(name, "torque", "N m", -span, span) for name, span in spans.items()),
            rate_hz=wanted.rate_hz,
            simulated=False,
            unaided="limp",
        )

    def describe(self) -> Description:
        return self._description

    def read(self, sample: Sample) -> bool:
        replies = self._ask(self.patience)
        self._reads_since_release += 1
        for name, reply in replies.items():
            self._require_health(self._motors[name], reply)
        if len(replies) < len(self._motors):
            return False
        for index, (name, motor) in enumerate(self._motors.items()):
            state = decode_state(replies[name], motor.settings.velocity_range)
            sample.readings["value"][index] = self._encoders[name].follow(state.position)
            sample.readings["rate"][index] = motor.settings.direction * state.velocity
        return True

    def write(self, command: Vector) -> None:
        if not self._released:
            return
        orders = {
            motor.name: (encode_torque(motor.settings.direction * float(torque), motor.settings.torque_range),)
            for motor, torque in zip(self._driven, command, strict=True)
        }
        self._orders |= orders  # what does not go out now does with the next read, or that read gives no sample
        self._traffic.tell(orders, time.monotonic() + self.patience, is_stop=False)

    def stop(self) -> None:
        """Every later read says it again, so a lost frame leaves no motor on."""
        self._released, self._orders = False, dict.fromkeys(self._motors, SWITCH_OFF)
        with contextlib.suppress(can.CanError):  # then the motors' own timeouts act
            self._traffic.tell(self._orders, time.monotonic() + self.patience, is_stop=True)

    def release(self) -> None:
        self._released, self._reads_since_release = True, 0
        driven = [motor.name for motor in self._driven]
        self._orders |= dict.fromkeys(driven, (NO_TORQUE,))
        deadline = time.monotonic() + max(self.patience, self._watchdog_s)
        if not self._traffic.tell(self._orders | dict.fromkeys(driven, SWITCH_ON), deadline, is_stop=False):
            raise RunError("the motors stopped answering while they were being enabled")
        self._traffic.replies(time.monotonic() + self.patience)

    def reset(self) -> None:
        for motor in self._motors.values():
            motor.clear_error(self._bus)

    def close(self) -> None:
        with contextlib.suppress(can.CanError):
            self._bus.close()

    def _meet(self, timeout_s: float) -> None:
        self._roll_call()
        for motor in self._motors.values():
            motor.prepare(self._bus, timeout_s)
        self._roll_call()

    def _roll_call(self) -> None:
        replies = self._ask(OPENING_PATIENCE_S)
        for name, motor in self._motors.items():
            if name not in replies:
                joint = motor.settings
                raise InputError(
                    f"driver.joints.{name}: motor {joint.id} sends no reply of {motor.reply_bytes} bytes on "
                    f"reply_id {joint.reply_id}; check its power, wiring, ids, firmware and the bit rate"
                )

    def _ask(self, patience: float) -> dict[str, bytes]:
        deadline = time.monotonic() + patience
        self._traffic.tell(self._orders, deadline, is_stop=not self._released)
        return self._traffic.replies(deadline)

    def _require_health(self, motor: Motor, reply: bytes) -> None:
        if trouble := motor.trouble(reply):
            raise RunError(f"the motor of {motor.name} reports {trouble}")
        should_be_on = self._orders[motor.name] != SWITCH_OFF and self._reads_since_release > ENABLING_READS
        if should_be_on and motor.is_disabled(reply):
            raise RunError(f"the motor of {motor.name} has switched itself off, as after a dip in its supply")


def _encoder(config: DriverConfig, name: str, joint: MotorSettings) -> Encoder:
    span = joint.position_range
    expected = expected_angle(config, name, 2 * span)
    return Encoder(joint, 2**POSITION_BITS, count_size(span, POSITION_BITS), -span, expected)
