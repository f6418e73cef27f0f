"""The `[driver]` table of `mit-can`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rtctl_drivers.devices.bus_joints import BusJoint, in_order, require_time_for
from rtctl_drivers.driver import DriverConfig
from rtctl_drivers.section import Positive, Section, read_section
from rtctl_safety.errors import InputError

FRAME_BITS = 135  # eight bytes, with the most stuffing
FRAMES_PER_TICK = 4  # a question and a command, and the reply to each
LAST_DAMIAO_ID = 15  # it shares a byte with the status


class MotorSettings(BusJoint):
    id: Annotated[int, Field(ge=1, le=255)]
    firmware: Literal["damiao", "cubemars", "cubemars-6-byte"]
    reply_id: Annotated[int, Field(ge=0, lt=0x7FF)]
    position_range: Positive
    velocity_range: Positive
    torque_range: Positive
    timeout_s: Annotated[float, Field(gt=0, le=2)] | None = None
    temperature_offset_c: Annotated[float, Field(ge=0, le=100)] | None = None
    max_temperature_c: Annotated[float, Field(gt=0, le=150)] = 80.0

    @model_validator(mode="after")
    def _fits_the_firmware(self) -> Self:
        if self.firmware == "damiao" and self.id > LAST_DAMIAO_ID:
            raise ValueError(f"needs an id of at most {LAST_DAMIAO_ID}, as a Damiao's reply has four bits for it")
        if self.firmware == "damiao" and self.timeout_s is not None:
            raise ValueError("takes no timeout_s, as the driver sets a Damiao's timeout itself")
        if self.firmware != "damiao" and self.timeout_s is None:
            raise ValueError(
                "needs timeout_s, the CAN timeout that you have set in the motor: "
                "without one it keeps its last torque when the cable comes out"
            )
        if (self.firmware == "cubemars") != (self.temperature_offset_c is not None):
            raise ValueError('takes temperature_offset_c, 40 or 0, exactly when firmware = "cubemars"')
        if self.firmware == "cubemars-6-byte" and "max_temperature_c" in self.model_fields_set:
            raise ValueError("takes no max_temperature_c, as this firmware reports no temperature")
        return self


class CanSettings(Section):
    kind: str
    interface: str
    channel: str | int
    bitrate: Annotated[int, Field(gt=0)] = 1_000_000
    options: dict[str, str | bool | int | float] = Field(default_factory=dict)  # for python-can's interface
    joints: dict[str, MotorSettings]


def read_settings(config: DriverConfig) -> CanSettings:
    """Its joints are in the model's order."""
    settings = read_section(CanSettings, config.settings, Path(config.folder), "driver")
    wanted = config.wanted
    joints = in_order(settings.joints, wanted)
    if any(channel.kind != "torque" for channel in wanted.commanded):
        raise InputError('driver.kind = "mit-can" sends only torques, so it needs mode = "torque"')
    for name, joint in joints.items():
        for other, listener in joints.items():
            heard = joint.reply_id & 0xFF if listener.firmware == "damiao" else joint.reply_id
            if other != name and heard == listener.id:
                raise InputError(f"driver.joints.{name}.reply_id: {other} would take these replies for commands")
        if joint.timeout_s is not None and joint.timeout_s <= config.watchdog_s:
            raise InputError(
                f"driver.joints.{name}.timeout_s should be above limits.watchdog_s, {config.watchdog_s:g} s, "
                "or a short stall would drop the rig"
            )
    busy = len(joints) * FRAMES_PER_TICK * FRAME_BITS / settings.bitrate
    require_time_for(busy, wanted.rate_hz, "lower it")
    return settings.model_copy(update={"joints": joints})
