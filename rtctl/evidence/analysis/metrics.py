"""A trial's figures in physical units. The four kinds answer different questions, and are never added up."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.evidence.analysis.summary import shown_metric
from rtctl.evidence.analysis.tables import Row
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.figures import finite, known_rms, peak
from rtctl.logbook.trace import Mask, Trace, phases, read_trace
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

IMPACT_S = 0.05  # from a heel strike, or from one of the experiment's instants
PEAK_SEARCH = 0.1  # of the motion, to each side of the reference's peak
_TIMING = ("period_s", "longest_gap_s", "missed_ticks", "round_trip_median_s", "round_trip_p99_s")

Window = tuple[float, float]
Figure = tuple[str, str, float | None, str]  # kind, name, value, unit


def metrics(logbook: str | Path, trial: int | None = None, impacts: Sequence[Window] = ()) -> dict[str, Any]:
    """Of one trial, by default the last valid one. Ticks within `impacts` are scored apart from every other phase."""
    for start, end in impacts:
        if not -np.inf < start < end < np.inf:
            raise InputError(f"an impact should end after it starts, not last from {start:g} to {end:g} s")
    with Logbook.open(Path(logbook)) as book:
        chosen = book.chosen_trial(trial)
        trace, impacts = read_trace(book, chosen), impacts or _known_impacts(book, chosen)
        figures = next((decision.figures for decision in book.decisions() if decision.trial == chosen.index), {})
    masks = _phases_apart(trace, impacts)
    rows = [
        {"kind": kind, "joint": name, "phase": phase, "metric": metric, "value": finite(value), "unit": unit}
        for name, phase, (kind, metric, value, unit) in _figures(trace, masks)
    ]
    task = {"valid": chosen.valid, "reason": chosen.reason, "outcome_error": figures.get("outcome_error")}
    return {
        "trial": chosen.index,
        "task": task | {"outputs_s": chosen.metrics.get("outputs_s", {})},
        "timing": {name: shown_metric(chosen, name) for name in _TIMING},
        "impacts_s": [list(window) for window in impacts],
        "rows": rows,
    }


def by_joint_and_phase(figures: list[Row], kind: str) -> list[Row]:
    rows: dict[tuple[str, str], Row] = {}
    for figure in (figure for figure in figures if figure["kind"] == kind):
        row = rows.setdefault((figure["joint"], figure["phase"]), {name: figure[name] for name in ("joint", "phase")})
        row[f"{figure['metric']} ({figure['unit']})"] = figure["value"]
    return list(rows.values())


def _known_impacts(book: Logbook, trial: Trial) -> list[Window]:
    instants = [instant["time_s"] for instant in book.facts.identity.get("learning.instants", [])]
    return [(start, start + IMPACT_S) for start in ([0.0] if "leg" in trial.metrics else instants)]


def _phases_apart(trace: Trace, impacts: Sequence[Window]) -> dict[str, Mask]:
    hits = {f"impact {n}": (start < trace.time) & (trace.time <= end) for n, (start, end) in enumerate(impacts, 1)}
    struck = np.any([np.zeros(len(trace.time), bool), *hits.values()], axis=0)
    masks = {name: mask & ~struck for name, mask in phases(trace.time, trace.stage).items()} | hits
    return {name: mask for name, mask in masks.items() if mask.any()}


def _figures(trace: Trace, masks: dict[str, Mask]) -> Iterator[tuple[str, str, Figure]]:
    speeds, jerks = trace.derivative(trace.measured, 1), trace.derivative(trace.measured, 3)
    wanted_speeds, rates = trace.derivative(trace.reference, 1), trace.derivative(trace.command, 1)
    for joint, name in enumerate(trace.names):
        for phase, mask in masks.items():
            at = mask, joint
            figures = [*_of_motion(trace, at, speeds[at], jerks[at]), *_of_command(trace, at, rates[at])]
            if phase == "motion":
                figures += _of_task(trace, at, wanted_speeds[at])
            yield from ((name, phase, figure) for figure in figures)


def _of_motion(trace: Trace, at: tuple[Mask, int], speed: Vector, jerk: Vector) -> Iterator[Figure]:
    unit, limits, measured = trace.units[at[1]], trace.measured_limits[at[1]], trace.measured[at]
    error = trace.reference[at] - measured
    yield "fidelity", "rms_error", known_rms(error), unit
    yield "fidelity", "peak_error", peak(error), unit
    if np.isfinite(trace.true).any():
        yield "fidelity", "true_rms_error", known_rms(trace.reference[at] - trace.true[at]), unit
    yield "robustness", "range_margin", _margin(measured, limits), unit
    yield "robustness", "speed_margin", limits["speed"] - peak(speed), f"{unit}/s"
    yield "robustness", "tracking_margin", limits["tracking"] - peak(error), unit
    yield "plausibility", "rms_jerk", known_rms(jerk), f"{unit}/s³"


def _of_command(trace: Trace, at: tuple[Mask, int], rate: Vector) -> Iterator[Figure]:
    unit, command = trace.command_units[at[1]], trace.command[at]
    if unit is not None:
        yield "robustness", "command_margin", _margin(command, trace.command_limits[at[1]]), unit
        yield "robustness", "rms_feedback", known_rms(trace.feedback[at]), unit
        yield "plausibility", "rms_command", known_rms(command), unit
        yield "plausibility", "peak_command", peak(command), unit
        yield "plausibility", "rms_command_rate", known_rms(rate), f"{unit}/s"


def _of_task(trace: Trace, at: tuple[Mask, int], wanted_speed: Vector) -> Iterator[Figure]:
    """Late is positive. The lag is the shift in time that best explains the error."""
    time, reference, measured = trace.time[at[0]], trace.reference[at], trace.measured[at]
    yield "task", "end_error", reference[-1] - measured[-1], trace.units[at[1]]
    if np.ptp(reference) > 0 and np.isfinite(measured).all():
        yield "task", "lag", (reference - measured) @ wanted_speed / (wanted_speed @ wanted_speed), "s"
        due = np.abs(reference - reference[0]).argmax()
        near = np.abs(time - time[due]) <= PEAK_SEARCH * np.ptp(time)
        reached = (np.sign(reference[due] - reference[0]) * measured[near]).argmax()
        yield "task", "peak_time_error", time[near][reached] - time[due], "s"


def _margin(values: Vector, limits: Any) -> float:
    return float(np.fmin.reduce(np.minimum(values - limits["lower"], limits["upper"] - values), initial=np.nan))
