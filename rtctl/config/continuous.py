"""An experiment with `mode = "continuous"`: a wearable tracks a torque, and every cycle is a trial."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rtctl.config.experiment import LinkSettings, RateHz, load_section
from rtctl.config.people import Participant, Protocol
from rtctl.config.safety import Range, Span
from rtctl.config.signals import Outputs, SensorSettings, TempoChange
from rtctl_drivers.section import FilePath, NonNegative, Positive, Section

Share = Annotated[float, Field(gt=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=0.2)]


class Leg(Section):
    """The names of its channels. Torque grows when the motor turns forward, or the joint backward."""

    name: str
    torque: str
    angle: str
    motor_speed: str
    command: str  # a motor speed
    event: str  # a signal that rises through `threshold` when a cycle begins
    threshold: float = 0.5


class TorqueProfile(Section):
    file: FilePath
    column: str = "torque"
    scale: float = 1.0


class CyclePhase(Section):
    follow_tempo: bool = True  # stretch the profile to the recent cycles' length
    max_tempo_change: TempoChange = 0.12  # from those cycles; a cycle beyond it is rejected
    fade_s: Annotated[float, Field(ge=0.05, le=0.5)] = 0.25  # any longer, and a person who stops is pushed again
    timeout_s: Positive = 60.0  # without a valid cycle, the run ends


class Spring(Section):
    """What is believed about a series-elastic drive: torque = stiffness d (1 + hardening d²)."""

    stiffness: Positive
    hardening: NonNegative = 0.0
    delay_s: Seconds
    lag_s: Annotated[float, Field(gt=0, le=1)]
    torque_noise: Positive
    angle_noise: Positive
    joint_speed: Positive  # RMS, while the person moves
    joint_bandwidth_hz: Positive  # above which the joint hardly moves


class TorqueFeedback(Section):
    bandwidth_rad_s: Positive | None = None  # with a model
    proportional: Positive | None = None  # without one
    damping: NonNegative = 0.0
    angle_feedforward: NonNegative = 0.0


class CycleLearning(Section):
    law: Literal["model-free", "off"] = "model-free"
    gain: Share = 0.6
    shrink: bool = True
    lead_s: Seconds | None = None
    forgetting: Share = 0.999
    bandwidth_hz: Positive | None = None
    max_step: Share = 0.1  # of the command's limit
    max_drift: Share = 0.5
    ask_before_update: bool = True


class CycleLimits(Section):
    torque: Span
    torque_rate: Positive
    tracking_error: Positive
    position: Range
    velocity: Positive
    command: Positive
    command_rate: Positive
    watchdog_s: Annotated[float, Field(gt=0, le=1)] | None = None


class CycleStop(Section):
    input: str | None = None


class ContinuousExperiment(Section):
    rate_hz: RateHz
    mode: Literal["continuous"]
    legs: Annotated[list[Leg], Field(min_length=1, max_length=4)]
    reference: TorqueProfile
    phase: CyclePhase = CyclePhase()
    model: Spring | None = None
    feedback: TorqueFeedback
    learning: CycleLearning = CycleLearning()
    limits: CycleLimits
    stop: CycleStop = CycleStop()
    participant: Participant | None = None
    protocol: Protocol | None = None
    link: LinkSettings | None = None
    sensors: list[SensorSettings] = Field(default_factory=list)
    outputs: Outputs = Field(default_factory=list)
    driver: dict[str, Any]

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        feedback = self.feedback
        if not isinstance(self.driver.get("kind"), str):
            raise ValueError('driver.kind is missing; for the simulated ankle device it is "sim-ankle"')
        if self.model and (feedback.model_fields_set != {"bandwidth_rad_s"}):
            raise ValueError("with a [model], [feedback] takes bandwidth_rad_s and nothing else")
        if not self.model and (feedback.bandwidth_rad_s or not feedback.proportional):
            raise ValueError("without a [model], [feedback] needs proportional, and takes no bandwidth_rad_s")
        if not self.model and self.learning.law != "off" and None in (self.learning.lead_s, self.learning.bandwidth_hz):
            raise ValueError("without a [model], [learning] needs lead_s and bandwidth_hz")
        names = [name for leg in self.legs for name in (leg.name, leg.torque, leg.angle, leg.motor_speed, leg.command)]
        if len(set(names)) < len(names):
            raise ValueError("legs: a name is used twice")
        return self


def load_continuous(path: Path) -> ContinuousExperiment:
    return load_section(ContinuousExperiment, path)
