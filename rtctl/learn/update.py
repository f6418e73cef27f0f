"""Takes a law's step to the gate: the bounds that it is solved within, and the rehearsals that it is judged on."""

from collections.abc import Iterator

import numpy as np

from rtctl.learn.filters import lowpass
from rtctl.learn.law import Law, Step
from rtctl.learn.lesson import Lesson
from rtctl.learn.observation import Observation
from rtctl.plan.planner import Planned
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds, Rehearsal


def step_bounds(planned: Planned, parent: Matrix, seen: Observation, reach: float) -> Bounds:
    """`reach` is the share of the trust region to use. Where the drive was saturated, asking for more is wind-up."""
    bounds, limits, most = planned.gate.bounds(parent), planned.limits.commanded, reach * planned.policy.max_step
    lower = parent - np.where(seen.commands <= limits["lower"], 0.0, most)
    upper = parent + np.where(seen.commands >= limits["upper"], 0.0, most)
    return bounds._replace(
        lower=np.clip(lower, bounds.lower, bounds.upper), upper=np.clip(upper, bounds.lower, bounds.upper)
    )


def gated_update(law: Law, step: Step, aim: Matrix, judged_band: float) -> Lesson:
    """Above `judged_band`, in rad/s, a measured error is taken for the sensor's noise."""
    planned, period = step.belief.planned, step.belief.planned.cycle.step
    candidate = law.propose(step)
    if candidate is None:
        return Lesson("kept", ("the learning law proposes no change",))
    positions = planned.gate.reference - lowpass(step.seen.errors, judged_band, period)
    forecast = _Forecast(law, step, positions, aim)
    verdict = planned.gate.judge(candidate, step.parent, positions, aim, forecast.rehearse)
    if verdict.table is None:
        return Lesson(verdict.outcome, verdict.reasons)
    predicted = step.weights.features(aim - next(forecast.rehearse(verdict.table)).positions)
    share = float((np.abs(verdict.table - step.parent) / planned.policy.max_step).max())
    figures = {"predicted_error": float(np.linalg.norm(predicted)), "step_share": share, "unit": planned.error_unit}
    return Lesson(verdict.outcome, verdict.reasons, verdict.table, figures=figures)


class _Forecast:
    """The measured trial plus the simulated difference, as the law expects the rig to answer it.

    A model's own prediction would not do: one that lacks the payload calls a well-learned command wrong.
    """

    def __init__(self, law: Law, step: Step, positions: Matrix, aim: Matrix) -> None:
        self._law, self._step, self._aim, belief = law, step, aim, step.belief
        self._errors = aim - positions + belief.circumstances(step.parent, step.seen)
        self._commands = step.seen.commands + belief.rehearse(step.parent).commands
        self._commands -= belief.as_run(step.parent, step.seen).commands
        # Rehearsals have the planned feedback. A drive's own is stiffer or softer by this much.
        sizes = (float(np.linalg.norm(errors)) + 1e-300 for errors in (aim - positions, self._errors))
        self._stiffness = next(sizes) / next(sizes) if np.any(step.seen.other_feedback) else 1.0

    def rehearse(self, table: Matrix) -> Iterator[Rehearsal]:
        """On each model of the set. What the start adds is the first one's, so a rehearsal serves two updates."""
        step, belief = self._step, self._step.belief
        started, usual = belief.rehearse(table, step.next_start), belief.rehearse(table)
        for model in belief.models:
            before, after = belief.rehearse_on(model, step.parent), belief.rehearse_on(model, table)
            moved = self._law.expected_move(step, after.positions - before.positions)
            positions = self._aim - self._stiffness * (self._errors - moved) + started.positions - usual.positions
            commands = self._commands + after.commands - before.commands + started.commands - usual.commands
            yield Rehearsal(model.name, positions, np.gradient(positions, belief.planned.cycle.step, axis=0), commands)
