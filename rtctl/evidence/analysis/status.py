"""Where a logbook stands."""

from pathlib import Path
from typing import Any

from rtctl.logbook.book import Logbook
from rtctl.logbook.standing import standing


def status(logbook: str | Path) -> dict[str, Any]:
    """The baseline, the command that runs next, how learning stands, and every trial, decision and command."""
    with Logbook.open(Path(logbook)) as book:
        decisions = book.decisions()
        return {
            "baseline_command": decisions[-1].baseline,
            "active_command": decisions[-1].active,
            **standing(book),
            "error_unit": book.facts.error_unit,
            "latched_fault": book.facts.latched_fault,
            "trials": [vars(trial) for trial in book.trials()],
            "decisions": [vars(decision) for decision in decisions],
            "commands": book.commands(),
            "models": [{"name": name, **parameters["summary"]} for name, _, parameters in book.models()],
            "runs": book.runs(),
        }
