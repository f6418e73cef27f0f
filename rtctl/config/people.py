"""The `[participant]` and `[protocol]` tables."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rtctl.config.safety import PerJoint, Span
from rtctl_drivers.section import Section, per_joint

HOUR_S = 3600.0
YEAR_S = 365 * 24 * HOUR_S


def _pseudonym(text: str) -> str:
    """In capitals, so that `p07` cannot have a second allowance beside `P07`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", text):
        raise ValueError('should be a pseudonym such as "P07": up to 32 letters, digits, - and _')
    return text.upper()


Count = Annotated[int, Field(ge=1, le=10**9)]
Pause = Annotated[float, Field(ge=0, le=YEAR_S)]


class OwnLimits(Section):
    """As in `[limits]`. Whichever is tighter applies."""

    position: Span | dict[str, Span] | None = None
    velocity: PerJoint | None = None
    torque: Span | dict[str, Span] | None = None
    torque_rate: Span | dict[str, Span] | None = None

    def ranges(self, key: str, joints: Sequence[str], place: str = "participant.limits") -> list[list[float]]:
        """Lower and upper end for each joint, infinite where there is none."""
        spans = per_joint(getattr(self, key), joints, f"{place}.{key}", math.inf)
        return [span if isinstance(span, list) else [-span, span] for span in spans]


class Participant(Section):
    id: Annotated[str, AfterValidator(_pseudonym)]
    limits: OwnLimits = OwnLimits()


class Block(Section):
    kind: Literal["zero_torque", "ramp_in", "learning", "evaluation"]
    trials: Count
    name: Annotated[str, Field(min_length=1, max_length=80)] | None = None
    level: Annotated[float, Field(gt=0, le=1)] = 1.0  # of assistance; a ramp ends on it
    shuffle: bool = False  # such blocks change places among themselves

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "zero_torque" and self.level != 1:
            raise ValueError("is a zero_torque block, which has no level")
        if self.kind == "ramp_in" and self.shuffle:
            raise ValueError("is a ramp_in block, which cannot be shuffled: full assistance could come before it")
        return self


class Protocol(Section):
    blocks: list[Block] = Field(default_factory=list)  # with none, learning goes on until a cap
    seed: Annotated[int, Field(ge=0)] = 0
    reference_every: Count | None = None
    rest_s: Pause = 0.0
    rest_every: Count | None = None  # unless given: after each discrete trial, and never within a block of strides
    block_rest_s: Pause | None = None  # unless given: rest_s
    max_trials: Count | None = None  # in one visit
    max_exposure_s: Annotated[float, Field(gt=0, le=YEAR_S)] | None = None
    recovery_s: Annotated[float, Field(ge=HOUR_S, le=YEAR_S)] = 12 * HOUR_S  # so long without a trial ends a visit

    @model_validator(mode="after")
    def _rests_make_sense(self) -> Self:
        if self.rest_every is not None and not self.rest_s:
            raise ValueError("needs rest_s beside rest_every")
        if max(self.rest_s, self.block_rest_s or 0) >= self.recovery_s:
            raise ValueError("needs a recovery_s longer than its rests, or every rest would renew the caps")
        return self
