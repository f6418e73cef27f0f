"""The `[reference]` table: which file holds the motion, and how its columns become joints."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rtctl.config.reading import ReadOptions
from rtctl_drivers.section import FilePath, NonNegative, Positive, Section

PositionUnit = Literal["rad", "deg", "rev", "m", "cm", "mm", "um"]


def _plus_or_minus_one(value: float) -> float:
    if abs(value) != 1:
        raise ValueError("should be 1 or -1")
    return value


Sign = Annotated[float, AfterValidator(_plus_or_minus_one)]


class Reference(Section, ReadOptions):
    """A joint's position is `sign * scale * (its column in SI units) + offset`."""

    file: FilePath
    columns: dict[str, str] = Field(default_factory=dict)
    lowpass_hz: Positive | None = None

    # What a file may leave open, beside the ReadOptions.
    unit: PositionUnit | dict[str, PositionUnit] = Field(default_factory=dict)
    sample_rate_hz: Positive | None = None
    unwrap: bool | dict[str, bool] | None = None

    sign: Sign | dict[str, Sign] = 1.0
    scale: Positive | dict[str, Positive] = 1.0
    offset: float | dict[str, float] = 0.0

    start_s: NonNegative = 0.0
    end_s: Positive | None = None
    speed: Positive | None = None
    duration_s: Positive | None = None
    # Five frames of a 50 Hz camera: short enough for a cubic to follow a limb.
    max_gap_s: NonNegative = 0.1

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.end_s is not None and self.end_s <= self.start_s:
            raise ValueError("end_s should be later than start_s")
        if self.speed and self.duration_s:
            raise ValueError("give speed or duration_s, not both")
        if self.sample_rate_hz and (self.time_column or self.time_unit):
            raise ValueError("sample_rate_hz replaces the time column, so leave out time_column and time_unit")
        return self
