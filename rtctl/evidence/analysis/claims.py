"""What a lab declares that its results will show, and whether they do."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from rtctl.config.changes import dotted
from rtctl.evidence.analysis.summary import FIGURES
from rtctl.evidence.analysis.tables import Row
from rtctl_drivers.section import Section


class Claim(Section):
    name: str
    metric: str
    at_most: float | None = None
    at_least: float | None = None
    where: dict[str, str | int | float | bool] = Field(default_factory=dict)  # in a campaign: which cases
    share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of those cases

    @field_validator("where", mode="before")
    @classmethod
    def _with_dotted_keys(cls, where: Any) -> Any:
        return dict(dotted(where)) if isinstance(where, dict) else where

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
        picked = ", ".join(f"{key}={value}" for key, value in self.where.items())
        count = f" holds in {held} of {len(covered)} cases{picked and ' with ' + picked}{needed}" * (len(rows) > 1)
        evidence = f"{self.metric} {' and '.join(bounds)}{count}; found: {span}"
        return verdict(self.name, evidence, bool(covered) and held / len(covered) >= self.share)


class Claims(Section):
    """About one logbook."""

    claims: list[Claim]

    @model_validator(mode="after")
    def _pick_no_cases(self) -> Self:
        for claim in self.claims:
            if claim.where:
                raise ValueError(f"the claim {claim.name!r} has `where`, and a logbook has no cases to pick from")
        return self


def verdict(claim: str, evidence: str, holds: bool) -> dict[str, Any]:
    return {"claim": claim, "evidence": evidence, "status": "passed" if holds else "failed"}
