"""What the learner concludes from one trial."""

from dataclasses import dataclass, field
from typing import Any

from rtctl.model.dynamics import Model
from rtctl_safety.compiled import Matrix


@dataclass(frozen=True)
class Lesson:
    kind: str  # accepted, shrunk, rejected, kept or rollback
    reasons: tuple[str, ...] = ()
    table: Matrix | None = None
    rollback_to: int | None = None
    model: Model | None = None  # if a new fit was adopted
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        figures = self.figures
        margin = f" The contraction margin is {figures['contraction']:.2f}." if "contraction" in figures else ""
        return (
            f"It takes {figures['step_share']:.0%} of the trust region, and should bring the error from "
            f"{figures['achieved_error']:.3g} to {figures['predicted_error']:.3g}.{margin}"
        )
