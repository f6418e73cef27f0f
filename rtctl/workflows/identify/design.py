"""Searches for the excitation that tells most, and takes it through the gate."""

from dataclasses import dataclass

import numpy as np

from rtctl.planning.plan.planner import Planned
from rtctl.workflows.identify.criteria import Criterion, information, separation
from rtctl.workflows.identify.excitation import Exciter, Routine
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.inquiry import Goal, Inquiry
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError, RunError

SEARCH = 14, 30  # draws and mutations
SHORT_SEARCH = 12, 20  # to separate candidates, as each try then takes several rehearsals
MUTATED_SHARE, MUTATION_SIZE = 0.4, 0.2
STIFFNESSES = 13  # that the gate rehearses an unsensed joint at
OFFERED = 6  # to the gate on every model, of the best that the search found


@dataclass(frozen=True)
class Design:
    goal: Goal
    parent: int
    table: Matrix
    gain: float | None  # the criterion's, over the routine command
    score: float
    reasons: tuple[str, ...]  # why the gate shrank it
    models: int  # that it is safe for


def goal_of(inquiry: Inquiry, findings: Findings) -> Goal:
    """Unless it is declared: first the structure, then the parameters."""
    if inquiry.design.goal:
        return inquiry.design.goal
    if findings.standing and not findings.standing.decided:
        return "separate"
    return "parameters" if inquiry.design.parameters or inquiry.stop.half_width else "d"


def exciter_for(planned: Planned, routine: Routine, findings: Findings, amplitude: float) -> Exciter:
    """With every model that the data still allow."""
    standing, believed = findings.standing, findings.fit.model("believed")
    pairs = [standing.scores[one][:2] for one in standing.open] if standing else [(findings.contender, findings.fit)]
    rivals = [model for contender, fit in pairs for model in contender.over_its_range(fit, STIFFNESSES)]
    return Exciter(planned, routine, [believed, *rivals, *findings.resampled], amplitude)


def design_trial(planned: Planned, routine: Routine, findings: Findings, inquiry: Inquiry, seed: int) -> Design:
    goal, settings = goal_of(inquiry, findings), inquiry.design
    exciter, criterion = exciter_for(planned, routine, findings, settings.amplitude), None
    if goal == "sweep":
        motors = planned.driven_names
        if (joint := settings.joint or (motors[0] if len(motors) == 1 else None)) not in motors:
            raise InputError(f"a sweep needs a joint, one of {', '.join(motors)}")
        tables = [exciter.sweep(motors.index(joint))]
    else:
        wanted = {name: inquiry.stop.half_width.get(name) for name in settings.parameters or inquiry.stop.half_width}
        if goal == "parameters" and not wanted:
            raise InputError('the goal "parameters" needs their names')
        criterion = (
            separation(findings, exciter) if goal == "separate" else information(findings, exciter, goal, wanted)
        )
        tables = _search(
            exciter, criterion, np.random.default_rng(seed), *(SHORT_SEARCH if goal == "separate" else SEARCH)
        )
    verdicts = []
    for table in tables:
        verdicts.append(exciter.judge(table))
        if verdicts[-1].outcome == "accepted":
            break
    passed = [
        (criterion(one.table) if criterion else 0.0, one.table, one.reasons)
        for one in verdicts
        if one.table is not None
    ]
    if not passed:
        raise RunError(f"no excitation passes the gate: {verdicts[0].reasons[-1]}")
    score, table, reasons = max(passed, key=lambda one: one[0])
    gain = score - criterion(routine.table) if criterion else None
    return Design(goal, routine.command, table, gain, score, reasons, exciter.count)


def _search(
    exciter: Exciter, criterion: Criterion, generator: np.random.Generator, draws: int, mutations: int
) -> list[Matrix]:
    """Random draws, then mutations of the best. Each is first shrunk to what the estimated model allows."""
    found: list[tuple[float, Matrix, Matrix]] = []
    for attempt in range(draws + mutations):
        genes = exciter.draw(generator)
        if attempt >= draws:
            changes = generator.normal(0, MUTATION_SIZE, genes.shape) * (genes < MUTATED_SHARE)
            genes = np.clip(found[0][1] + changes, 0, 1)
        asked = exciter.tones(genes)
        table = exciter.judge(asked, on_every_model=False).table
        score = -np.inf if table is None else np.nan_to_num(criterion(table), nan=-np.inf)
        found = sorted([*found, (score, genes, asked if table is None else table)], key=lambda one: -one[0])[:OFFERED]
    return [table for _, _, table in found]
