"""What the page shows of a logbook, a comparison or a campaign."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rtctl.evidence.analysis.claims import Claim, verdict
from rtctl.evidence.analysis.compare import compare, in_words, outcome
from rtctl.evidence.analysis.metrics import by_joint_and_phase, metrics
from rtctl.evidence.analysis.receipts import receipts
from rtctl.evidence.analysis.report import plots
from rtctl.evidence.analysis.report.identification import sections
from rtctl.evidence.analysis.summary import is_excited, is_reference, number_of, shown_metric, summary
from rtctl.evidence.analysis.tables import Row
from rtctl.evidence.analysis.verification import verify
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.trace import read_trace
from rtctl_safety.errors import InputError

CAMPAIGN_RESULT = "campaign.json"
_BY_TRIAL = ("true_rms_error", "rms_feedback", "limited_ticks", "missed_ticks", "round_trip_p99_s")
_IF_PRESENT = ("leg", "block", "kind", "unaligned_rms_error")
_BY_CASE = ("first_rms_error", "final_rms_error", "error_ratio", "invalid_trials", "problem")
_KINDS = {"fidelity": "Fidelity", "task": "Task success", "robustness": "Robustness", "plausibility": "Plausibility"}


@dataclass
class Part:
    title: str
    picture: str | None = None
    rows: list[Row] = field(default_factory=list)
    detail: list[Row] = field(default_factory=list)  # folded away
    lines: list[str] = field(default_factory=list)
    detail_title: str = "By phase"


@dataclass
class Page:
    title: str
    claims: list[Row]
    parts: list[Part]
    receipts: dict[str, dict[str, Any]]
    rows: list[Row]  # what CSV and NPZ get


def of_logbook(logbook: Path, claims: list[Claim]) -> Page:
    checked, figures = _intact(logbook), summary(logbook)
    with Logbook.open(logbook) as book:
        trials, kinds = book.trials(), {decision.trial: decision.kind for decision in book.decisions()}
        valid, unit = [trial for trial in trials if trial.valid], book.facts.error_unit
        identified = sections(book.facts.identification)
        trace = read_trace(book, valid[-1]) if valid and checked["status"] == "passed" else None
    rows = [_trial_row(trial, kinds.get(trial.index)) for trial in trials]
    invalid = [trial.index for trial in trials if not trial.valid]
    parts = [Part("Trials", plots.errors_by_trial(_learning_curves(valid), unit, invalid=invalid), rows)]
    if trace:
        found = metrics(logbook, valid[-1].index)
        parts.append(Part(f"Trial {found['trial']}, the last valid one", plots.trial_in_time(trace), [found["timing"]]))
        for kind, title in _KINDS.items():
            table = by_joint_and_phase(found["rows"], kind)
            main = [row for row in table if row["phase"] == "motion" or row["phase"].startswith("impact")]
            parts.append(Part(title, rows=main, detail=table if len(table) > len(main) else []))
    parts += [Part(**section) for section in identified]
    judged = [*(claim.judge([figures]) for claim in claims), checked]
    return Page(f"Logbook {logbook.resolve().name}", judged, parts, _receipts([logbook]), rows)


def of_comparison(path: Path) -> Page:
    found = compare(path)
    logbooks = [Path(logbook) for logbook in found["logbooks"]]
    claim = verdict(
        f"The candidate has a {found['rule']['better']} {found['metric']}", in_words(found), found["rule_met"]
    )
    if found["exploratory"]:
        claim |= {"status": "exploratory", "evidence": f"{claim['evidence']}; {found['exploratory']}"}
    failures = {f"{side}_failures": count for side, count in found["failures"].items()}
    sides = [
        {
            side: Path(book).resolve().name + (f", block {block}" if (block := found["blocks"][side]) else "")
            for side, book in pair.items()
        }
        for pair in found["compared"]
    ]
    order = {name: value for name, value in found["order"].items() if name != "difference_trend"}
    order |= {f"difference_{name}": value for name, value in found["order"]["difference_trend"].items()}
    parts = [
        Part("Compared", rows=sides, lines=[f"Result: {outcome(found)}."]),
        Part("Paired differences", plots.differences(found), found["rows"]),
        Part("Rule and failures", rows=[found["rule"] | failures | {"unpaired_trials": found["unpaired_trials"]}]),
        Part(
            "Drift across reference trials",
            rows=[row | {"logbook": Path(row["logbook"]).name} for row in found["reference_drift"]],
        ),
        Part("Trial order", rows=[order]),
    ]
    return Page(f"Comparison {path.name}", [claim, *map(_intact, logbooks)], parts, _receipts(logbooks), found["rows"])


def of_campaign(folder: Path) -> Page:
    try:
        found = json.loads((folder / CAMPAIGN_RESULT).read_bytes())
        cases, claims, title = found["cases"], found["claims"], f"Campaign {found['campaign']}"
        rows = [
            case["labels"] | case["figures"] | {"problem": case["problem"], "folder": case["key"]} for case in cases
        ]
        brief = [case["labels"] | {name: row[name] for name in _BY_CASE} for case, row in zip(cases, rows, strict=True)]
        curves, unit = _case_curves(cases), max((case.get("unit", "") for case in cases), default="")
        shown = {f"{case['name']}, run {one['run']}": one for case in cases for one in case["receipts"]}
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder / CAMPAIGN_RESULT}: it is not from `rtctl campaign`: {error!r}") from error
    finished = sum(not row["problem"] for row in rows)
    done = verdict("Every case ran all its trials", f"{finished} of {len(rows)} did", finished == len(rows))
    picture = plots.errors_by_trial(curves, unit, "valid trial")
    part = Part(f"Cases, simulated ({found['runner']})", picture, brief, rows, detail_title="All figures")
    return Page(title, [*claims, done], [part], shown, rows)


def _learning_curves(valid: list[Trial]) -> list[plots.Curve]:
    """Each leg learns for itself, and a reference trial runs the baseline: one line through all would zigzag."""
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in valid:
        kind = "excited trials" * is_excited(trial) or "reference trials" * is_reference(trial)
        groups[", ".join(filter(None, [trial.metrics.get("leg"), kind]))].append(trial)
    return [
        plots.Curve(
            label + (group and f", {group}"),
            [one.index for one in trials],
            values,
            line * (not (is_reference(trials[0]) or is_excited(trials[0]))),
        )
        for group, trials in groups.items()
        for label, name, line in (("measured", "rms_error", "-"), ("true (simulated)", "true_rms_error", "--"))
        if any(values := [number_of(trial, name) for trial in trials])
    ]


def _case_curves(cases: list[dict[str, Any]]) -> list[plots.Curve]:
    """Coloured by as many labels as a legend can tell apart, from ablations back to sweeps."""

    def name(case: dict[str, Any], keys: list[str]) -> str:
        return ", ".join(f"{key}={case['labels'][key]}" for key in keys) or "one case"

    keys: list[str] = []
    for key in reversed(cases[0]["labels"]):
        if key != "seed" and len({name(case, [*keys, key]) for case in cases}) <= plots.MAX_COLOURS:
            keys.append(key)
    return [plots.Curve(name(case, keys), range(len(case["errors"])), case["errors"]) for case in cases]


def _trial_row(trial: Trial, decision: str | None) -> Row:
    row = {"trial": trial.index, "command": trial.command, "valid": trial.valid, "rms_error": trial.rms_error}
    row |= {name: trial.metrics[name] for name in _IF_PRESENT if name in trial.metrics}
    return (
        row | {name: shown_metric(trial, name) for name in _BY_TRIAL} | {"decision": decision, "reason": trial.reason}
    )


def _intact(logbook: Path) -> Row:
    found = verify(logbook)
    checked = f"{found['files_checked']} hashes match" + ("" if found["sealed"] else "; the database is not sealed")
    return verdict(
        f"The files of {logbook.resolve().name} are as recorded",
        "; ".join(found["problems"]) or checked,
        found["intact"],
    )


def _receipts(logbooks: list[Path]) -> dict[str, dict[str, Any]]:
    names = [f"{number}. {book.resolve().name}" for number, book in enumerate(logbooks, 1)]
    return {
        f"{name}, " + ("imported trials" if one["run"] is None else f"run {one['run']}"): one
        for name, book in zip(names, logbooks, strict=True)
        for one in receipts(book)
    }
