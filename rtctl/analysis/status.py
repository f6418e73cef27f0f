"""Where a logbook stands."""

from pathlib import Path
from statistics import fmean
from typing import Any

from rtctl.analysis.summary import error_unit, is_excited
from rtctl.logbook.book import Logbook


def status(logbook: str | Path) -> dict[str, Any]:
    """The baseline, the command that runs next, how learning stands, and every trial, decision and command."""
    with Logbook.open(Path(logbook)) as book:
        decisions = book.decisions()
        return {
            "baseline_command": decisions[-1].baseline,
            "active_command": decisions[-1].active,
            **standing(book),
            "error_unit": error_unit(book),
            "latched_fault": book.fact("latched_fault"),
            "trials": [vars(trial) for trial in book.trials()],
            "decisions": [vars(decision) for decision in decisions],
            "commands": book.commands(),
            "models": [{"name": name, **parameters["summary"]} for name, _, parameters in book.models()],
            "runs": book.runs(),
        }


def standing(book: Logbook) -> dict[str, Any]:
    """As the learner last judged it. Without its verdict, the best command is the one with the least mean error."""
    said = next((one.figures for one in reversed(book.decisions()) if "learning" in one.figures), None)
    if said is not None:
        return {name: said[name] for name in ("best_command", "learning", "learning_reason", "noise_floor")}
    errors: dict[int, list[float]] = {}
    for trial in book.trials():
        if trial.valid and trial.rms_error is not None and not is_excited(trial):
            errors.setdefault(trial.command, []).append(trial.rms_error)
    best = min(errors, key=lambda command: fmean(errors[command]), default=None)
    return {"best_command": best, "learning": None, "learning_reason": "", "noise_floor": None}
