"""A new motion's first command, from the model that an earlier logbook fitted to the same rig."""

from dataclasses import replace
from pathlib import Path

from rtctl.logbook.book import Logbook
from rtctl.model.dynamics import Model
from rtctl.model.parameters import from_parameters
from rtctl.people import require_owner
from rtctl.plan.planner import Planned
from rtctl.service.identity import identity
from rtctl_safety.errors import InputError

RIG_KEYS = ("model.file", "mode", "driver.kind", "driver.plant")


def borrow_model(logbook: Path, planned: Planned) -> Model:
    require_owner(logbook, planned.experiment.participant)
    with Logbook.open(logbook) as book:
        then, now, models = book.fact("identity"), identity(planned), book.models()
    if different := [key for key in RIG_KEYS if then.get(key) != now.get(key)]:
        raise InputError(f"{logbook}: it was recorded on another rig, as {', '.join(different)} differs")
    if not models:
        raise InputError(f"{logbook}: it has no fitted model yet; run a trial there with the default law first")
    name, _, parameters = models[-1]
    return replace(from_parameters(parameters, planned.model), name=f"{name} of {logbook.resolve().name}")
