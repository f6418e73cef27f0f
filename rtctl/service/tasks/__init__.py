"""The kinds of task that a session can run. A new one is a `Task` in this folder, and a line in `TASKS`."""

from pathlib import Path

from rtctl.config.experiment import read_table
from rtctl.service.tasks.cycles import Cycles
from rtctl.service.tasks.task import Task
from rtctl.service.tasks.trials import Trials

TASKS: dict[str, type[Task]] = {"torque": Trials, "position": Trials, "continuous": Cycles}  # by `mode`


def task_kind(experiment: Path) -> type[Task]:
    """A mode that is missing or unknown is left to the reader of separate trials, which has a default and a message."""
    return TASKS.get(str(read_table(experiment).get("mode")), Trials)
