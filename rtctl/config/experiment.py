"""One TOML file: model, reference, feedback, learning, limits and drivers. SI units and radians."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import Field, model_validator

from rtctl.config.learning import Learning
from rtctl.config.people import Participant, Protocol
from rtctl.config.reference import Reference
from rtctl.config.safety import LimitSettings, StopSettings
from rtctl.config.signals import Outputs, Phase, SensorSettings
from rtctl_drivers.model_options import ModelOptions
from rtctl_drivers.section import FilePath, NonNegative, Positive, Section, SomeSection, read_section
from rtctl_safety.errors import InputError, about

MAX_FILE_BYTES = 1 << 20
RateHz = Annotated[float, Field(ge=10, le=20_000)]


class ModelSettings(ModelOptions):
    file: FilePath
    delay_s: Annotated[float, Field(ge=0, le=1)] | None = None


class Feedback(Section):
    bandwidth_rad_s: Positive | None = None
    position_weight: NonNegative | dict[str, NonNegative] | None = None
    velocity_weight: NonNegative | dict[str, NonNegative] | None = None
    effort_weight: Positive | dict[str, Positive] | None = None
    velocity_filter_s: Positive | None = None

    @property
    def has_weights(self) -> bool:
        return (self.position_weight, self.velocity_weight, self.effort_weight) != (None, None, None)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.has_weights and self.bandwidth_rad_s is not None:
            raise ValueError("takes bandwidth_rad_s or weights, not both")
        if self.has_weights and self.position_weight is None:
            raise ValueError("needs position_weight beside its other weights")
        return self


class Homing(Section):
    method: Literal["damp", "wait"] = "damp"  # for rigs with fewer motors than joints
    timeout_s: Positive = 120.0


class LinkSettings(Section):
    endpoint: str
    keys: FilePath | None = None


class Experiment(Section):
    rate_hz: RateHz
    mode: Literal["torque", "position"] = "torque"
    model: ModelSettings
    reference: Reference
    feedback: Feedback = Feedback()
    phase: Phase = Phase()
    homing: Homing = Homing()
    learning: Learning = Learning()
    limits: LimitSettings = LimitSettings()
    stop: StopSettings = StopSettings()
    touches_person: bool = False
    participant: Participant | None = None
    protocol: Protocol | None = None
    link: LinkSettings | None = None
    sensors: list[SensorSettings] = Field(default_factory=list)
    outputs: Outputs = Field(default_factory=list)
    driver: dict[str, Any] | None = None  # only the driver itself reads this

    @property
    def period(self) -> float:
        return 1 / self.rate_hz

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if self.driver is not None and not isinstance(self.driver.get("kind"), str):
            raise ValueError('driver.kind is missing; for the simulator it is "sim"')
        if self.model.first_rules:
            raise ValueError("model.first_rules is not a known key")  # only a logbook's migration sets it
        if self.mode == "position" and (self.feedback.has_weights or self.feedback.bandwidth_rad_s):
            raise ValueError("feedback gains have no effect in position mode, where the robot's servo tracks")
        return self


def load_experiment(path: Path) -> Experiment:
    if is_continuous(path):
        raise InputError(f"{path}: it is a continuous experiment, and this is for separate trials")
    return load_section(Experiment, path)


def is_continuous(path: Path) -> bool:
    return read_table(path).get("mode") == "continuous"


def outcome_size(path: Path) -> int:
    """How many numbers are to be measured after each trial. The file may be of any kind of task."""
    learning = read_table(path).get("learning")
    is_asked = isinstance(learning, dict) and "outcome" in learning and not is_continuous(path)
    outcome = load_experiment(path).learning.outcome if is_asked else None
    return len(outcome.target) if outcome else 0


def load_section(kind: type[SomeSection], path: Path) -> SomeSection:
    table = read_table(path)
    with about(path):
        return read_section(kind, table, path.parent)


def read_table(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"an experiment file may have at most {MAX_FILE_BYTES} bytes")
        return tomllib.loads(webencodings.decode(content, "utf-8")[0])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except RecursionError as error:
        raise InputError(f"{path}: its values are nested too deeply") from error
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
