"""What the learner concludes from one trial."""

from dataclasses import dataclass, field
from typing import Any

from rtctl.config.prefixes import with_prefix
from rtctl_safety.compiled import Matrix


@dataclass(frozen=True)
class Lesson:
    kind: str  # accepted, shrunk, rejected, kept or rollback
    reasons: tuple[str, ...] = ()
    table: Matrix | None = None
    rollback_to: int | None = None
    model: dict[str, Any] | None = None  # as stored, if a new fit was adopted
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        figures = self.figures
        now, then = (with_prefix(figures[key], figures["unit"]) for key in ("achieved_error", "predicted_error"))
        share = f"{figures['step_share']:.0%}"
        return f"It takes {share} of the trust region, and should bring the error from {now} to {then}."
