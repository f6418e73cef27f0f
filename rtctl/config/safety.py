"""The `[limits]` and `[stop]` tables."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from rtctl_drivers.section import Positive, Section


def _ascending(ends: Any) -> Any:
    if ends[0] >= ends[1]:
        raise ValueError("should be [lower, upper] with lower below upper")
    return ends


Range = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_ascending)]
Span = Positive | Range  # one number means plus or minus it
Point = Annotated[list[float], Field(min_length=3, max_length=3)]
PerJoint = Positive | dict[str, Positive]


class Workspace(Section):
    site: str
    lower: Point
    upper: Point


class LimitSettings(Section):
    position: Span | dict[str, Span] | None = None
    velocity: PerJoint | None = None
    torque: Span | dict[str, Span] | None = None
    torque_rate: Span | dict[str, Span] | None = None
    continuous_torque: PerJoint | None = None
    peak_time_s: PerJoint = 2.0  # how long the torque limit may be held from cold
    tracking_error: PerJoint | None = None
    homing_velocity: PerJoint | None = None
    watchdog_s: Annotated[float, Field(gt=0, le=1)] | None = None
    workspace: Workspace | None = None
    endless_joints: list[str] = Field(default_factory=list)  # they have no range, and that is no oversight


class StopSettings(Section):
    kind: Literal["hold", "damp", "fade"] = "hold"
    time_s: Annotated[float, Field(gt=0, le=10)] = 0.5
    bandwidth_rad_s: Positive | None = None
    park: float | dict[str, float] | None = None
    input: str | None = None  # the signal of the participant's stop
    may_fall: bool = False  # acknowledges that gravity loads this rig and that it goes limp unaided
