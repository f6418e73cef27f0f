"""The tables about side signals: `[phase]`, `[[sensors]]` and `[[outputs]]`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rtctl_drivers.section import NonNegative, Positive, Section

MAX_OUTPUTS = 32
TempoChange = Annotated[float, Field(gt=0, le=0.5)]


class Phase(Section):
    source: Literal["time", "pace", "trigger", "events"] = "time"
    signal: str | None = None  # by default, the source's own name
    threshold: float = 0.5
    events_s: list[NonNegative] = Field(default_factory=list)
    max_tempo_change: TempoChange = 0.15
    max_shift_s: Positive = 0.5
    noise_s: Positive = 0.003
    timeout_s: Positive = 30.0

    @model_validator(mode="after")
    def _events_fit(self) -> Self:
        if (self.source == "events") != bool(self.events_s):
            raise ValueError('takes events_s, the times of the events in the motion, exactly when source = "events"')
        if self.events_s != sorted(set(self.events_s)):
            raise ValueError("needs events_s in rising order")
        return self


class SensorSettings(Section):
    kind: str
    channels: Annotated[list[str], Field(min_length=1, max_length=64)]
    max_age_s: Annotated[float, Field(gt=0, le=10)] = 0.1
    settings: dict[str, Any] = Field(default_factory=dict)  # only the sensor itself reads these


class Output(Section):
    name: str
    time_s: float  # from the start of the motion, or of the cycle
    duration_s: Positive = 0.01


Outputs = Annotated[list[Output], Field(max_length=MAX_OUTPUTS)]
