"""Follows what the model leaves unexplained from trial to trial, and speaks only when it lasts.

Missing physics leaves a force that the fitted model cannot explain, and that repeats. A command basis that is too
coarse leaves a tracking error that repeats although the forces are explained, above what learning may change.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from rtctl.evidence.analysis.summary import is_excited
from rtctl.learn.filters import lowpass, median_frequency
from rtctl.logbook.book import Logbook
from rtctl.planning.model.terms import RESIDUAL
from rtctl.planning.plan.planner import Planned
from rtctl.workflows.identify.contender import Contender
from rtctl.workflows.identify.excitation import on_cycle
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.inquiry import Candidate
from rtctl_safety.compiled import Matrix
from rtctl_safety.norms import rms

SUSTAINED = 3  # trials in a row
UNEXPLAINED = 0.02  # of a joint's force
REPEATS = 0.7  # correlation with the trial before
STALLED = 0.7  # of the tracking error so many trials before
ABOVE_BASIS = 0.25  # of the tracking error's power


def watch(findings: Findings, planned: Planned, book: Logbook) -> dict[str, Any]:
    """`findings` are of this logbook's valid trials, and of no others."""
    fit, valid = findings.fit, [trial for trial in book.trials() if trial.valid]
    routine = [log for log, trial in enumerate(valid) if not is_excited(trial)]
    residuals, decisions = fit.residuals() * fit.clear, {decision.trial: decision for decision in book.decisions()}
    cycle, rows, forces, errors = planned.cycle, [], [], []
    for log in routine:
        part, figures = findings.evidence[log], getattr(decisions.get(valid[log].index), "figures", {})
        left = np.zeros(part.usable.shape)
        left[fit.equations.usable[log]] = residuals[fit.equations.logs == log]
        places = np.arange(len(cycle.times))
        forces.append(np.column_stack([np.interp(places, part.rows, one, 0, 0) for one in left.T]))
        forces[-1] /= np.maximum(fit.forces, 0.1 * fit.forces.max())
        errors.append((cycle.motion.positions - on_cycle(planned, book, valid[log]).positions)[cycle.in_motion])
        hertz = figures.get("bandwidth_hz")
        fast = errors[-1] - lowpass(errors[-1], math.tau * hertz, cycle.step) if hertz else None
        rows.append(
            {"trial": valid[log].index, "tracking_error": valid[log].rms_error}
            | {"unexplained_force_share": max(map(rms, forces[-1].T))}
            | {"force_repeats": _likeness(forces), "error_repeats": _likeness(errors)}
            | {"error_above_basis": None if fast is None else float(np.sum(fast**2) / np.sum(errors[-1] ** 2))}
        )
    return {"trials": rows} | _diagnosis(findings, rows[-SUSTAINED:], forces[-1] if forces else None, cycle.step)


def _diagnosis(findings: Findings, rows: list[dict[str, Any]], forces: Matrix | None, step: float) -> dict[str, Any]:
    def lasts(key: str, least: float) -> bool:
        return len(rows) == SUSTAINED and all((row[key] or 0.0) > least for row in rows)

    if forces is not None and lasts("unexplained_force_share", UNEXPLAINED) and lasts("force_repeats", REPEATS):
        return {"finding": "missing physics", "proposal": _proposal(findings, forces, step)}
    stalled = all(later["tracking_error"] > STALLED * row["tracking_error"] for row, later in pairwise(rows))
    if stalled and lasts("error_repeats", REPEATS) and lasts("error_above_basis", ABOVE_BASIS):
        proposal = (
            "the model explains the forces, and the error reaches above what is learned; raise learning.bandwidth_hz"
        )
        return {"finding": "coarse command basis", "proposal": proposal}
    return {"finding": None, "proposal": f"nothing has lasted for {SUSTAINED} trials, so the structure stays"}


def _proposal(findings: Findings, forces: Matrix, step: float) -> str:
    names, joint = findings.nominal.mechanism.names, int(np.sum(forces**2, axis=0).argmax())
    richer = Contender(Candidate(residual=True), findings.nominal, findings.evidence, findings.contender.groups).fit()
    terms = [f"{names[term.joint]}.{term.name}" for term in richer.equations.terms if term.name in RESIDUAL]
    hertz = median_frequency(forces[:, [joint]], step) / math.tau
    offers = [f"an unsensed compliant joint beyond {names[joint]}, where the force is left over near {hertz:.2g} Hz"]
    offers += [f"residual = true, which would add {', '.join(terms)}"] if terms else []
    return f"compare with a candidate that has {', and with one that has '.join(offers)}"


def _likeness(tables: list[Matrix]) -> float | None:
    """Of the last two."""
    if len(tables) < 2:
        return None
    return float(np.sum(tables[-1] * tables[-2]) / (np.linalg.norm(tables[-1]) * np.linalg.norm(tables[-2]) + 1e-300))
