"""A new motion's first command, from the model that an earlier logbook fitted to the same rig."""

from pathlib import Path

from rtctl.learn.modeller import Stored, stored_fits
from rtctl.logbook.book import Logbook
from rtctl.people import require_owner
from rtctl.planning.plan.planner import Planned
from rtctl.service.study.identity import identity
from rtctl_safety.errors import InputError

RIG_KEYS = ("model.file", "mode", "driver.kind", "driver.plant")


def borrow_model(logbook: Path, planned: Planned) -> Stored:
    require_owner(logbook, planned.experiment.participant)
    with Logbook.open(logbook) as book:
        then, now, fits = book.facts.identity, identity(planned), stored_fits(book.facts.learner or {})
    if different := [key for key in RIG_KEYS if then.get(key) != now.get(key)]:
        raise InputError(f"{logbook}: it was recorded on another rig, as {', '.join(different)} differs")
    if not fits:
        raise InputError(f"{logbook}: it has no fitted model in use; the default law fits one in the first trials")
    return fits[-1] | {"name": f"{fits[-1]['name']} of {logbook.resolve().name}", "command": -1}
