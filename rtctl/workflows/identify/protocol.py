"""`rtctl design` and `rtctl investigate`: designed trials on the rig, in a logbook like any others."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.evidence.analysis.summary import is_excited
from rtctl.learn.filters import median_frequency
from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.output import write_columns
from rtctl.planning.plan.planner import Planned
from rtctl.service.exchange.file_mode import command_columns
from rtctl.service.session.operator import Operator
from rtctl.service.session.session import Session
from rtctl.service.study.decider import broke_a_motion_limit
from rtctl.service.study.excitation import Excitation
from rtctl.service.study.study import Study
from rtctl.workflows.identify.compliance import candidate_models
from rtctl.workflows.identify.data_sets import DataSet, data_sets_of_logbook
from rtctl.workflows.identify.design import Design, design_trial
from rtctl.workflows.identify.excitation import Routine, on_cycle
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.identification import from_logbook, open_output, store, write_model
from rtctl.workflows.identify.inquiry import Goal, Inquiry, load_inquiry
from rtctl.workflows.identify.response import SWEEP
from rtctl.workflows.identify.stopping import half_widths, reason_to_stop, require_known
from rtctl_safety.errors import InputError, RunError

Ask = Callable[[str], bool] | None
BACK_OFF = 0.5  # of the amplitude
INDISTINGUISHABLE = 5.0  # the noise-weighted distance that even the best safe trial leaves between two candidates


def design(
    experiment: str | Path,
    logbook: str | Path,
    *,
    inquiry: str | Path | None = None,
    goal: Goal | None = None,
    parameters: Sequence[str] = (),
    joint: str | None = None,
    out: str | Path | None = None,
    run: int = 0,
    seed: int = 0,
    armed: bool = False,
    ask: Ask = None,
    **session_options: Any,
) -> dict[str, Any]:
    """Find the excitation that tells most, write the excited command to `out`, and `run` it so many times."""
    asked, changes = load_inquiry(inquiry), {"goal": goal, "parameters": list(parameters), "joint": joint}
    settings = asked.design.model_copy(update={name: value for name, value in changes.items() if value})
    asked = asked.model_copy(update={"design": settings})
    if run < 0:
        raise InputError(f"the number of trials to run should be at least 0, not {run}")
    if not layout.exists(Path(logbook)):
        raise InputError(f"{logbook}: there is no logbook here; an excitation is added to a trial that has run")
    with Study(Path(experiment), Path(logbook)) as study, ExitStack() as stack:
        planned, book = _designable(study.plan(), asked), study.book or study.open_for_writing()
        inputs = [experiment, inquiry, planned.experiment.model.file, planned.experiment.reference.file]
        target, routine = open_output(stack, out, [Path(logbook)], inputs), _routine(planned, book)
        if routine is None:
            raise InputError(f"{logbook}: it has no valid trial to add an excitation to; run one first")
        findings = Findings(planned.model, data_sets_of_logbook(planned.experiment, planned.model, book), asked)
        found = design_trial(planned, routine, findings, _gentler(asked, book), seed)
        if target:
            write_columns(target, command_columns(planned, found.table))
    trials: list[Trial] = []
    if run:
        with Session(experiment, logbook, seed=seed, admit=Operator(ask, armed).admit, **session_options) as session:
            _require_approval(session, found, ask)
            trials = [_run_valid(session, found) for _ in range(run)]
    added, names = found.table - routine.table, planned.driven_names
    hertz = [median_frequency(column[:, None], planned.cycle.step) / math.tau for column in added.T]
    return _summary(found) | {
        "peak": dict(zip(names, np.abs(added).max(axis=0).tolist(), strict=True)),
        "median_hz": dict(zip(names, hertz, strict=True)),
        "trials": [trial.index for trial in trials],
    }


def investigate(
    experiment: str | Path,
    inquiry: str | Path,
    logbook: str | Path,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    armed: bool = False,
    ask: Ask = None,
    **session_options: Any,
) -> dict[str, Any]:
    """Design, run and refit until the inquiry's rule is met. The findings are stored after every trial."""
    asked = load_inquiry(inquiry)
    if len(asked.candidates) < 2 and not asked.stop.half_width:
        raise InputError(f"{inquiry}: it needs something to stop on: two candidates, or stop.half_width")
    with ExitStack() as stack:
        with Study(Path(experiment), Path(logbook)) as study:
            planned, rule = _designable(study.plan(), asked), _rule(asked)
            if study.book and study.book.facts.inquiry not in (None, rule):
                raise InputError(
                    f"{inquiry}: {logbook} was begun with other candidates or another rule; use a new logbook"
                )
        model_file = planned.experiment.model.file
        inputs = [experiment, inquiry, model_file, *(candidate.model for candidate in asked.candidates)]
        target = open_output(stack, out, [Path(logbook)], inputs)
        with Session(experiment, logbook, seed=seed, admit=Operator(ask, armed).admit, **session_options) as session:
            with session.book.transaction():
                session.book.facts.inquiry = rule
            findings, found = _Rounds(session, asked, seed, ask).run()
        if target and out:
            write_model(findings, model_file, Path(out), target)
    return found


