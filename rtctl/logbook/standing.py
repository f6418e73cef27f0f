"""How learning stands in a logbook."""

from statistics import fmean
from typing import Any

from rtctl.logbook.book import Logbook


def standing(book: Logbook) -> dict[str, Any]:
    """As the learner last judged it. Without its verdict, the best command is the one with the least mean error."""
    said = next((one.figures for one in reversed(book.decisions()) if "learning" in one.figures), None)
    if said is not None:
        return {name: said[name] for name in ("best_command", "learning", "learning_reason", "noise_floor")}
    errors: dict[int, list[float]] = {}
    for trial in book.trials():
        if trial.valid and trial.rms_error is not None and not trial.metrics.get("excited"):
            errors.setdefault(trial.command, []).append(trial.rms_error)
    best = min(errors, key=lambda command: fmean(errors[command]), default=None)
    return {"best_command": best, "learning": None, "learning_reason": "", "noise_floor": None}
