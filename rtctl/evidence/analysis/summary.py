"""A whole logbook in a few numbers, which claims can be made about."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial

REFERENCE = "reference"
ERRORS = ("first_rms_error", "final_rms_error", "first_true_rms_error", "final_true_rms_error", "error_ratio")
FIGURES = (*ERRORS, "final_rms_feedback", "valid_trials", "invalid_trials", "faults", "rejections", "rollbacks")


def summary(logbook: str | Path) -> dict[str, float | None]:
    """First and final are those of the valid trials. `error_ratio` is the final error over the first."""
    with Logbook.open(Path(logbook)) as book:
        trials, kinds = book.trials(), Counter(decision.kind for decision in book.decisions())
    valid = [trial for trial in trials if trial.valid]
    scored = [trial for trial in valid if not (is_reference(trial) or is_excited(trial))]

    def at(place: int, name: str) -> float | None:
        return number_of(scored[place], name) if scored else None

    first, final = at(0, "rms_error"), at(-1, "rms_error")
    return {
        "first_rms_error": first,
        "final_rms_error": final,
        "first_true_rms_error": at(0, "true_rms_error"),
        "final_true_rms_error": at(-1, "true_rms_error"),
        "error_ratio": final / first if first and final is not None else None,
        "final_rms_feedback": at(-1, "rms_feedback"),
        "valid_trials": len(valid),
        "invalid_trials": len(trials) - len(valid),
        "faults": sum((trial.reason or "").startswith("fault") for trial in trials),
        "rejections": kinds["rejected"],
        "rollbacks": kinds["rollback"],
    }


def is_reference(trial: Trial) -> bool:
    """Whether a protocol ran the baseline here, to show drift."""
    return trial.metrics.get("kind") == REFERENCE


def is_excited(trial: Trial) -> bool:
    """Whether it was shaken on purpose, so that its error says nothing about tracking."""
    return bool(trial.metrics.get("excited"))


def number_of(trial: Trial, name: str) -> float | None:
    """None if the trial is invalid, or did not measure that."""
    value = trial.rms_error if name == "rms_error" else trial.metrics.get(name)
    return float(value) if trial.valid and isinstance(value, int | float) and math.isfinite(value) else None


def shown_metric(trial: Trial, name: str) -> Any:
    """In lockstep the clock stands still while a command is awaited, so a round trip of zero was not measured."""
    value = trial.metrics.get(name)
    return None if name.startswith("round_trip") and not value else value
