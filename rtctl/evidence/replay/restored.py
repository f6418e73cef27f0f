"""The experiment as the logbook knew it, rebuilt from the logbook alone."""

import os
from dataclasses import replace
from pathlib import Path, PurePath

from rtctl.config.changes import Table, with_changes
from rtctl.config.continuous import ContinuousExperiment
from rtctl.config.experiment import Experiment, read_table
from rtctl.logbook.book import Logbook
from rtctl.logbook.facts import Bounds
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.parameters import from_parameters
from rtctl.planning.plan.planner import Planned, plan_experiment
from rtctl.service.study.identity import as_begun
from rtctl.service.tasks.cycles.planner import Gait, plan_gait
from rtctl_drivers.section import read_section
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import about


def plan_again(book: Logbook, changes: Table | None = None) -> Planned | Gait:
    """From the copies of the inputs, with the stored cycle and baseline, and the limits as they first were."""
    planned = plan_copies(book, changes)
    if not isinstance(planned, Planned):
        return planned
    return replace(planned, cycle=book.facts.cycle, baseline=book.command(book.latest().baseline))


def plan_copies(book: Logbook, changes: Table | None = None) -> Planned | Gait:
    book.require_intact_inputs()
    path = book.folder.absolute() / book.facts.inputs[0]
    table = with_changes(read_table(path), changes or {})
    for section in (table.get("model", {}), table["reference"]):
        if "file" in section:
            section["file"] = str(copy_of(book, section["file"]))
    if table.get("mode") == "continuous":
        with about(path):
            continuous = read_section(ContinuousExperiment, table, path.parent)
        return plan_gait(path, continuous)
    with about(path):
        experiment = as_begun(book, read_section(Experiment, table, path.parent))
    return plan_experiment(path, experiment)


def best_model(book: Logbook, planned: Planned) -> Model:
    """The last that was fitted, or else the experiment's."""
    models = book.models()
    return from_parameters(models[-1][2], planned.model) if models else planned.model


def within(planned: Planned | Gait, bounds: Bounds, baseline: Matrix) -> Planned | Gait:
    limits, trust_region = bounds
    if isinstance(planned, Planned):
        return replace(planned, limits=limits, trust_region=trust_region, baseline=baseline)
    gait = replace(planned, limits=limits, promoted=baseline)
    vars(gait)["trust_region"] = trust_region  # a cached property
    return gait


def copy_of(book: Logbook, written: str) -> Path:
    """The logbook's own copy of a file that its experiment names."""
    return book.folder.absolute() / _place_of(written, book.facts.inputs)


def _place_of(written: str, inputs: list[str]) -> PurePath:
    """A path that was absolute, or led outside the copies, goes by the copy whose end is most like it."""
    copies = [place for name in inputs[1:] for place in (PurePath(name), *PurePath(name).parents)]  # bags are folders
    beside = PurePath(os.path.normpath(PurePath(inputs[0]).parent / written))
    if beside in copies:
        return beside
    return max(copies, key=lambda place: sum(place.parts[-n:] == beside.parts[-n:] for n in range(1, len(place.parts))))
