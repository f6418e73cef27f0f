"""What a logbook says about a trial, a decision and a file of ticks."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Trial:
    index: int
    command: int
    file: str
    valid: bool
    reason: str | None  # why it is not valid
    rms_error: float | None  # as measured, over the motion and all joints
    metrics: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    kind: str
    trial: int | None
    active: int  # the command that runs next
    baseline: int
    reasons: tuple[str, ...] = ()
    figures: dict[str, Any] = field(default_factory=dict)


class FileEntry(NamedTuple):
    path: str  # inside the logbook
    run: int | None
    sha256: str
    ticks: int
    whole: bool
