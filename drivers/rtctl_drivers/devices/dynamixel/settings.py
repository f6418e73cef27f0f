"""The `[driver]` table of `dynamixel`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rtctl_drivers.devices.bus_joints import BusJoint, in_order, require_time_for
from rtctl_drivers.devices.dynamixel import table
from rtctl_drivers.driver import Commission
from rtctl_drivers.section import Positive, Section, read_section
from rtctl_safety.errors import InputError

BITS_PER_BYTE = 10
SYNC_BYTES, STATUS_BYTES = 14, 11  # of a packet, beside what it carries


class ServoSettings(BusJoint):
    id: Annotated[int, Field(ge=0, le=252)]
    model: str
    amps_per_count: Annotated[float, Field(gt=0, le=0.01)] | None = None
    torque_per_amp: Positive | None = None

    @property
    def torque_per_count(self) -> float:
        return (self.amps_per_count or 0.0) * (self.torque_per_amp or 0.0)


class DynamixelSettings(Section):
    kind: str
    port: str
    baudrate: Literal[9600, 57600, 115200, 1_000_000, 2_000_000, 3_000_000, 4_000_000]  # both servo and SDK have these
    joints: dict[str, ServoSettings]

    def busy_time(self) -> float:
        """Of one sync read, its replies and one sync write."""
        each = 1 + STATUS_BYTES + table.STATE.size + 1 + table.GOAL_POSITION.size
        return (2 * SYNC_BYTES + each * len(self.joints)) * BITS_PER_BYTE / self.baudrate


def read_settings(commission: Commission) -> DynamixelSettings:
    """Its joints are in the model's order."""
    settings = read_section(DynamixelSettings, commission.settings, Path(commission.folder), "driver")
    joints = in_order(settings.joints, commission.wanted)
    models = {name: number for name, number in table.known_models().items() if table.has(number, table.BUS_WATCHDOG)}
    for name, joint in joints.items():
        if joint.model not in models:
            raise InputError(f"driver.joints.{name}.model should be one of {', '.join(models)}, not {joint.model!r}")
    kinds = {channel.kind for channel in commission.wanted.commanded}
    if kinds not in ({"torque"}, {"position"}):
        raise InputError('driver.kind = "dynamixel" takes either torques or positions')
    for name in (channel.name for channel in commission.wanted.commanded if channel.kind == "torque"):
        if not table.has(models[joints[name].model], table.GOAL_CURRENT):
            raise InputError(
                f'driver.joints.{name}: the {joints[name].model} has no current mode; use mode = "position"'
            )
        if not joints[name].torque_per_count:
            raise InputError(f"driver.joints.{name} needs amps_per_count and torque_per_amp in torque mode")
    require_time_for(settings.busy_time(), commission.wanted.rate_hz, "lower it, or raise the baud rate")
    return settings.model_copy(update={"joints": joints})
