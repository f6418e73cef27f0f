"""Whether a candidate is better than a reference. Trials or participants are paired, and frames never are."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from rtctl.config.experiment import load_section
from rtctl.evidence.analysis.bootstrap import CONFIDENCE, paired_interval
from rtctl.evidence.analysis.comparison_file import Comparison, Pair, why_exploratory
from rtctl.evidence.analysis.summary import REFERENCE, is_excited, is_reference, number_of
from rtctl.logbook.book import Logbook
from rtctl.logbook.folder import DATABASE
from rtctl.logbook.seal import broken_seals
from rtctl.people.ownership import read_mark
from rtctl_drivers.section import read_section
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError

SIDES = ("reference", "candidate")


class Attempt(NamedTuple):
    trial: int
    value: float | None  # None if it failed
    order: tuple[str, int]  # when its run began, and its index


Sides = tuple[list[Attempt], list[Attempt]]


def compare(source: str | Path, candidate: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """`source` is a comparison file. Or it is the reference logbook, and `settings` are keys of such a file."""
    path, plan = _plan(Path(source), candidate, settings)
    sides = [_sides(plan, pair) for pair in plan.pairs]
    if not any(attempt.value is not None for both in sides for side in both for attempt in side):
        raise InputError(f"{source}: no valid trial has the metric {plan.metric!r}")
    unit, rows = _units(plan, sides)
    differences = np.array([row["difference"] for row in rows if row["difference"] is not None])
    failures = {name: sum(one.value is None for both in sides for one in both[n]) for n, name in enumerate(SIDES)}
    interval = paired_interval(differences)
    objections = _objections(plan, len(differences), interval, failures)
    caveat = why_exploratory(path, min(one.order[0] for both in sides for side in both for one in side))
    return {
        "metric": plan.metric,
        "paired_by": unit,
        "pairs": len(differences),
        "mean_difference": float(differences.mean()) if len(differences) else None,
        "interval": interval and list(interval),
        "confidence": CONFIDENCE,
        "failures": failures,
        "unpaired_trials": sum(abs(len(first) - len(second)) for first, second in sides),
        "reference_drift": [row for pair in plan.pairs for row in _drifts(plan, pair)],
        "order": _order(sides, differences if unit == "trial" else np.zeros(0)),
        "rule": plan.rule.model_dump() | {"better": plan.better},
        "rule_met": not objections,
        "objections": objections,
        "exploratory": caveat,
        "promoted": not objections and caveat is None,
        "compared": [{side: str(getattr(pair, side)) for side in SIDES} for pair in plan.pairs],
        "blocks": {"reference": plan.reference_block, "candidate": plan.candidate_block},
        "logbooks": list(dict.fromkeys(str(getattr(pair, side)) for pair in plan.pairs for side in SIDES)),
        "rows": rows,
    }


def in_words(comparison: dict[str, Any]) -> str:
    """A comparison's result in one line."""
    mean, interval = comparison["mean_difference"], comparison["interval"]
    found = f"candidate minus reference is {'unknown' if mean is None else f'{mean:.3g}'}"
    bounds = f" ({comparison['confidence']:.0%}: {interval[0]:.3g} to {interval[1]:.3g})" if interval else ""
    pairs = f" over {comparison['pairs']} {comparison['paired_by']}s"
    return "; ".join([found + bounds + pairs, *comparison["objections"]])


def outcome(comparison: dict[str, Any]) -> str:
    caveat = comparison["exploratory"]
    return f"exploratory: {caveat}" if caveat else "promoted" if comparison["promoted"] else "not promoted"


def _plan(source: Path, candidate: str | Path | None, settings: dict[str, Any]) -> tuple[Path | None, Comparison]:
    if candidate is not None:
        pairs = [{"reference": source, "candidate": candidate}]
        return None, read_section(Comparison, settings | {"pairs": pairs}, Path())
    if source.is_dir() or settings:
        raise InputError(f"{source}: give two logbooks, or a comparison file and no other settings")
    plan = load_section(Comparison, source)
    if len({(pair.reference.resolve(), pair.candidate.resolve()) for pair in plan.pairs}) < len(plan.pairs):
        raise InputError(f"{source}: a pair is listed twice, and would count as two")
    return source, plan


def _sides(plan: Comparison, pair: Pair) -> Sides:
    with Logbook.open(pair.reference) as reference, Logbook.open(pair.candidate) as candidate:
        if (first := reference.facts.error_unit) != (second := candidate.facts.error_unit):
            raise InputError(f"{pair.reference} measures in {first} and {pair.candidate} in {second}")
    return _chosen(plan, pair.reference, plan.reference_block), _chosen(plan, pair.candidate, plan.candidate_block)


def _chosen(plan: Comparison, logbook: Path, block: str | None) -> list[Attempt]:
    if not (attempts := _attempts(logbook, plan.metric, block)[plan.first_trial :][: plan.trials]):
        raise InputError(f"{logbook}: it has no trial from {plan.first_trial} on" + (f" in {block!r}" if block else ""))
    return attempts


