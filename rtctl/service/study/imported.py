"""Reads an imported trial back from the logbook, as the learner observes it."""

from rtctl.learn.foreign import OwnDrive, observe_log
from rtctl.learn.observation import Observation
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import efforts_of, errors_of, is_imported, read_imported
from rtctl.planning.plan.planner import Planned


def observe_imported(planned: Planned, book: Logbook, trial: Trial) -> Observation:
    seen, _ = _observe(planned, book, trial)
    if planned.actuation.is_servoed:
        return seen._replace(commands=book.command(trial.command))
    imported = [other for other in book.trials(last=trial.index) if other.valid and is_imported(other.file)]
    worst = max(imported, key=lambda other: other.rms_error or 0.0)
    (roughest, torque_measured), table = _observe(planned, book, worst), book.command(trial.command)
    return OwnDrive(planned, [(book.command(worst.command), roughest), (table, seen)], torque_measured).allow_for(seen)


def _observe(planned: Planned, book: Logbook, trial: Trial) -> tuple[Observation, bool]:
    """Also whether the efforts are measured torques."""
    table, columns = book.command(trial.command), read_imported(book.folder, book.file(trial.file))
    errors, efforts = errors_of(columns, planned.names), efforts_of(columns, planned.driven_names)
    times = columns["time_s"] + planned.cycle.motion_start
    seen = observe_log(planned, table, times, errors, efforts)
    return seen, any(name.endswith(".torque") for name in columns)
