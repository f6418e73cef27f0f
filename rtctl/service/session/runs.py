"""The main job: check an experiment, or run it for so many valid trials and learn between them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rtctl.config.experiment import outcome_size
from rtctl.logbook.entries import Trial
from rtctl.service.recording.events import Listener
from rtctl.service.session.companions import OnStop
from rtctl.service.session.operator import Operator
from rtctl.service.session.session import Session
from rtctl.service.tasks.kinds import task_kind
from rtctl_safety.errors import InputError


def check(experiment: str | Path) -> dict[str, Any]:
    """Validate, plan and rehearse. Nothing moves, and no device is opened."""
    return task_kind(Path(experiment)).check(Path(experiment))


def run(
    experiment: str | Path,
    logbook: str | Path,
    trials: int,
    *,
    lockstep: bool = False,
    in_process: bool = False,
    seed: int = 0,
    warm_start: str | Path | None = None,
    armed: bool = False,
    ask: Callable[[str], bool] | None = None,
    measure_outcome: Callable[[Trial], Sequence[float]] | None = None,
    listener: Listener | None = None,
    on_stop: OnStop = "end",
) -> list[Trial]:
    """Run `trials` more valid trials, resuming `logbook` if it exists. Returns this run's trials.

    Real hardware is armed if `armed` is true or `ask` says yes, and with no `ask` every later question is a no.
    `rtctl stop` ends the run with RunError or, with `on_stop="interrupt"`, as Ctrl-C does.
    """
    if trials < 1:
        raise InputError(f"the number of trials should be at least 1, not {trials}")
    if outcome_size(Path(experiment)) and measure_outcome is None:
        raise InputError(f"{experiment}: learning.outcome needs a terminal to ask at, or measure_outcome in Python")
    operator = Operator(ask, armed, measure_outcome)
    options: dict[str, Any] = {"lockstep": lockstep, "in_process": in_process, "seed": seed, "warm_start": warm_start}
    with Session(experiment, logbook, **options, listener=listener, admit=operator.admit, on_stop=on_stop) as session:
        return session.run(trials, operator)
