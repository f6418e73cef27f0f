"""Readies the evidence with first fits: how much it is smoothed, what that does to it, and whether it makes sense."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.equations import MAX_LATENESS_S, Equations
from rtctl.planning.model.evidence import Evidence, gather
from rtctl.planning.model.fitting import MIN_EQUATIONS, Fit
from rtctl.planning.model.terms import Structure
from rtctl.workflows.identify.contender import Contender
from rtctl.workflows.identify.inquiry import Candidate
from rtctl_safety.errors import InputError

OPPOSED, REVERSED = 0.5, 0.4  # a correlation, and a ratio of errors
UNCARRIED = 0.4  # a ratio of errors
WIDER, WIDENINGS = 1.6, 3
ROUGH = 0.05  # of a joint's force: a closer fit has no shaking to speak of
INCONSISTENT = 1.25  # of the error of a fit to the smoother trials themselves


def unblurred(nominal: Model, evidence: Sequence[Evidence]) -> list[Evidence]:
    first = Fit(Equations(nominal, evidence, Structure(carried=True)), robust=True).model("first")
    return [part.unblurred(first) for part in evidence]


def calmed(nominal: Model, evidence: list[Evidence]) -> list[Evidence]:
    """Backlash and late timestamps shake the accelerations with no force behind it, which shrinks the fitted inertia.

    Such a fit fails on smoother data. So the smoothing grows until a fit holds there too.
    """
    fit = plain_fit(nominal, evidence)
    for _ in range(WIDENINGS if (fit.scatter > ROUGH * fit.forces).any() else 0):
        wider = [gather(part.log, part.usable.size + 1, WIDER * part.width, sticking=True) for part in evidence]
        if min(part.usable.sum() for part in wider) < MIN_EQUATIONS:
            break
        wider = [part.unblurred(fit.model("narrow")) for part in wider]
        rival = plain_fit(nominal, wider)
        narrow, wide = (_error(rival, one) for one in (fit, rival))
        if narrow < INCONSISTENT * wide:
            break
        evidence, fit = wider, rival
    return evidence


def require_right_signs(nominal: Model, evidence: list[Evidence]) -> None:
    """Efforts that oppose what the model needs may be a spring's. If they fit far better reversed, they are not."""
    needed = np.concatenate([nominal.smooth_forces(part.motion) for part in evidence])
    given = np.concatenate([part.drive_forces(nominal, 0.0, 0.0) for part in evidence])
    needed, given = needed - needed.mean(axis=0), given - given.mean(axis=0)
    opposed = np.sum(needed * given, axis=0) < -OPPOSED * np.linalg.norm(needed, axis=0) * np.linalg.norm(given, axis=0)
    if not opposed.any() or not all(part.log.are_forces for part in evidence):
        return
    turned = [replace(part, commands=np.where(opposed, -part.commands, part.commands)) for part in evidence]
    fits = [plain_fit(nominal, one) for one in (turned, evidence)]
    errors = [np.linalg.norm(fit.equations.by_joint(fit.residuals(), fit.clear)[opposed]) for fit in fits]
    if errors[0] < REVERSED * errors[1]:
        names = ", ".join(np.array(nominal.mechanism.names)[opposed])
        raise InputError(
            f"the effort of {names} fits the model only with its sign reversed; check the joint's direction"
        )


def require_carried_weight(nominal: Model, evidence: list[Evidence]) -> None:
    """MuJoCo's `gravcomp` carries all of a fitted body, so no such file holds a weight that the device does not."""
    if not nominal.physics.body_gravcomp.any():
        return
    fits = [Fit(Equations(nominal, evidence, Structure(carried=carried)), robust=True) for carried in (False, True)]
    errors = [np.linalg.norm(fit.residuals()[fit.clear]) for fit in fits]
    if errors[0] < UNCARRIED * errors[1]:
        raise InputError(
            "its efforts hold up a weight that the model's gravcomp says the device carries; "
            "tell the device its payload, or fit a model without gravcomp to the whole joint torque"
        )


def require_related(fit: Fit) -> None:
    """Efforts that do not belong to the motion fit least badly when they are smeared or shifted as far as allowed."""
    total, _, offset = fit.searched[:3]
    if max(total, abs(offset)) > 0.99 * MAX_LATENESS_S and (fit.scatter > ROUGH * fit.forces).any():
        raise InputError(
            f"its efforts do not explain its motion at any delay up to {MAX_LATENESS_S:g} s; "
            "check their unit, their clock, and that every sensor worked"
        )


def plain_fit(nominal: Model, evidence: list[Evidence]) -> Fit:
    return Contender(Candidate(), nominal, evidence, np.arange(len(evidence))).fit()


def _error(on: Fit, of: Fit) -> float:
    model = of.model("either")
    if on.equations.evidence[0].log.measured:
        model = replace(model, delay=float(of.searched[2]), lag=0.0)
    residuals = on.equations.stack(part.residuals(model) for part in on.equations.evidence)
    return float(np.linalg.norm((residuals * on.weights)[on.clear]))
