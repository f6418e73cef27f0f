"""What other gains, limits or learning settings would have done. Each result says how it was obtained."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.changes import Table, dotted
from rtctl.evidence.replay.decisions import decide_again
from rtctl.evidence.replay.exact import has_same_learner
from rtctl.evidence.replay.restored import best_model, plan_again
from rtctl.evidence.replay.ticks import ticks_again
from rtctl.learn.observation import observe_ticks
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.facts import Bounds
from rtctl.logbook.figures import finite, known_rms, peak
from rtctl.logbook.segment import Segment, read_segment
from rtctl.planning.plan.gains import at_knots, knot_spacing
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import rehearse
from rtctl.service.tasks.cycles.planner import Gait
from rtctl_safety.errors import InputError
from rtctl_safety.faults import describe
from rtctl_safety.limits import Limits
from rtctl_safety.norms import rms

_OPEN = ("feedback", "limits", "learning")
RECOMPUTED = "recomputed from the logged samples, which stay as they were: the rig does not answer the change"
SIMULATED = "simulated in closed loop on the model '{}', without noise: the logged error plus the simulated difference"


def what_if(logbook: str | Path, changes: Table, trial: int | None = None) -> dict[str, Any]:
    """`changes` apply to the experiment as the logbook began it. `trial` is by default the last valid one."""
    changes = dict(dotted(changes))
    if not changes or any(key.partition(".")[0] not in _OPEN for key in changes):
        raise InputError(f"only keys under {', '.join(_OPEN)} can be changed, and at least one must be")
    with Logbook.open(Path(logbook)) as book:
        chosen, other = book.chosen_trial(trial), _replanned(book, changes)
        segment = read_segment(book.folder, book.file(chosen.file))
        recomputed = {
            "basis": RECOMPUTED,
            "commands": _commands(book, chosen, other, _same_feedback(changes)) if segment else None,
            "same_learner": has_same_learner(book),
            "decisions": _decisions(book, other, chosen.index) if _same_feedback(changes) else None,
        }
        simulated = None
        if isinstance(other, Planned) and segment and chosen.valid:
            simulated = _simulated(book, chosen, segment, other)
    return {"changes": changes, "trial": chosen.index, "recomputed": recomputed, "simulated": simulated}


def _same_feedback(changes: Table) -> bool:
    """A trial shows what to learn only for the feedback that it ran with."""
    return not any(key.startswith("feedback") for key in changes)


def _replanned(book: Logbook, changes: Table) -> Planned | Gait:
    other = plan_again(book, changes)
    if isinstance(other, Gait) or _same_feedback(changes):
        return other
    spacing = knot_spacing(other.cycle.step)
    gains = other.actuation.gains(other.experiment, other.model, at_knots(other.cycle.motion, spacing), spacing)
    return replace(other, cycle=replace(other.cycle, gains=gains))


def _commands(book: Logbook, trial: Trial, other: Planned | Gait, same_feedback: bool) -> dict[str, Any]:
    names, then, now = book.facts.names, [], []
    for name in trial.metrics.get("files", [trial.file]):
        if segment := read_segment(book.folder, book.file(name)):
            then.append(segment.ticks)
            now.append(ticks_again(name, _under(other, segment, same_feedback)))
    logged, again = np.concatenate(then), np.concatenate(now)
    change = again["command"]["values"]["value"] - logged["command"]["values"]["value"]
    faults = [ticks["command"]["head"]["fault"] for ticks in (logged, again)]
    torques = book.facts.driven if isinstance(other, Gait) else ()
    joints = [
        {"joint": names[joint], "rms_change": known_rms(column), "peak_change": finite(peak(column))}
        for joint, column in zip(book.facts.driven, change.T, strict=True)
    ]
    return {
        "limited_ticks": [int(np.count_nonzero(ticks["trace"]["limited"])) for ticks in (logged, again)],
        "fault": [next((describe(one, names, torques) for one in side[side["code"] != 0]), None) for side in faults],
        "joints": joints,
    }


def _under(other: Planned | Gait, segment: Segment, same_feedback: bool) -> Segment:
    """The recorded samples and feedforward, with the other limits and gains.

    The same feedback keeps its recorded gains, which another version of rtctl may have designed otherwise.
    """
    settings, observer = other.controller_settings, segment.opening["wiring"]["observer"]
    if settings.observer.shape != observer.shape:
        raise InputError("the changed feedback has other states than the logged one, so it has no memory to start from")
    plans = {}
    for start, plan in segment.plans.items():
        table, targets = plan["inputs"]["feedforward"], plan["targets"].copy()
        changed = other.plan(table, 0, [], 0.0, 0) if isinstance(other, Gait) else other.cycle.plan(table, other.limits)
        targets["rate"] = changed.targets["rate"]
        plans[start] = plan | {"gains": plan["gains"] if same_feedback else changed.gains, "targets": targets}
    settings = settings._replace(observer=observer) if same_feedback else settings
    opening = segment.opening | {"limits": other.limits._asdict(), "wiring": settings._asdict()}
    return Segment(segment.ticks, opening, plans)


def _decisions(book: Logbook, other: Planned | Gait, last: int) -> list[dict[str, Any]]:
    """Each is one step from the command that the trial really ran."""
    rows = []
    for step in decide_again(book, other, [Bounds(other.limits, other.trust_region)], False):
        recorded, again, parent = step.recorded, step.decision, book.command(step.before)
        if recorded.trial is None or again is None:
            continue
        if recorded.trial > last:
            break
        table = book.command(again.active) if step.table is None else step.table
        rows.append(
            {
                "trial": recorded.trial,
                "logged": recorded.kind,
                "what_if": again.kind,
                "logged_peak_step": peak((book.command(recorded.active) - parent).ravel()),
                "what_if_peak_step": peak((table - parent).ravel()),
                "reasons": "; ".join(again.reasons),
            }
        )
    return rows


def _simulated(book: Logbook, trial: Trial, segment: Segment, other: Planned) -> dict[str, Any]:
    logged = replace(other, limits=Limits(**segment.opening["limits"]), cycle=book.facts.cycle)
    model, table, seen = best_model(book, other), book.command(trial.command), observe_ticks(logged, segment.ticks)
    before, after = (rehearse(one, model, table, seen.start).positions for one in (logged, other))
    errors, expected = (values[other.cycle.in_motion].T for values in (seen.errors, seen.errors - (after - before)))
    joints = [
        {"joint": name, "logged_rms_error": known_rms(then), "simulated_rms_error": finite(rms(now))}
        for name, then, now in zip(other.names, errors, expected, strict=True)
    ]
    return {"basis": SIMULATED.format(model.name), "joints": joints}
