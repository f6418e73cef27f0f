"""Damiao and CubeMars motors on a CAN bus. Their scaling is damiao-motor's, and none of it the driver's."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from damiao_motor.core.motor import DaMiaoMotor, float_to_uint, uint_to_float

from tests.support.emulators.terminal import Terminal

LOST_COMMUNICATION = 0xD


class CanMotor:
    def __init__(self, stated: Mapping[str, Any]) -> None:
        self.id, self.reply_id, self.firmware = stated["id"], stated["reply_id"], stated["firmware"]
        self.ranges = [stated[f"{field}_range"] for field in ("position", "velocity", "torque")]
        self.timeout, self._offset = stated.get("timeout_s", 0.0), int(stated.get("temperature_offset_c", 0))
        self.angle = self.speed = self._heard = self.applied = 0.0
        self.enabled, self.error, self.celsius, self.control_mode = False, 0, 30, 1
        # A Damiao's is left by some other program, and hostile. The others cannot be given one while they are off.
        self.command = [0.0, 0.0, 0.0, 0.0, self.ranges[2] * (self.firmware == "damiao")]

    def torque(self, now: float) -> float:
        if self.enabled and self.timeout and now - self._heard > self.timeout:
            self.command = [0.0] * 5
            self.error = LOST_COMMUNICATION if self.firmware == "damiao" else self.error
        self.enabled &= not self.error
        position, velocity, stiffness, damping, torque = self.command
        self.applied = self.enabled * (stiffness * (position - self.angle) + damping * (velocity - self.speed) + torque)
        return self.applied

    def obey(self, data: bytes, now: float) -> bytes:
        """As in the MIT firmware, the reply shows the state from before, and a disabled CubeMars takes no command."""
        reply, self._heard = self._state(), now
        if data in (DaMiaoMotor.encode_enable_msg(), DaMiaoMotor.encode_disable_msg()):
            self.enabled = data == DaMiaoMotor.encode_enable_msg() and not self.error
        elif data == DaMiaoMotor.encode_clear_error_msg() and self.firmware == "damiao":
            self.error = 0
        elif self.enabled or self.firmware == "damiao":
            bits, (position, velocity, torque) = f"{int.from_bytes(data):064b}", self.ranges
            fields = [(0, 16, -position, position), (16, 12, -velocity, velocity), (28, 12, 0, 500), (40, 12, 0, 5)]
            fields.append((52, 12, -torque, torque))
            self.command = [uint_to_float(int(bits[at:][:size], 2), low, high, size) for at, size, low, high in fields]
        return reply

    def access_register(self, data: bytes) -> bytes:
        if data[2:4] == b"\x55\x09":
            self.timeout = struct.unpack("<I", data[4:])[0] / 20_000
        if data[3] in (21, 22, 23):
            return data[:4] + struct.pack("<f", self.ranges[data[3] - 21])
        return data[:4] + struct.pack("<I", {9: round(self.timeout * 20_000), 10: self.control_mode}[data[3]])

    def _state(self) -> bytes:
        position, velocity, torque = self.ranges
        count = int((self.angle + position) * 65535 / (2 * position)) & 0xFFFF  # not clipped, so it wraps
        speed, effort = (
            float_to_uint(self.speed, -velocity, velocity, 12),
            float_to_uint(self.applied, -torque, torque, 12),
        )
        middle = (count << 24 | speed << 12 | effort).to_bytes(5)
        if self.firmware == "damiao":
            return bytes([(self.error or self.enabled) << 4 | self.id, *middle, self.celsius, self.celsius])
        tail = [self.celsius + self._offset, self.error] if self.firmware == "cubemars" else []
        return bytes([self.id, *middle, *tail])


class CanMotors(Terminal):
    """Behind an slcan adapter."""

    def __init__(self, model: Path, joints: Mapping[str, Any]) -> None:
        self.actuators = {name: CanMotor(joint) for name, joint in joints.items()}
        self._pending = b""
        super().__init__(model, joints, self.actuators)

    def hear(self, received: bytes) -> None:
        *lines, self._pending = (self._pending + received).split(b"\r")
        for line in lines:
            self.say(b"z\r" if line.startswith(b"t") else b"\r")
            if line.startswith(b"t"):
                self._deliver(int(line[1:4], 16), bytes.fromhex(line[5:].decode()))

    def _deliver(self, identifier: int, data: bytes) -> None:
        for motor in self.actuators.values():
            if identifier == motor.id:
                reply = motor.obey(data, self.data.time)
            elif identifier == 0x7FF and motor.firmware == "damiao" and data[0] == motor.id:
                reply = motor.access_register(data)
            else:
                continue
            self._reply(motor.reply_id, reply)

    def _reply(self, identifier: int, reply: bytes) -> None:
        self.say(f"t{identifier:03X}{len(reply)}{reply.hex().upper()}\r".encode())