def _attempts(logbook: Path, metric: str, block: str | None) -> list[Attempt]:
    """A protocol's reference trials run the baseline, so they are a block of their own."""
    with Logbook.open(logbook) as book:
        if fault := broken_seals(logbook).get(DATABASE):
            raise RunError(f"{logbook / DATABASE} {fault}")
        began = {run["id"]: run["started"] for run in book.runs()}
        # Another system may have run an imported trial at any time, but not before it had the logbook's command.
        when = {entry.path: began.get(entry.run) or book.begun() for entry in book.files()}
        trials = [trial for trial in book.trials() if is_reference(trial) == (block == REFERENCE)]
    trials = [trial for trial in trials if not is_excited(trial)]
    trials = [trial for trial in trials if block in (None, REFERENCE, trial.metrics.get("block"))]
    return [Attempt(one.index, number_of(one, metric), (when[one.file], one.index)) for one in trials]


def _units(plan: Comparison, sides: list[Sides]) -> tuple[str, list[dict[str, Any]]]:
    """One person's trials are alike, so with several people each counts once."""
    people: dict[str, list[tuple[Attempt, Attempt]]] = defaultdict(list)
    for number, (pair, both) in enumerate(zip(plan.pairs, sides, strict=True), 1):
        mark = read_mark(pair.reference)
        people[pair.participant or (mark.participant if mark else f"pair {number}")] += zip(*both, strict=False)
    if len(people) > 1:
        return "participant", [{"participant": name} | _means(pairs) for name, pairs in people.items()]
    (pairs,) = people.values()
    return "trial", [{"trial": pair[0].trial, "candidate_trial": pair[1].trial} | _means([pair]) for pair in pairs]


def _means(pairs: list[tuple[Attempt, Attempt]]) -> dict[str, Any]:
    whole = np.array([[one.value for one in pair] for pair in pairs if None not in (pair[0].value, pair[1].value)])
    if not len(whole):
        return dict.fromkeys((*SIDES, "difference"))
    reference, candidate = whole.mean(axis=0).tolist()
    return {"reference": reference, "candidate": candidate, "difference": candidate - reference}


def _objections(
    plan: Comparison, pairs: int, interval: tuple[float, float] | None, failures: dict[str, int]
) -> list[str]:
    rule, found = plan.rule, []
    if pairs < rule.min_pairs:
        found.append(f"there are {pairs} whole pairs, and the rule needs {rule.min_pairs}")
    elif interval is None:
        found.append("the pairs are too alike to bound the difference")
    elif not (-interval[1] if plan.better == "lower" else interval[0]) > rule.min_improvement:
        found.append(f"the interval does not show an improvement of more than {rule.min_improvement:g}")
    if (extra := failures["candidate"] - failures["reference"]) > rule.max_extra_failures:
        found.append(f"the candidate has {extra} more failed trials, and the rule allows {rule.max_extra_failures}")
    return found


def _drifts(plan: Comparison, pair: Pair) -> Iterator[dict[str, Any]]:
    """Of the reference side, and of the reference trials that a protocol put into either logbook."""
    series = [(pair.reference, "the reference side", _chosen(plan, pair.reference, plan.reference_block))]
    for logbook in dict.fromkeys((pair.reference, pair.candidate)):
        series.append((logbook, "reference trials", _attempts(logbook, plan.metric, REFERENCE)))
    for logbook, name, attempts in series:
        if points := [(one.trial, one.value) for one in attempts if one.value is not None]:
            yield {"logbook": str(logbook), "of": name, "trials": len(points)} | _trend(*np.transpose(points))


def _order(sides: list[Sides], differences: Vector) -> dict[str, Any]:
    """The interval takes pairs to be independent. A trend or a correlation says that they are not."""
    firsts = [first.order < second.order for both in sides for first, second in zip(*both, strict=False)]
    centred = differences - differences.mean() if len(differences) > 2 else np.zeros(1)
    return {
        "reference_first": sum(firsts),
        "candidate_first": len(firsts) - sum(firsts),
        "difference_trend": _trend(np.arange(len(differences), dtype=float), differences),
        "lag_1_correlation": float(centred[1:] @ centred[:-1] / (centred @ centred)) if centred.any() else None,
    }


def _trend(places: Vector, values: Vector) -> dict[str, Any]:
    if len(values) < 3:
        return {"slope_per_trial": None, "slope_interval": None, "drifts": None}
    fit = stats.linregress(places, values)
    slope = float(fit.slope)
    reach = float(np.nan_to_num(fit.stderr) * stats.t.isf((1 - CONFIDENCE) / 2, len(values) - 2))
    return {"slope_per_trial": slope, "slope_interval": [slope - reach, slope + reach], "drifts": abs(slope) > reach}
