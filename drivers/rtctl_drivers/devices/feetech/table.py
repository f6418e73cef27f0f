"""The part of the STS series' memory table that the driver uses."""

import math
from typing import NamedTuple

# LeRobot's feetech-servo-sdk installs a module of the same name. It lacks these, so it fails here and not on the line.
from scservo_sdk import (
    ERRBIT_ANGLE,
    ERRBIT_OVERELE,
    ERRBIT_OVERHEAT,
    ERRBIT_OVERLOAD,
    ERRBIT_VOLTAGE,
    SMS_STS_GOAL_POSITION_L,
    SMS_STS_MAX_ANGLE_LIMIT_L,
    SMS_STS_MIN_ANGLE_LIMIT_L,
    SMS_STS_MODE,
    SMS_STS_MODEL_L,
    SMS_STS_OFS_L,
    SMS_STS_PRESENT_POSITION_L,
    SMS_STS_TORQUE_ENABLE,
)


class Item(NamedTuple):
    address: int
    size: int
    sign: int = 0  # the bit that makes the others negative

    def decode(self, block: bytes, start: int) -> int:
        """`block` was read from address `start` on."""
        raw = int.from_bytes(block[self.address - start :][: self.size], "little")
        return -(raw ^ self.sign) if raw & self.sign else raw


MODEL_NUMBER = Item(SMS_STS_MODEL_L, 2)
MIN_POSITION = Item(SMS_STS_MIN_ANGLE_LIMIT_L, 2)
MAX_POSITION = Item(SMS_STS_MAX_ANGLE_LIMIT_L, 2)
PHASE = Item(18, 1)
UNLOADING_CONDITION = Item(19, 1)
ANGULAR_RESOLUTION = Item(30, 1)
HOMING_OFFSET = Item(SMS_STS_OFS_L, 2, sign=1 << 11)
OPERATING_MODE = Item(SMS_STS_MODE, 1)
TORQUE_ENABLE = Item(SMS_STS_TORQUE_ENABLE, 1)
GOAL_POSITION = Item(SMS_STS_GOAL_POSITION_L, 2)
PRESENT_POSITION = Item(SMS_STS_PRESENT_POSITION_L, 2, sign=1 << 15)

SETUP = Item(0, OPERATING_MODE.address + 1)
# Read on each tick, as one block. Torque Enable also shows a restart, which clears it.
STATE = Item(TORQUE_ENABLE.address, PRESENT_POSITION.address + PRESENT_POSITION.size - TORQUE_ENABLE.address)
START = Item(TORQUE_ENABLE.address, 8)  # Torque Enable, Acceleration, Goal Position, Goal Time and Goal Velocity

MODELS = {777: "STS3215", 2825: "STS3250"}
COUNTS_PER_TURN = 4096
STEP = math.tau / COUNTS_PER_TURN
POSITION_MODE = 0
MULTI_TURN = 0x10  # of the phase
FULL_ACCELERATION = 254
FULL_VELOCITY = 3400  # not 0, which means either full speed or none, by another bit of the phase
OVERHEATING = ERRBIT_OVERHEAT
_ERRORS = {
    ERRBIT_VOLTAGE: "input voltage",
    ERRBIT_ANGLE: "encoder",
    OVERHEATING: "overheating",
    ERRBIT_OVERELE: "over-current",
    ERRBIT_OVERLOAD: "overload",
}


def name_errors(status: int) -> str:
    return ", ".join(name for bit, name in _ERRORS.items() if status & bit) or f"status {status}"