class _Rounds:
    def __init__(self, session: Session, inquiry: Inquiry, seed: int, ask: Ask) -> None:
        self._session, self._inquiry, self._seed, self._ask = session, inquiry, seed, ask
        self._planned, self._book = session.planned, session.book
        self._rounds: list[dict[str, Any]] = (self._book.facts.identification or {}).get("rounds", [])

    def run(self) -> tuple[Findings, dict[str, Any]]:
        planned, book, data_sets, read = self._planned, self._book, list[DataSet](), 0
        if (routine := _routine(planned, book)) is None:
            routine = on_cycle(planned, book, _run_valid(self._session, None))
        while True:
            data_sets = data_sets + data_sets_of_logbook(planned.experiment, planned.model, book, read)
            read = book.next_trial()
            findings = Findings(planned.model, data_sets, self._inquiry)
            designed = sum(trial.valid and is_excited(trial) for trial in book.trials())
            found = self._keep(findings, designed, stopped := reason_to_stop(findings, self._inquiry, designed))
            if stopped:
                return findings, found
            seed = self._seed + 1000 * book.next_trial()
            chosen = design_trial(planned, routine, findings, _gentler(self._inquiry, book), seed)
            if chosen.goal == "separate" and (distance := math.exp(chosen.score)) < INDISTINGUISHABLE:
                reason = f"the candidates are indistinguishable: a safe trial parts them by {distance:.2g} of the noise"
                return findings, self._keep(findings, designed, reason)
            _require_approval(self._session, chosen, self._ask)
            _run_valid(self._session, chosen)

    def _keep(self, findings: Findings, designed: int, stopped: str | None) -> dict[str, Any]:
        row = {"trials": len(findings.data_sets), "designed": designed, "verdict": findings.verdict}
        row |= {f"half-width of {name}": width for name, width in half_widths(findings, self._inquiry).items()}
        self._rounds = [*(one for one in self._rounds if one["trials"] < len(findings.data_sets)), row]
        found = findings.document() | from_logbook(findings, self._planned, self._book) | {"rounds": self._rounds}
        found |= {"stopped": stopped} if stopped else {}
        store(self._book, found)
        return found


def _run_valid(session: Session, chosen: Design | None) -> Trial:
    """Within the participant's rests and caps. Their protocol's other trials run in their places, unexcited."""
    while True:
        slot = session.visit.upcoming() if session.visit else None
        excitation = None
        if chosen and (slot is None or slot.learns):
            excitation = Excitation(chosen.table, chosen.parent, SWEEP if chosen.goal == "sweep" else "designed")
        trial = session.run(1, learn=False, excitation=excitation)[-1]
        if excitation or not chosen:
            return trial


def _require_approval(session: Session, chosen: Design, ask: Ask) -> None:
    peak = np.abs(chosen.table - session.book.command(chosen.parent)).max()
    question = f"Run an excitation of up to {peak:.3g}, which {chosen.models} models find safe?"
    if session.must_ask and not Operator(ask).agrees(question):
        raise RunError(
            "the operator declined the excitation"
            if ask
            else "an excitation on real hardware needs a yes at a terminal, or learning.ask_before_update = false"
        )


def _routine(planned: Planned, book: Logbook) -> Routine | None:
    """Of the active command or, until that has run, of its nearest ancestor. So nothing rolled back runs again."""
    last = {trial.command: trial for trial in book.trials() if trial.valid and not is_excited(trial)}
    parents, command = {entry["id"]: entry["parent"] for entry in book.commands()}, book.latest().active
    while command is not None and command not in last:
        command = parents[command]
    return None if command is None else on_cycle(planned, book, last[command])


def _gentler(inquiry: Inquiry, book: Logbook) -> Inquiry:
    """An excitation that broke a limit had passed the gate, so its models are wrong in a way that it cannot see."""
    faults = sum(is_excited(trial) and not trial.valid and broke_a_motion_limit(book, trial) for trial in book.trials())
    settings = inquiry.design.model_copy(update={"amplitude": inquiry.design.amplitude * BACK_OFF**faults})
    return inquiry.model_copy(update={"design": settings})


def _designable(planned: Planned, inquiry: Inquiry) -> Planned:
    if planned.experiment.phase.source != "time":
        raise InputError(f'{planned.path}: an excitation is designed for phase.source = "time"')
    files = [candidate.model for candidate in inquiry.candidates if candidate.model]
    models = [planned.model, *(candidate_models(file, planned.model)[0] for file in files)]
    bodies = {one.physics.body(body).name or f"body{body}" for one in models for body in range(one.physics.nbody)}
    require_known(inquiry, bodies.union(*(one.mechanism.names for one in models)))
    return planned


def _rule(inquiry: Inquiry) -> dict[str, Any]:
    """A candidate's file counts by its content."""
    rule = inquiry.model_dump(mode="json")
    for entry, candidate in zip(rule["candidates"], inquiry.candidates, strict=True):
        entry["model"] = candidate.model and layout.digest(candidate.model)
    return rule


def _summary(found: Design) -> dict[str, Any]:
    figures = {"criterion_gain": found.gain, "models": found.models, "shrunk_because": list(found.reasons)}
    return {"goal": found.goal, "parent": found.parent} | figures
