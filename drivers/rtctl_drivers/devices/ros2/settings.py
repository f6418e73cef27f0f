"""The `[driver]` table of `ros2`, and whether a controller is the one that the experiment needs."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from rtctl_drivers.driver import DriverConfig, Unaided
from rtctl_drivers.section import Positive, Section, per_joint, read_section
from rtctl_safety.errors import InputError

INTERFACES = {"position": "position", "velocity": "velocity", "torque": "effort"}  # ros2_control's words for ours
MODES = {"position": "position", "effort": "torque"}  # of the experiments that can command each interface


class Ros2Settings(Section):
    kind: str
    domain_id: Annotated[int, Field(ge=0, le=232)]  # no default, which could be that of a neighbour's robot
    controller: str
    joint_states: str = "/joint_states"
    names: dict[str, str] = Field(default_factory=dict)
    joints: list[str] | None = None
    command_interface: Literal["position", "velocity", "effort"] | None = None
    timeout_s: Annotated[float, Field(gt=0, le=1)] | None = None
    after_timeout: Unaided | None = None
    discovery_s: Positive = 10.0

    @field_validator("controller", "joint_states")
    @classmethod
    def _is_a_ros_name(cls, name: str) -> str:
        parts = name.removeprefix("/").split("/")
        if not all(part.isidentifier() and part.isascii() for part in parts):
            raise ValueError("should be a ROS name, such as /arm/forward_position_controller")
        return "/" + "/".join(parts)


class Wanted(Section):
    """What the bridge must find. Joints have their names in ROS, and the model's order."""

    settings: Ros2Settings
    measured: list[str]
    commanded: list[str]
    interface: str
    period: float
    watchdog_s: float

    def require_controller(self, joints: list[str] | None, interface: str | None) -> None:
        """A command is a bare list of numbers, which the wrong controller would obey just the same."""
        name = self.settings.controller
        if interface not in (None, self.interface):
            remedy = f"use a controller of the {self.interface} interface"
            if interface in MODES:
                remedy += f', or set mode = "{MODES[interface]}"'
            else:
                remedy = f"rtctl cannot plan {interface} commands, so {remedy}"
            raise InputError(f"{name} takes {interface} commands, and the experiment gives {self.interface}; {remedy}")
        if joints is not None and sorted(joints) != sorted(self.commanded):
            raise InputError(
                f"{name} commands {', '.join(joints)}, and the experiment drives {', '.join(self.commanded)}; they "
                "must be the same joints, and driver.names can translate the model's names"
            )


def read_settings(config: DriverConfig) -> Wanted:
    settings = read_section(Ros2Settings, config.settings, Path(config.folder), "driver")
    rig = config.wanted
    interfaces = {INTERFACES[channel.kind] for channel in rig.commanded}
    if len(interfaces) > 1 or not interfaces <= MODES.keys():
        raise InputError('driver.kind = "ros2" sends either positions or torques; velocity commands are not supported')
    if any(channel.kind != "position" for channel in rig.measured):
        raise InputError('driver.kind = "ros2" measures only positions')
    ours = [channel.name for channel in rig.measured]
    theirs = dict(zip(ours, per_joint(settings.names, ours, "driver.names", ours), strict=True))
    if len(set(theirs.values())) < len(ours):
        raise InputError("driver.names gives two joints the same name")
    wanted = Wanted(
        settings=settings,
        measured=list(theirs.values()),
        commanded=[theirs[channel.name] for channel in rig.commanded],
        interface=interfaces.pop(),
        period=1 / rig.rate_hz,
        watchdog_s=config.watchdog_s,
    )
    wanted.require_controller(settings.joints, settings.command_interface)
    _require_timeout(wanted)
    return wanted


def _require_timeout(wanted: Wanted) -> None:
    timeout, after = wanted.settings.timeout_s, wanted.settings.after_timeout
    if wanted.interface == "position":
        if timeout or after:
            raise InputError("driver.timeout_s and after_timeout do not apply to position commands, which are held")
    elif not (timeout and after):
        raise InputError(
            f"a forward controller keeps its last {wanted.interface} command for ever, so the robot would run away if "
            'rtctl died. Use mode = "position" or, if something on the robot\'s side stops it when commands cease, '
            "give driver.timeout_s and driver.after_timeout"
        )
    elif timeout <= wanted.watchdog_s:
        raise InputError(
            f"driver.timeout_s should be above limits.watchdog_s, {wanted.watchdog_s:g} s, "
            "or the robot could stop and start again without rtctl knowing"
        )
