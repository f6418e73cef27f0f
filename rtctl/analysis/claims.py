"""What a lab declares that its results will show, and whether they do."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rtctl.analysis.summary import FIGURES
from rtctl.analysis.tables import Row
from rtctl_drivers.section import Section


class Claim(Section):
    name: str
    metric: str
    at_most: float | None = None
    at_least: float | None = None
    where: dict[str, str | int | float | bool] = Field(default_factory=dict)  # in a campaign: which cases
    share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of those cases

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.metric not in FIGURES:
            raise ValueError(f"has the metric {self.metric!r}, which is none of {', '.join(FIGURES)}")
        if self.at_most is None and self.at_least is None:
            raise ValueError("needs at_most or at_least")
        return self

    def covers(self, row: Row) -> bool:
        return all(row.get(key) == value for key, value in self.where.items())

    def holds(self, row: Row) -> bool:
        """What was not measured does not."""
        value = row.get(self.metric)
        if value is None:
            return False
        return (self.at_most is None or value <= self.at_most) and (self.at_least is None or value >= self.at_least)

    def judge(self, rows: list[Row]) -> dict[str, Any]:
        covered = [row for row in rows if self.covers(row)]
        held = sum(map(self.holds, covered))
        values = [row[self.metric] for row in covered if row.get(self.metric) is not None]
        bounds = [
            f"{word} {bound:g}" for word, bound in (("≥", self.at_least), ("≤", self.at_most)) if bound is not None
        ]
        span = " to ".join(dict.fromkeys(f"{end(values):.3g}" for end in (min, max))) if values else "not measured"
        needed = "" if self.share == 1 else f", and {self.share:.0%} must"
        evidence = f"{self.metric} {' and '.join(bounds)} holds in {held} of {len(covered)}{needed}; found: {span}"
        return verdict(self.name, evidence, bool(covered) and held / len(covered) >= self.share)


class Claims(Section):
    claims: list[Claim]


def verdict(claim: str, evidence: str, holds: bool) -> dict[str, Any]:
    return {"claim": claim, "evidence": evidence, "status": "passed" if holds else "failed"}
