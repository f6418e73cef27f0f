"""The inquiry file: which structures compete, how the next trial is chosen, and when to stop."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rtctl.config.experiment import load_section
from rtctl_drivers.section import FilePath, Positive, Section

Goal = Literal["d", "e", "parameters", "separate", "sweep"]


class Candidate(Section):
    """What is false stays as the model gives it."""

    name: Annotated[str, Field(min_length=1, max_length=80)] = "fitted"
    model: FilePath | None = None  # its joints beyond the experiment's are compliant and unsensed
    stiffness_range: Annotated[float, Field(gt=1, le=100)] = 4.0  # theirs lies within this factor of the file's
    inertias: bool = True
    payload: bool = True
    friction: bool = True
    springs: bool = True  # on those joints where held-out data ask for one
    residual: bool = False  # likewise


class DesignSettings(Section):
    goal: Goal | None = None
    parameters: list[str] = Field(default_factory=list)
    joint: str | None = None  # of a sweep
    amplitude: Annotated[float, Field(gt=0, le=1)] = 0.5  # of `learning.max_step`


class StopRule(Section):
    half_width: dict[str, Positive] = Field(default_factory=dict)  # by parameter
    max_trials: Annotated[int, Field(ge=1, le=1000)] = 10  # designed ones
    patience: Annotated[int, Field(ge=2)] = 5  # designed trials that may leave the candidates undecided


class Inquiry(Section):
    candidates: Annotated[list[Candidate], Field(min_length=1, max_length=20)] = Field(default=[Candidate()])
    split: Literal["trial", "motion", "participant"] = "trial"
    groups: dict[str, str] = Field(default_factory=dict)  # the motion or participant of an outside log, by file name
    design: DesignSettings = DesignSettings()
    stop: StopRule = StopRule()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({candidate.name for candidate in self.candidates}) < len(self.candidates):
            raise ValueError("candidates need a name each, and no two the same")
        return self


def load_inquiry(path: str | Path | None) -> Inquiry:
    return Inquiry() if path is None else load_section(Inquiry, Path(path))
