"""The `[learning]` table."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from rtctl.config.safety import PerJoint
from rtctl_drivers.section import NonNegative, Positive, Section

SITE_STATE = 6  # position, then velocity, in the world's axes


class Window(Section):
    start_s: NonNegative
    end_s: NonNegative
    weight: NonNegative | dict[str, NonNegative]

    @model_validator(mode="after")
    def _forward(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("should end after it starts")
        return self


class Instant(Section):
    """A site's error at one moment, such as impact or release."""

    site: str
    time_s: NonNegative
    position_weight: NonNegative = 1.0
    velocity_weight: NonNegative = 0.0


class Outcome(Section):
    """Something measured after the trial, and how it changes with a site's position and velocity at one moment."""

    site: str
    time_s: NonNegative
    target: Annotated[list[float], Field(min_length=1)]
    sensitivity: list[Annotated[list[float], Field(min_length=SITE_STATE, max_length=SITE_STATE)]]

    @model_validator(mode="after")
    def _one_row_each(self) -> Self:
        if len(self.sensitivity) != len(self.target):
            raise ValueError("needs one row of sensitivity for each number of target")
        return self


class PdSettings(Section):
    """Gains are multiples of the feedback's own."""

    gain: Positive = 0.5
    derivative_s: NonNegative | None = None
    lead_s: NonNegative | None = None


class Learning(Section):
    law: str = "adaptive"
    max_step: PerJoint | None = None
    max_drift: PerJoint | None = None
    feedback_reserve: Annotated[float, Field(ge=0, lt=1)] = 0.05
    bandwidth_hz: Positive | None = None
    ask_before_update: bool = True  # on real hardware
    joint_weight: NonNegative | dict[str, NonNegative] = 1.0
    windows: list[Window] = Field(default_factory=list)
    instants: list[Instant] = Field(default_factory=list)
    outcome: Outcome | None = None
    pd: PdSettings = PdSettings()
