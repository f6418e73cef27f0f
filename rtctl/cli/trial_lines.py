"""A line for each trial, and its reasons below it, for a terminal of 80 columns."""

import textwrap
from typing import Any

from rtctl.config.prefixes import with_prefix

WIDTH = 80
_ROW = "{:>5}  {:>7}  {:>10}  {:>10}  {:9}  {:15}  {:>10}"
TRIAL_HEADER = _ROW.format("trial", "command", "RMS error", "floor", "learning", "decision", "round trip")


class TrialLines:
    """Why learning is settled, rising or stuck is said when that changes."""

    def __init__(self, unit: str) -> None:
        self._unit, self._said = unit, None

    def of(self, trial: dict[str, Any], decision: dict[str, Any] | None) -> str:
        metrics, figures = trial["metrics"], decision["figures"] if decision else {}
        errors = (self._quantity(value, self._unit) for value in (trial["rms_error"], figures.get("noise_floor")))
        state = figures.get("learning", "-") if trial["valid"] else "invalid"
        decided = "-" if decision is None else decision["kind"]
        if decision is not None and decision["active"] != trial["command"]:
            decided += f" → {decision['active']}"
        round_trip = self._quantity(metrics.get("round_trip_median_s") or None, "s")
        row = _ROW.format(trial["index"], trial["command"], *errors, state, decided, round_trip)
        notes = (
            textwrap.fill(note, WIDTH, initial_indent=" " * 7, subsequent_indent=" " * 9)
            for note in self._notes(trial, decision)
        )
        return "\n".join([row, *notes])

    def _notes(self, trial: dict[str, Any], decision: dict[str, Any] | None) -> list[str]:
        metrics, notes = trial["metrics"], [] if trial["valid"] else [f"invalid: {trial['reason']}"]
        if metrics.get("missed_ticks"):
            notes.append(f"ticks missed: {metrics['missed_ticks']}")
        if decision is None:
            return notes + [f"{metrics.get('kind')} trial, not learned from"] * (
                trial["valid"] and not metrics.get("learns", True)
            )
        figures = decision["figures"]
        if "outcome_error" in figures:
            notes.append(f"the outcome misses its target by {figures['outcome_error']:.3g}")
        reason, said = figures.get("learning_reason"), self._said
        self._said = reason
        if reason and reason != said and reason not in decision["reasons"]:
            notes.append(f"{figures['learning']}: {reason}")
        return [*notes, *decision["reasons"]]

    @staticmethod
    def _quantity(value: float | None, unit: str) -> str:
        return "-" if value is None else with_prefix(value, unit)
