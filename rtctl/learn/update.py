"""Takes a law's step to the gate: the bounds that it is solved within, and the rehearsals that it is judged on."""

from collections.abc import Iterator

import numpy as np

from rtctl.learn.law import Law, Step
from rtctl.learn.lesson import Lesson
from rtctl.learn.observation import Observation
from rtctl.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.gate import Bounds, Rehearsal


def step_bounds(planned: Planned, parent: Matrix, seen: Observation, reach: float) -> Bounds:
    """`reach` is the share of the trust region to use. Where the drive was saturated, asking for more is wind-up."""
    bounds, limits, most = planned.gate.bounds(parent), planned.limits.commanded, reach * planned.policy.max_step
    lower = parent - np.where(seen.commands <= limits["lower"], 0.0, most)
    upper = parent + np.where(seen.commands >= limits["upper"], 0.0, most)
    return bounds._replace(
        lower=np.clip(lower, bounds.lower, bounds.upper), upper=np.clip(upper, bounds.lower, bounds.upper)
    )


def gated_update(law: Law, step: Step, positions: Matrix, aim: Matrix) -> tuple[Lesson, Vector]:
    """`positions` are the measured ones without the sensor's noise. Also returns the next trial's expected error."""
    planned = step.belief.planned
    measured = Rehearsal("", positions, np.gradient(positions, planned.cycle.step, axis=0), step.seen.commands)

    def rehearse(table: Matrix) -> Iterator[Rehearsal]:
        return _rehearse_change(step, measured, table)

    candidate, unchanged = law.propose(step), step.weights.features(aim - positions)
    if candidate is None:
        return Lesson("kept"), unchanged
    verdict = planned.gate.judge(candidate, step.parent, positions, aim, rehearse)
    if verdict.table is None:
        return Lesson(verdict.outcome, verdict.reasons), unchanged
    predicted = step.weights.features(aim - next(rehearse(verdict.table)).positions)
    share = float((np.abs(verdict.table - step.parent) / planned.policy.max_step).max())
    figures = {"predicted_error": float(np.linalg.norm(predicted)), "step_share": share}
    return Lesson(verdict.outcome, verdict.reasons, verdict.table, figures=figures), predicted


def _rehearse_change(step: Step, measured: Rehearsal, table: Matrix) -> Iterator[Rehearsal]:
    """The measured trial plus the simulated difference, on each model of the set.

    A model's own prediction would not do: one that lacks the payload calls a well-learned command wrong.
    What the start adds is taken from the believed model, so a neighbour's rehearsal serves two updates.
    """
    belief = step.belief
    expected = _moved(measured, step.as_run, belief.rehearse(table, step.next_start))
    yield expected
    without_step = _moved(expected, belief.rehearse(table), belief.rehearse(step.parent))
    for model in belief.models[1:]:
        yield _moved(without_step, belief.rehearse_on(model, step.parent), belief.rehearse_on(model, table))


def _moved(base: Rehearsal, before: Rehearsal, after: Rehearsal) -> Rehearsal:
    parts = zip(base[1:], before[1:], after[1:], strict=True)
    return Rehearsal(after.model, *(start + new - old for start, old, new in parts))
