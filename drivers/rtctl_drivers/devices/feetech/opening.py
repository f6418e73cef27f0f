"""Checks that each servo is the one that was stated, and fit to be run. Nothing is written to it."""

from rtctl_drivers.devices.bus_joints import OPENING_PATIENCE_S
from rtctl_drivers.devices.feetech import table
from rtctl_drivers.devices.feetech.line import Line, Status
from rtctl_drivers.devices.feetech.settings import Servo
from rtctl_drivers.driver import Channel
from rtctl_safety.errors import InputError


def read_one(line: Line, servo: Servo, item: table.Item) -> Status:
    if not (replies := line.read(item, [servo.joint.id], OPENING_PATIENCE_S)):
        raise InputError(
            f"servo {servo.joint.id} does not answer; check its power, wiring and baud rate, "
            "and that it alone has this id"
        )
    return replies[servo.joint.id]


def require_fit(line: Line, servo: Servo, commanded: Channel | None) -> None:
    setup = read_one(line, servo, table.SETUP)

    def value(item: table.Item) -> int:
        return item.decode(setup.data, table.SETUP.address)

    travel, known = (value(table.MIN_POSITION), value(table.MAX_POSITION)), servo.calibration
    complaints = (
        (
            value(table.MODEL_NUMBER) not in table.MODELS,
            f"is model number {value(table.MODEL_NUMBER)}, not an {' or '.join(table.MODELS.values())}",
        ),
        (setup.error, f"has an error ({table.name_errors(setup.error)}); remove the cause and switch it off and on"),
        (value(table.OPERATING_MODE) != table.POSITION_MODE, "needs an Operating Mode of 0, which is position"),
        (
            value(table.PHASE) & table.MULTI_TURN or travel[0] >= travel[1],
            "counts several turns; it needs position limits, and bit 4 of its Phase cleared, as LeRobot sets it up",
        ),
        (value(table.ANGULAR_RESOLUTION) != 1, "needs an Angular Resolution of 1"),
        (
            not value(table.UNLOADING_CONDITION) & table.OVERHEATING,
            "would not switch off on overheating; set bit 2 of its Unloading Condition",
        ),
        (
            known and (known.homing_offset, servo.travel) != (value(table.HOMING_OFFSET), travel),
            f"has a homing offset of {value(table.HOMING_OFFSET)} and a range of {travel[0]} to {travel[1]}, which "
            "are not those in driver.calibration; that file is another arm's, or this arm has been calibrated since",
        ),
    )
    for applies, complaint in complaints:
        if applies:
            raise InputError(f"servo {servo.joint.id} {complaint}")
    if commanded:
        servo.require_reach(commanded, travel)
