"""The simulator's `[driver]` table."""

from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import Field

from rtctl_drivers.model_options import AS_MODELLED, ModelOptions
from rtctl_drivers.section import FilePath, NonNegative, Positive, Section

Seconds = Annotated[float, Field(ge=0, le=1)]
Value = TypeVar("Value")
PerJoint: TypeAlias = Value | dict[str, Value] | None
Ratio = Annotated[float, Field(gt=0, le=10)]
Length = Annotated[float, Field(ge=0, le=1)]  # in rad or m
Period = Annotated[float, Field(ge=1e-9)]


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


class JointEffects(Section):
    """What real joints have. A key that is left out takes its preset's value, or else has no effect."""

    preset: PerJoint[Literal["geared-arm", "hobby-servo", "ball-screw", "linear-motor"]] = None
    dry_friction: PerJoint[NonNegative] = None
    viscous_friction: PerJoint[NonNegative] = None
    load_friction: PerJoint[Annotated[float, Field(ge=0, le=0.5)]] = None
    breakaway_ratio: PerJoint[Annotated[float, Field(ge=1, le=10)]] = None
    stribeck_velocity: PerJoint[Positive] = None
    presliding: PerJoint[Length] = None
    gear_stiffness: PerJoint[NonNegative] = None
    gear_damping_ratio: PerJoint[Annotated[float, Field(ge=0, le=1)]] = None
    backlash: PerJoint[Length] = None
    gear_ripple: PerJoint[Length] = None
    gear_ripple_period: PerJoint[Period] = None
    cogging: PerJoint[NonNegative] = None
    cogging_period: PerJoint[Period] = None
    encoder_resolution: PerJoint[Length] = None
    encoder_side: PerJoint[Literal["link", "motor"]] = None
    torque_constant_ratio: PerJoint[Ratio] = None
    warm_friction_ratio: PerJoint[Ratio] = None
    warm_torque_ratio: PerJoint[Ratio] = None
    warmup_s: PerJoint[Positive] = None


class SimSettings(JointEffects):
    kind: Literal["sim"]
    plant: FilePath
    model: ModelOptions = AS_MODELLED  # how the plant's file is read; the planner passes on those of [model]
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
