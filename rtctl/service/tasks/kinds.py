"""Which task an experiment file asks for."""

from pathlib import Path

from rtctl.config.experiment import read_table
from rtctl.service.tasks.cycles.task import Cycles
from rtctl.service.tasks.task import Task
from rtctl.service.tasks.trials.task import Trials

TASKS: dict[str, type[Task]] = {"continuous": Cycles}  # by `mode`


def task_kind(experiment: Path) -> type[Task]:
    """Any other mode names a kind of actuation, and is left to the reader of separate trials."""
    return TASKS.get(str(read_table(experiment).get("mode")), Trials)
