"""The part of the X series' control table that the driver uses."""

from typing import NamedTuple

from dynamixel_easy_sdk import ControlTable


class Item(NamedTuple):
    """Signed where that matters: no unsigned item here reaches its top bit, but for single bytes."""

    name: str
    address: int
    size: int

    def decode(self, block: bytes, start: int) -> int:
        """`block` was read from address `start` on."""
        offset = self.address - start
        return int.from_bytes(block[offset : offset + self.size], "little", signed=self.size > 1)

    def encode(self, value: int) -> bytes:
        return value.to_bytes(self.size, "little", signed=self.size > 1)


MODEL_NUMBER = Item("Model Number", 0, 2)
FIRMWARE_VERSION = Item("Firmware Version", 6, 1)
RETURN_DELAY = Item("Return Delay Time", 9, 1)
DRIVE_MODE = Item("Drive Mode", 10, 1)
OPERATING_MODE = Item("Operating Mode", 11, 1)
SECONDARY_ID = Item("Secondary(Shadow) ID", 12, 1)
HOMING_OFFSET = Item("Homing Offset", 20, 4)
CURRENT_LIMIT = Item("Current Limit", 38, 2)
SHUTDOWN = Item("Shutdown", 63, 1)
TORQUE_ENABLE = Item("Torque Enable", 64, 1)
HARDWARE_ERROR = Item("Hardware Error Status", 70, 1)
BUS_WATCHDOG = Item("Bus Watchdog", 98, 1)
GOAL_CURRENT = Item("Goal Current", 102, 2)
PROFILE_ACCELERATION = Item("Profile Acceleration", 108, 4)
PROFILE_VELOCITY = Item("Profile Velocity", 112, 4)
GOAL_POSITION = Item("Goal Position", 116, 4)
PRESENT_POSITION = Item("Present Position", 132, 4)

# Read on each tick, as one block. The watchdog also shows a reboot, which clears it.
STATE = Item("state", TORQUE_ENABLE.address, PRESENT_POSITION.address + PRESENT_POSITION.size - TORQUE_ENABLE.address)
SETUP = Item("setup", 0, HARDWARE_ERROR.address + 1)

COUNTS_PER_TURN = 4096
CURRENT_MODE, EXTENDED_POSITION_MODE = 0, 4
WATCHDOG_UNIT_S, WATCHDOG_TRIPPED, FIRST_FIRMWARE_WITH_WATCHDOG = 0.02, 0xFF, 38
RETURN_DELAY_UNIT_S = 2e-6
TIME_BASED_PROFILE = 0x04  # of the drive mode
OVERHEATING = 0x04
HARDWARE_ERRORS = {
    0x01: "input voltage",
    OVERHEATING: "overheating",
    0x08: "encoder",
    0x10: "electrical shock",
    0x20: "overload",
}
# The unit of Goal Current, by how a model's name begins. The 330 series is left out on purpose: see `amps_per_count`.
_AMPS_PER_COUNT = {
    ("XH430-V",): 0.00134,
    ("XM430", "XH430-W", "XD430", "XW430", "XM540", "XH540", "XD540", "XW540"): 0.00269,
}


def amps_per_count(model: str) -> float | None:
    """None for a model that does not control the current in its winding, to which torque is proportional.

    The 330 series measures what it draws from the supply. At rest its torque goes with the square root of that.
    """
    return next((amps for series, amps in _AMPS_PER_COUNT.items() if model.startswith(series)), None)


def known_models() -> dict[str, int]:
    """The SDK's list, as XM430-W350 and so on."""
    files = ControlTable.parsingModelList()
    return {file.removesuffix(".model").upper().replace("_", "-"): number for number, file in files.items()}


def has(model: int, item: Item) -> bool:
    theirs = ControlTable.getControlTable(model).get(item.name)
    return theirs is not None and (theirs.address, theirs.size) == (item.address, item.size)


def name_errors(status: int) -> str:
    return ", ".join(name for bit, name in HARDWARE_ERRORS.items() if status & bit) or f"status {status}"
