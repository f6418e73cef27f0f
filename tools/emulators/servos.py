"""XM430-W350 servos as the maker's manual describes them. The packet code is not the SDK's."""

import math
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tools.emulators.terminal import Terminal

HEADER, BROADCAST = b"\xff\xff\xfd\x00", 0xFE
STATUS, SYNC_READ, SYNC_WRITE = 0x55, 0x82, 0x83
MODE, TORQUE_ENABLE, HARDWARE_ERROR, WATCHDOG = 11, 64, 70, 98
GOAL_CURRENT, GOAL_POSITION, VELOCITY, POSITION = 102, 116, 128, 132
FACTORY = {0: 1020, 6: 45, MODE: 3, 38: 1193, 63: 52}
SIZES = {0: 2, 20: 4, 38: 2, GOAL_CURRENT: 2, GOAL_POSITION: 4, VELOCITY: 4, POSITION: 4}
STEP, TORQUE_PER_COUNT = math.tau / 4096, 0.00269 * 4.1 / 2.3
STIFFNESS, DAMPING = 12.0, 0.85  # of its position servo; the damping is the motor's back EMF


def crc(data: bytes) -> int:
    value = 0
    for byte in data:
        value ^= byte << 8
        for _ in range(8):
            value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


def packet(servo: int, body: bytes) -> bytes:
    body = body.replace(HEADER[:3], HEADER[:3] + b"\xfd")
    head = HEADER + struct.pack("<BH", servo, len(body) + 2) + body
    return head + crc(head).to_bytes(2, "little")


class Servo:
    def __init__(self, number: int) -> None:
        self.id, self.table = number, bytearray(147)
        self.angle = self.speed = self.heard = self.applied = 0.0
        self._turns: int | None = None  # forgotten at power-on
        for address, value in FACTORY.items():
            self[address] = value

    def __getitem__(self, address: int) -> int:
        return int.from_bytes(self.table[address:][: SIZES.get(address, 1)], "little", signed=True)

    def __setitem__(self, address: int, value: int) -> None:
        size = SIZES.get(address, 1)
        self.table[address : address + size] = value.to_bytes(size, "little", signed=True)

    @property
    def enabled(self) -> bool:
        return bool(self[TORQUE_ENABLE])

    def reboot(self) -> None:
        self.table[TORQUE_ENABLE:], self._turns = bytes(len(self.table) - TORQUE_ENABLE), None

    def torque(self, now: float) -> float:
        self._measure()
        if self[HARDWARE_ERROR]:
            self[TORQUE_ENABLE] = 0
        if self.enabled and 0 < self[WATCHDOG] < (now - self.heard) / 0.02:
            self[WATCHDOG], self[GOAL_CURRENT], self[GOAL_POSITION] = -1, 0, self[POSITION]
        servo = STIFFNESS * STEP * (self[GOAL_POSITION] - self[POSITION]) - DAMPING * self.speed
        self.applied = self.enabled * (TORQUE_PER_COUNT * self[GOAL_CURRENT] if self[MODE] == 0 else servo)
        return self.applied

    def read(self, address: int, size: int) -> bytes:
        self._measure()
        return bytes([STATUS, 0x80 * bool(self[HARDWARE_ERROR])]) + self.table[address:][:size]

    def write(self, address: int, data: bytes) -> None:
        is_goal = address in (GOAL_CURRENT, GOAL_POSITION)
        beyond_limit = address == GOAL_CURRENT and abs(int.from_bytes(data, "little", signed=True)) > self[38]
        if (address < TORQUE_ENABLE and self.enabled) or (is_goal and self[WATCHDOG] < 0) or beyond_limit:
            return
        self.table[address : address + len(data)] = data
        if address == MODE:
            self[GOAL_CURRENT] = self[38]

    def _measure(self) -> None:
        count = round(self.angle / STEP) + 2048
        self._turns = count // 4096 if self._turns is None else self._turns
        self[POSITION], self[VELOCITY] = count - 4096 * self._turns, round(self.speed / (0.229 * math.tau / 60))


class Servos(Terminal):
    def __init__(self, model: Path, joints: Mapping[str, Any]) -> None:
        self.actuators = {name: Servo(joint["id"]) for name, joint in joints.items()}
        self._pending = b""
        super().__init__(model, joints, self.actuators)

    def hear(self, received: bytes) -> None:
        self._pending += received
        while len(self._pending) >= 7 and len(self._pending) >= (
            size := 7 + int.from_bytes(self._pending[5:7], "little")
        ):
            whole, self._pending = self._pending[:size], self._pending[size:]
            if whole[:5] == HEADER + bytes([BROADCAST]) and crc(whole[:-2]) == int.from_bytes(whole[-2:], "little"):
                self._obey(whole[7:-2].replace(HEADER[:3] + b"\xfd", HEADER[:3]))

    def _obey(self, body: bytes) -> None:
        instruction, address, size = struct.unpack_from("<BHH", body)
        servos, stride = {servo.id: servo for servo in self.actuators.values()}, 1 + size * (instruction == SYNC_WRITE)
        for servo in servos.values():
            servo.heard = self.data.time
        for at in range(5, len(body), stride):
            if body[at] in servos and instruction == SYNC_READ:
                self.say(packet(body[at], servos[body[at]].read(address, size)))
            elif body[at] in servos and instruction == SYNC_WRITE:
                servos[body[at]].write(address, body[at + 1 : at + stride])
