"""An arm of STS3215 servos, as the maker's memory table describes them. The packet code is not the SDK's."""

import json
import math
import random
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from tests.support.emulators.examples import CONFIGS, rewrite
from tests.support.emulators.terminal import STEP_S, Terminal

EXAMPLE = CONFIGS / "so101" / "wave.toml"
HEADER, BROADCAST = b"\xff\xff", 0xFE
PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
MODEL, LOWEST, HIGHEST, PHASE, UNLOADING, GAIN, DEAD_ZONE, RESOLUTION, OFFSET, MODE = (
    3,
    9,
    11,
    18,
    19,
    21,
    26,
    30,
    31,
    33,
)
TORQUE_ENABLE, ACCELERATION, GOAL, GOAL_VELOCITY, POSITION, STATUS = 40, 41, 42, 46, 56, 65
WORDS = {MODEL, LOWEST, HIGHEST, OFFSET, GOAL, GOAL_VELOCITY, POSITION}
AS_LEROBOT_LEAVES_IT = {MODEL: 777, PHASE: 12, UNLOADING: 44, GAIN: 16, DEAD_ZONE: 1, RESOLUTION: 1}
STEP = math.tau / 4096
STALL_TORQUE, FREE_SPEED = 2.94, 4.7  # the data sheet's, at 12 V
DUTY_PER_RAD = 0.165  # for each unit of gain, as Rhoban and K-Scale both measured it
BACKLASH = math.radians(1.0)  # as users measure it, which is twice the data sheet's
SPOILT_SHARE = 0.02  # of the replies, while the arm moves


def packet(servo: int, body: bytes) -> bytes:
    head = bytes([servo, len(body) + 1]) + body
    return HEADER + head + bytes([~sum(head) & 0xFF])


class Servo:
    """Its angle is 0 in the middle of its calibrated travel."""

    def __init__(self, calibration: Mapping[str, int]) -> None:
        self.id, self.table, offset = calibration["id"], bytearray(256), calibration["homing_offset"]
        self.angle = self.speed = self.applied = self._target = self._target_speed = 0.0
        self._centre = (calibration["range_min"] + calibration["range_max"]) / 2
        stored = {LOWEST: calibration["range_min"], HIGHEST: calibration["range_max"]}
        for address, value in (AS_LEROBOT_LEAVES_IT | stored | {OFFSET: abs(offset) | (offset < 0) << 11}).items():
            self[address] = value

    def __getitem__(self, address: int) -> int:
        return int.from_bytes(self.table[address : address + 1 + (address in WORDS)], "little")

    def __setitem__(self, address: int, value: int) -> None:
        size = 1 + (address in WORDS)
        self.table[address : address + size] = value.to_bytes(size, "little")

    @property
    def enabled(self) -> bool:
        return self[TORQUE_ENABLE] == 1

    @property
    def count(self) -> int:
        return round(self._centre + self.angle / STEP) % 4096

    def reboot(self) -> None:
        self.table[TORQUE_ENABLE:] = bytes(len(self.table) - TORQUE_ENABLE)

    def torque(self, now: float) -> float:
        """A proportional servo on the motor's voltage. It has no watchdog."""
        if self[STATUS] & self[UNLOADING]:
            self[TORQUE_ENABLE] = 0
        if not self.enabled:
            self.applied = 0.0
            return 0.0
        self._follow_goal()
        error = self._target - self.count
        duty = min(max(DUTY_PER_RAD * self[GAIN] * STEP * error, -1), 1) * (abs(error) > self[DEAD_ZONE])
        self.applied = STALL_TORQUE * (duty - self.speed / FREE_SPEED)
        return self.applied

    def reply(self, address: int = 0, size: int = 0) -> bytes:
        self[POSITION] = self.count
        return packet(self.id, bytes([self[STATUS]]) + self.table[address : address + size])

    def write(self, address: int, data: bytes) -> None:
        if not self.enabled:
            self._target, self._target_speed = self.count, 0.0
        self.table[address : address + len(data)] = data
        if address == GOAL:
            self[TORQUE_ENABLE] = 1

    def _follow_goal(self) -> None:
        """Its own trapezoidal profile, in counts."""
        way = min(max(self[GOAL], self[LOWEST]), self[HIGHEST]) - self._target
        acceleration = 100 * (self[ACCELERATION] or 254)
        speed = min(self[GOAL_VELOCITY] or 3400, math.sqrt(2 * acceleration * abs(way)), abs(way) / STEP_S)
        change = math.copysign(speed, way) - self._target_speed
        self._target_speed += min(max(change, -acceleration * STEP_S), acceleration * STEP_S)
        self._target += self._target_speed * STEP_S


