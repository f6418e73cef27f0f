"""The simulator's `[driver]` table."""

from typing import Annotated, Literal

from pydantic import Field

from rtctl_drivers.section import FilePath, NonNegative, Positive, Section

Seconds = Annotated[float, Field(ge=0, le=1)]


class InjectedFault(Section):
    kind: Literal[
        "lost_frames",
        "late_frames",
        "repeated_frames",
        "stall",
        "frozen_position",
        "nan_position",
        "encoder_jump",
        "push",
        "saturation",
        "payload",
    ]
    trial: Annotated[int, Field(ge=0)]
    time_s: float  # from the start of the motion
    duration_s: Positive | None = None
    joint: str | None = None
    size: float | None = None


class SimSettings(Section):
    kind: Literal["sim"]
    plant: FilePath
    start_position: float | dict[str, float] | None = None
    brake: bool = True
    command_delay_s: Seconds = 0.0
    torque_lag_s: Seconds = 0.0
    position_noise: NonNegative = 0.0
    friction_variation: Annotated[float, Field(ge=0, le=1)] = 0.0
    start_jitter_s: Annotated[float, Field(ge=0, le=10)] = 0.0
    tempo_variation: Annotated[float, Field(ge=0, lt=1)] = 0.0
    pace_noise_s: NonNegative = 0.0
    events_s: list[NonNegative] = Field(default_factory=list)  # the phases at which the simulated person has one
    faults: list[InjectedFault] = Field(default_factory=list)
