"""Learning for people who keep their own drive: a command goes out as a file, and the trial comes back as one."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook, storage_errors
from rtctl.logbook.entries import Decision, Trial
from rtctl.logbook.imported import Columns, motion_error, write_imported
from rtctl.logbook.output import write_columns, writing
from rtctl.planning.plan.planner import Planned
from rtctl.service.exchange.log_checks import why_invalid
from rtctl.service.exchange.repeated_logs import require_new
from rtctl.service.exchange.trial_log import read_log
from rtctl.service.recording.assess import why_gapped
from rtctl.service.recording.events import event_log
from rtctl.service.study.study import Study
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError, about


def export_command(
    experiment: str | Path, logbook: str | Path, out: str | Path, *, warm_start: str | Path | None = None
) -> int:
    """Write the command that should run next as CSV, and return its id. The logbook is begun if there is none."""
    with Study(Path(experiment), Path(logbook)) as study:
        _require_no_participant(study.plan(None if warm_start is None else Path(warm_start)))
        with writing(Path(out), Path(logbook)) as path:
            path.touch()  # a bad place is refused before the logbook is begun
            book = study.open_for_writing()
            if (trial := book.undecided_trial()) and not study.planned.experiment.learning.outcome:
                study.decider.learn_from(trial, None, None)  # its import was interrupted
            write_columns(path, command_columns(study.planned, study.active_table()))
            return book.latest().active


def import_trial(
    experiment: str | Path,
    logbook: str | Path,
    log: str | Path,
    *,
    out: str | Path | None = None,
    start_s: float | None = None,
    outcome: list[float] | None = None,
    **read_options: Any,
) -> tuple[Trial, Decision | None]:
    """Keep the log of a trial of the active command and, if it is valid, learn from it. `out` gets the next one."""
    if not layout.exists(Path(logbook)):
        raise InputError(f"{logbook}: there is no logbook here; `rtctl export-command` begins one")
    with Study(Path(experiment), Path(logbook)) as study, ExitStack() as stack:
        _require_no_participant(planned := study.plan())
        with about(experiment):
            study.learner.require_fitting(outcome)
        columns = read_log(planned, study.active_table(), Path(log), start_s, **read_options)
        if study.book is not None:
            require_new(study.book, Path(log), columns)
        if out is not None:
            path = stack.enter_context(writing(Path(out), Path(logbook)))
            path.touch()
        trial = _keep(study.open_for_writing(), planned, columns, Path(log))
        event_log(Path(logbook) / layout.EVENTS, None).info("trial", **vars(trial))
        decider = study.decider
        decision = decider.learn_from(trial, outcome, None) if trial.valid else decider.retreat_if_to_blame(trial)
        if out is not None:
            write_columns(path, command_columns(study.planned, study.active_table()))
        return trial, decision


def _require_no_participant(planned: Planned) -> None:
    if planned.experiment.participant is not None or planned.experiment.touches_person:
        raise InputError(f"{planned.path}: file mode takes no participant, as it could not keep their limits and rests")


def command_columns(planned: Planned, table: Matrix) -> Columns:
    cycle, driven = planned.cycle, planned.model.driven
    columns: Columns = {"time_s": (cycle.times - cycle.motion_start).round(9) + 0.0, "stage": cycle.stages(cycle.times)}
    for joint, name in enumerate(planned.names):
        columns[f"{name}.reference"] = cycle.motion.positions[:, joint]
        columns[f"{name}.reference_velocity"] = cycle.motion.velocities[:, joint]
        if joint in driven:
            columns[f"{name}.feedforward"] = table[:, driven.index(joint)]
    return columns


def _keep(book: Logbook, planned: Planned, columns: Columns, log: Path) -> Trial:
    index, step = book.next_trial(), planned.cycle.step
    gap = max(0.0, round(float(np.diff(columns["time_s"]).max()) - step, 9))
    reason, metrics = why_gapped(gap, step), {"imported_from": log.name, "longest_gap_s": gap}
    if reason is None:
        reason, fault = why_invalid(planned, columns)
        metrics |= {"fault": fault.name.lower()} if fault else {}
    error = motion_error(columns, planned.names)
    with storage_errors(book.folder):
        entries = write_imported(book.folder, index, columns, log)
    trial = Trial(index, book.latest().active, entries[0].path, reason is None, reason, error, metrics)
    with book.transaction():
        for entry in entries:
            book.add_file(entry)
        book.add_trial(trial)
    return trial
