"""The file that `lerobot-calibrate` writes for an arm."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

import webencodings
from pydantic import Field, model_validator

from rtctl_drivers.devices.feetech.table import COUNTS_PER_TURN
from rtctl_drivers.section import Section, read_section
from rtctl_safety.errors import InputError, about

MOST_BYTES = 1_000_000
ServoId = Annotated[int, Field(ge=0, le=252)]
Count = Annotated[int, Field(ge=0, lt=COUNTS_PER_TURN)]


class Calibration(Section):
    """Of one servo. LeRobot stores the offset and the range in the servo too, whose counts already allow for them."""

    id: ServoId
    drive_mode: Literal[0, 1]
    homing_offset: int
    range_min: Count
    range_max: Count

    @model_validator(mode="after")
    def _has_travel(self) -> Self:
        if self.range_min >= self.range_max:
            raise ValueError("has no travel from range_min to range_max; calibrate again, and move every joint")
        return self


def read_calibration(path: Path) -> dict[str, Calibration]:
    """By LeRobot's name for each motor."""
    with about(f"driver.calibration: {path}"):
        try:
            with path.open("rb") as file:
                motors = json.loads(webencodings.decode(file.read(MOST_BYTES), "utf-8")[0])
        except OSError as error:
            raise InputError(error.strerror) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not the JSON of a calibration: {error}") from None
        if not (motors and isinstance(motors, dict) and all(isinstance(motor, dict) for motor in motors.values())):
            raise InputError(
                "it should have an id, a homing_offset and a range for each motor. Early versions of LeRobot wrote "
                "another format; run lerobot-calibrate again"
            )
        return {name: read_section(Calibration, motor, path.parent, name) for name, motor in motors.items()}
