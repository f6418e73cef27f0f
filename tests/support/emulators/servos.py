"""X-series servos as the maker's manual describes them. The packet code is not the SDK's."""

import itertools
import math
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.emulators.terminal import Terminal

HEADER, BROADCAST = b"\xff\xff\xfd\x00", 0xFE
PING, STATUS, SYNC_READ, SYNC_WRITE = 0x01, 0x55, 0x82, 0x83
DRIVE_MODE, MODE, SECONDARY_ID, TORQUE_ENABLE, HARDWARE_ERROR, WATCHDOG = 10, 11, 12, 64, 70, 98
GOAL_CURRENT, GOAL_POSITION, VELOCITY, POSITION = 102, 116, 128, 132
FACTORY = {6: 45, MODE: 3, SECONDARY_ID: -1, 63: 52}
SIZES = {0: 2, 20: 4, 38: 2, GOAL_CURRENT: 2, GOAL_POSITION: 4, VELOCITY: 4, POSITION: 4}
STEP = math.tau / 4096
STIFFNESS, DAMPING = 12.0, 0.85  # of its position servo; the damping is the motor's back EMF


class Model(NamedTuple):
    number: int
    current_limit: int  # counts
    amps_per_count: float
    stall_amps: float
    stall_torque: float
    senses_supply: bool = False

    def torque(self, count: int) -> float:
        """At rest, the supply gives the winding's current times the duty, which is that current over the stall's."""
        share = abs(count) * self.amps_per_count / self.stall_amps
        return math.copysign(self.stall_torque * (math.sqrt(share) if self.senses_supply else share), count)


MODELS = {
    "XM430-W350": Model(1020, 1193, 0.00269, 2.3, 4.1),
    "XH430-V350": Model(1040, 689, 0.00134, 0.7, 3.3),
    "XC330-M288": Model(1240, 2352, 0.001, 1.8, 0.93, senses_supply=True),
}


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
    def __init__(self, number: int, model: str = "XM430-W350") -> None:
        self.id, self.model, self.table = number, MODELS[model], bytearray(147)
        self.angle = self.speed = self.heard = self.applied = 0.0
        self._turns: int | None = None  # forgotten at power-on
        for address, value in (FACTORY | {0: self.model.number, 38: self.model.current_limit}).items():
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
        servo = self._sign * STIFFNESS * STEP * (self[GOAL_POSITION] - self[POSITION]) - DAMPING * self.speed
        self.applied = self.enabled * (self.model.torque(self[GOAL_CURRENT]) if self[MODE] == 0 else servo)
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

    @property
    def _sign(self) -> int:
        return -1 if self[DRIVE_MODE] & 1 else 1

    def _measure(self) -> None:
        count = round(self._sign * self.angle / STEP) + 2048
        self._turns = count // 4096 if self._turns is None else self._turns
        self[POSITION], self[VELOCITY] = count - 4096 * self._turns, round(self.speed / (0.229 * math.tau / 60))


class Servos(Terminal):
    def __init__(self, model: Path, joints: Mapping[str, Any]) -> None:
        self.actuators = {name: Servo(joint["id"], joint["model"]) for name, joint in joints.items()}
        self.others: list[Servo] = []  # on the line, but not in the experiment
        self._pending = b""
        super().__init__(model, joints, self.actuators)

    def pair(self, name: str, number: int) -> Servo:
        """Mount a second servo on the joint, facing the first and shadowing it, as on a ViperX's shoulder."""
        leader, shadow = self.actuators[name], Servo(number)
        leader[DRIVE_MODE], shadow[SECONDARY_ID] = 1, leader.id
        _, index, direction, zero = next(mount for mount in self._mounts if mount[0] is leader)
        self._mounts.append((shadow, index, -direction, -zero))
        self.others.append(shadow)
        return shadow

    def hear(self, received: bytes) -> None:
        self._pending += received
        while len(self._pending) >= 7 and len(self._pending) >= (
            size := 7 + int.from_bytes(self._pending[5:7], "little")
        ):
            whole, self._pending = self._pending[:size], self._pending[size:]
            if whole[:5] == HEADER + bytes([BROADCAST]) and crc(whole[:-2]) == int.from_bytes(whole[-2:], "little"):
                self._obey(whole[7:-2].replace(HEADER[:3] + b"\xfd", HEADER[:3]))

    def _obey(self, body: bytes) -> None:
        servos = sorted([*self.actuators.values(), *self.others], key=lambda servo: servo.id)
        for servo in servos:
            servo.heard = self.data.time
            if body[0] == PING:
                self.say(packet(servo.id, servo.read(0, 2) + servo.table[6:7]))
        if body[0] == PING:
            return
        instruction, address, size = struct.unpack_from("<BHH", body)
        stride = 1 + size * (instruction == SYNC_WRITE)
        for at, servo in itertools.product(range(5, len(body), stride), servos):
            shadows = body[at] == servo.table[SECONDARY_ID] and address >= TORQUE_ENABLE  # never for the EEPROM
            if instruction == SYNC_READ and body[at] == servo.id:
                self.say(packet(servo.id, servo.read(address, size)))
            elif instruction == SYNC_WRITE and (body[at] == servo.id or shadows):
                servo.write(address, body[at + 1 : at + stride])
