"""The `[driver]` table of `dynamixel`."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rtctl_drivers.devices.bus_joints import BusJoint, in_order, require_time_for
from rtctl_drivers.devices.dynamixel import table
from rtctl_drivers.devices.serial_bus import BITS_PER_BYTE
from rtctl_drivers.driver import DriverConfig
from rtctl_drivers.section import Positive, Section, read_section
from rtctl_safety.errors import InputError

SYNC_BYTES, STATUS_BYTES = 14, 11  # of a packet, beside what it carries
UNIT_TOLERANCE = 0.01  # the manual gives each unit as "about" so much


class ServoSettings(BusJoint):
    id: Annotated[int, Field(ge=0, le=252)]
    model: str
    amps_per_count: Annotated[float, Field(gt=0, le=0.01)] | None = None
    torque_per_amp: Positive | None = None

    @property
    def torque_per_count(self) -> float:
        return (table.amps_per_count(self.model) or 0.0) * (self.torque_per_amp or 0.0)


class DynamixelSettings(Section):
    kind: str
    port: str
    baudrate: Literal[9600, 57600, 115200, 1_000_000, 2_000_000, 3_000_000, 4_000_000]  # both servo and SDK have these
    joints: dict[str, ServoSettings]

    def busy_time(self) -> float:
        """Of one sync read, its replies and one sync write."""
        each = 1 + STATUS_BYTES + table.STATE.size + 1 + table.GOAL_POSITION.size
        return (2 * SYNC_BYTES + each * len(self.joints)) * BITS_PER_BYTE / self.baudrate


def read_settings(config: DriverConfig) -> DynamixelSettings:
    """Its joints are in the model's order."""
    settings = read_section(DynamixelSettings, config.settings, Path(config.folder), "driver")
    joints = in_order(settings.joints, config.wanted)
    models = {name: number for name, number in table.known_models().items() if table.has(number, table.BUS_WATCHDOG)}
    for name, joint in joints.items():
        if joint.model not in models:
            raise InputError(f"driver.joints.{name}.model should be one of {', '.join(models)}, not {joint.model!r}")
    kinds = {channel.kind for channel in config.wanted.commanded}
    if kinds not in ({"torque"}, {"position"}):
        raise InputError('driver.kind = "dynamixel" takes either torques or positions')
    for name in (channel.name for channel in config.wanted.commanded if channel.kind == "torque"):
        _require_torque_control(f"driver.joints.{name}", joints[name], models[joints[name].model])
    require_time_for(settings.busy_time(), config.wanted.rate_hz, "lower it, or raise the baud rate")
    return settings.model_copy(update={"joints": joints})


def _require_torque_control(key: str, joint: ServoSettings, model_number: int) -> None:
    amps = table.amps_per_count(joint.model)
    if not table.has(model_number, table.GOAL_CURRENT):
        raise InputError(f'{key}: the {joint.model} has no current mode; use mode = "position"')
    if amps is None:
        raise InputError(
            f"{key}: the {joint.model} controls the current from its supply, not that in its winding, so its torque "
            'is not proportional to the command; use mode = "position"'
        )
    if not math.isclose(joint.amps_per_count or amps, amps, rel_tol=UNIT_TOLERANCE):
        raise InputError(
            f"{key}.amps_per_count is {joint.amps_per_count:g}, but one count of the {joint.model} is {amps:g} A; "
            "leave the key out, and check torque_per_amp"
        )
    if joint.torque_per_amp is None:
        raise InputError(f"{key} needs torque_per_amp in torque mode")
