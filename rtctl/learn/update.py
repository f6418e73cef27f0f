"""Takes a law's step to the gate: the bounds that it is solved within, and the rehearsals that it is judged on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rtctl.config.prefixes import with_prefix
from rtctl.learn.filters import lowpass
from rtctl.learn.law import Law, Step
from rtctl.learn.observation import Observation
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import forecast
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds, Rehearsal


@dataclass(frozen=True)
class Update:
    """What the learner concludes from one trial."""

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


def step_bounds(planned: Planned, parent: Matrix, seen: Observation, reach: float) -> Bounds:
    """`reach` is the share of the trust region to use. Where the drive was saturated, asking for more is wind-up."""
    bounds, limits, most = planned.gate.bounds(parent), planned.limits.commanded, reach * planned.trust_region.max_step
    lower = parent - np.where(seen.commands <= limits["lower"], 0.0, most)
    upper = parent + np.where(seen.commands >= limits["upper"], 0.0, most)
    return bounds._replace(
        lower=np.clip(lower, bounds.lower, bounds.upper), upper=np.clip(upper, bounds.lower, bounds.upper)
    )


def gated_update(law: Law, step: Step, aim: Matrix, judged_band: float) -> Update:
    """Above `judged_band`, in rad/s, a measured error is taken for the sensor's noise."""
    planned, period = step.estimate.planned, step.estimate.planned.cycle.step
    candidate = law.propose(step)
    if candidate is None:
        return Update("kept", ("the learning law proposes no change",))
    positions = planned.gate.reference - lowpass(step.seen.errors, judged_band, period)
    rehearse = _Forecast(law, step, positions, aim).rehearse
    # The next trial may start further off than this one did, which is no fault of the step.
    unchanged = max(positions, next(rehearse(step.parent)).positions, key=lambda one: np.linalg.norm(aim - one))
    verdict = planned.gate.judge(candidate, step.parent, unchanged, aim, rehearse)
    if verdict.table is None:
        return Update(verdict.outcome, verdict.reasons)
    predicted = step.weights.features(aim - next(rehearse(verdict.table)).positions)
    share = float((np.abs(verdict.table - step.parent) / planned.trust_region.max_step).max())
    figures = {"predicted_error": float(np.linalg.norm(predicted)), "step_share": share, "unit": planned.error_unit}
    return Update(verdict.outcome, verdict.reasons, verdict.table, figures=figures)


class _Forecast:
    """The measured trial plus the simulated difference, as the law expects the rig to answer it.

    A model's own prediction would not do: one that lacks the payload calls a well-learned command wrong.
    """

    def __init__(self, law: Law, step: Step, positions: Matrix, aim: Matrix) -> None:
        self._law, self._step, self._aim, estimate = law, step, aim, step.estimate
        self._errors = aim - positions + estimate.circumstances(step.parent, step.seen)
        self._commands = step.seen.commands + estimate.rehearse(step.parent).commands
        self._commands -= estimate.as_run(step.parent, step.seen).commands
        # Rehearsals have the planned feedback. A drive's own is stiffer or softer by this much.
        sizes = (float(np.linalg.norm(errors)) + 1e-300 for errors in (aim - positions, self._errors))
        self._stiffness = next(sizes) / next(sizes) if np.any(step.seen.other_feedback) else 1.0

    def rehearse(self, table: Matrix) -> Iterator[Rehearsal]:
        """On each model of the set. What the start adds is the first one's, so a rehearsal serves two updates."""
        step, estimate = self._step, self._step.estimate
        started, usual = estimate.rehearse(table, step.next_start), estimate.rehearse(table)
        for model in estimate.models:
            before, after = estimate.rehearse_on(model, step.parent), estimate.rehearse_on(model, table)
            moved = self._law.expected_move(step, after.positions - before.positions)
            positions = self._aim - self._stiffness * (self._errors - moved)
            commands = self._commands + after.commands - before.commands
            yield forecast(model.name, (positions, commands), usual, started, estimate.planned.cycle.step)