class Arm(Terminal):
    """A hand holds it at `held_at` until a servo is first powered."""

    def __init__(self, model: Path, calibration: Mapping[str, Any], joints: Mapping[str, Any]) -> None:
        self.actuators = {name: Servo(motor) for name, motor in calibration.items()}
        self.held_at: list[float] | None = [0.0] * len(calibration)
        self.spoilt, self.writes, self._pending, self._random = 0, 0, b"", random.Random(0)
        super().__init__(_with_backlash(model), {name: joints.get(name, {}) for name in calibration}, self.actuators)
        self.spoil = self._add_motor_noise

    def hear(self, received: bytes) -> None:
        self._pending += received
        while len(self._pending) >= 4 and len(self._pending) >= (size := 4 + self._pending[3]):
            whole, self._pending = self._pending[:size], self._pending[size:]
            if whole == packet(whole[2], whole[4:-1]):
                self._obey(whole[2], whole[4], whole[5:-1])

    def _obey(self, to: int, instruction: int, body: bytes) -> None:
        servos = {servo.id: servo for servo in self.actuators.values()}
        self.writes += instruction in (WRITE, SYNC_WRITE)
        if to == BROADCAST and instruction == SYNC_READ:
            for number in filter(servos.__contains__, body[2:]):
                self.say(servos[number].reply(*body[:2]))
        elif to == BROADCAST and instruction == SYNC_WRITE:
            for number, data in struct.iter_unpack(f"B{body[1]}s", body[2:]):
                if number in servos:
                    servos[number].write(body[0], data)
        elif to in servos and instruction in (PING, READ, WRITE):
            if instruction == WRITE:
                servos[to].write(body[0], body[1:])
            self.say(servos[to].reply(*body) if instruction == READ else servos[to].reply())

    def _add_motor_noise(self, reply: bytes) -> bytes:
        if np.abs(self.data.qvel[::2]).max() < 0.1 or self._random.random() > SPOILT_SHARE:
            return reply
        self.spoilt += 1
        spoilt = bytearray(reply)
        spoilt[self._random.randrange(len(reply))] ^= self._random.randrange(1, 256)
        return bytes(spoilt)

    def _sense(self) -> None:
        """The encoder is on the output shaft, beyond the play, and the motor's back EMF is before it."""
        if any(servo.enabled for servo in self.actuators.values()):
            self.held_at = None
        if self.held_at is not None:
            self.data.qpos[::2], self.data.qpos[1::2], self.data.qvel[:] = self.held_at, 0.0, 0.0
        super()._sense()
        for servo, index, direction, _ in self._mounts:
            servo.angle += direction * float(self.data.qpos[index + 1])


def _with_backlash(model: Path) -> Path:
    """Each joint is followed by a second on the same axis, which is the play in its gears."""
    spec, plant = mujoco.MjSpec.from_file(str(model)), model.with_name("with-backlash.xml")
    for joint in list(spec.joints):
        play = joint.parent.add_joint(name=f"{joint.name}_play", axis=joint.axis, range=[-BACKLASH / 2, BACKLASH / 2])
        play.armature, play.frictionloss, play.solref_limit = 0.001, 0.005, [5 * STEP_S, 1.0]
    plant.write_text(spec.to_xml())
    return plant


def emulate(folder: Path, keys: Mapping[str, Any] | None = None) -> tuple[Path, Arm]:
    """Copy the example into `folder`, with these keys changed and the emulator's port for its own."""
    path = shutil.copytree(EXAMPLE.parent, folder, dirs_exist_ok=True) / EXAMPLE.name
    joints = rewrite(path, keys or {})["driver"]["joints"]
    arm = Arm(folder / "model.xml", json.loads((folder / "calibration.json").read_text()), joints)
    rewrite(path, {"driver.port": arm.port})
    return path, arm
