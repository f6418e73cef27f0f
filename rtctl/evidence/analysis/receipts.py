"""A receipt for each run: what ran, on what, from which inputs, and how it ended."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from rtctl.evidence.analysis.summary import shown_metric
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.provenance import missing

_AT_THE_START = (
    *("source", "versions", "host", "arithmetic", "config_sha256"),
    *("rate_hz", "mode", "integrator", "feedback", "gates_before_arming"),
)
_IMPORTED = "another system ran these trials"


def receipts(logbook: str | Path) -> list[dict[str, Any]]:
    """Imported trials share one, whose run is None. What is not known reads `{"missing": why}`."""
    with Logbook.open(Path(logbook)) as book:
        run_of = {entry.path: entry.run for entry in book.files()}
        trials: dict[int | None, list[Trial]] = defaultdict(list)
        for trial in book.trials():
            trials[run_of[trial.file]].append(trial)
        kinds = {decision.trial: decision.kind for decision in book.decisions()}
        found = [_of_run(book, run) for run in book.runs()]
        if any("imported_from" in trial.metrics for trial in trials[None]):
            found.append(_of_imports(book))
        return [receipt | _inputs(book) | _results(trials[receipt["run"]], kinds) for receipt in found]


def _of_run(book: Logbook, run: dict[str, Any]) -> dict[str, Any]:
    begun = book.facts.receipt(run["id"])
    return {
        "run": run["id"],
        "started": run["started"],
        "ending": run["ending"] or missing("the run is under way, or it was killed"),
        "seed": run["seed"] if run["simulated"] else missing("real hardware has none"),
        "simulated": run["simulated"],
        "lockstep": run["lockstep"],
        "refused_by_the_system": run["refused"],
    } | {name: begun.get(name, missing("it was not recorded")) for name in _AT_THE_START}


def _of_imports(book: Logbook) -> dict[str, Any]:
    names = ("started", "ending", "seed", "simulated", "lockstep", "refused_by_the_system", *_AT_THE_START)
    learned_with = book.facts.origin | {"config_sha256": book.facts.input_sha256[book.facts.inputs[0]]}
    return {"run": None} | {name: learned_with.get(name, missing(_IMPORTED)) for name in names}


def _inputs(book: Logbook) -> dict[str, Any]:
    model = book.facts.identity.get("model.file", missing("its model is in the experiment file"))
    return {"model_sha256": model, "input_sha256": book.facts.input_sha256}


def _results(trials: list[Trial], kinds: dict[int | None, str]) -> dict[str, Any]:
    trips = [trip for trial in trials if (trip := shown_metric(trial, "round_trip_median_s"))]
    return {
        "trials": len(trials),
        "invalid_trials": sum(not trial.valid for trial in trials),
        "round_trip_median_s": median(trips) if trips else missing("no trial measured it"),
        "gate_decisions": dict(Counter(kinds[trial.index] for trial in trials if trial.index in kinds)),
    }
