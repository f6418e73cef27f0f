"""How much a trial would tell. Each criterion takes a command and gives a score; more is better."""

from collections.abc import Callable

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.equations import Equations
from rtctl.planning.model.evidence import Log, encoder_noise, gather
from rtctl.planning.model.fitting import SCATTER_FLOOR
from rtctl.workflows.identify.excitation import Exciter
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.inquiry import Goal
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

Criterion = Callable[[Matrix], float]
PROBES = 3  # random excitations, which show what any excitation could determine
EQUATIONS = 2000
STIFFNESSES = 5
LEAST_NOISE = 1e-7


def separation(findings: Findings, exciter: Exciter) -> Criterion:
    """The logarithm of the distance between the kept candidate's positions and a rival's, in units of noise.

    It is the mean over the rivals, each at several values of any stiffness that is still open.
    """
    if findings.standing is None:
        raise InputError('the goal "separate" needs two candidates')
    standing, noise, kept = findings.standing, _noise(findings), exciter.estimate.model
    others = [standing.scores[one] for one in standing.open[1:]] or [
        s for s in standing.scores if s.fit is not findings.fit
    ]
    rivals = [model for score in others for model in score.contender.over_its_range(score.fit, STIFFNESSES)]
    if findings.contender.compliance:
        kept = findings.model

    def response(model: Model, table: Matrix) -> Matrix:
        return exciter.rehearse(model, table).positions / noise

    def score(table: Matrix) -> float:
        own = response(kept, table)
        return float(np.mean([np.log(np.linalg.norm(response(rival, table) - own) + 1e-9) for rival in rivals]))

    return score


def information(findings: Findings, exciter: Exciter, goal: Goal, wanted: dict[str, float | None]) -> Criterion:
    """Of all trials so far and this one. `wanted` has the half-width asked of each chosen parameter, if any."""
    known, fit, generator = findings.known, findings.fit, np.random.default_rng(0)
    model, cycle = exciter.estimate.model, exciter.planned.cycle
    shaking = generator.normal(size=cycle.motion.positions.shape) * _noise(findings)

    def gram(table: Matrix) -> Matrix:
        played = exciter.rehearse(model, table)
        part = gather(Log(cycle.step, played.positions + shaking, played.commands, np.ones(len(table))), EQUATIONS)
        if not np.isfinite(played.positions).all() or not part.usable.any():
            return np.zeros_like(known.gram)
        equations = Equations(fit.equations.nominal, [part], fit.equations.structure)
        scatter = equations.by_joint(equations.stack([part.residuals(model)]), equations.joints >= 0)
        scatter = np.maximum(scatter, np.maximum(0.5 * fit.scatter, SCATTER_FLOOR * fit.forces))
        weighted = (
            known.columns(equations, equations.design)
            * (np.sqrt(equations.independence) / scatter[equations.joints])[:, None]
        )
        return weighted.T @ weighted

    probes = (exciter.judge(exciter.tones(exciter.draw(generator)), False).table for _ in range(PROBES))
    leaders, _ = known.base(known.gram + sum(gram(table) for table in probes if table is not None))
    names = [known.names[leader] for leader in leaders]
    if goal == "parameters" and (strangers := [name for name in wanted if name not in names]):
        raise InputError(f"no trial can determine {strangers[0]!r}; choose among {', '.join(names)}")
    chosen = [names.index(name) for name in wanted if name in names]
    so_far = known.gram[np.ix_(leaders, leaders)] + np.eye(len(leaders))
    units = [
        width / known.prior[leaders[one]] if (width := wanted[names[one]]) else np.sqrt(np.linalg.inv(so_far)[one, one])
        for one in chosen
    ]

    def score(table: Matrix) -> float:
        total = so_far + gram(table)[np.ix_(leaders, leaders)]
        if goal == "parameters":  # close to the worst of them, which decides when to stop
            return -float(np.log(np.linalg.norm(np.diag(np.linalg.inv(total))[chosen] / np.square(units), 4)))
        return float(np.linalg.slogdet(total)[1] if goal == "d" else np.log(np.linalg.eigvalsh(total)[0]))

    return score


def _noise(findings: Findings) -> Vector:
    return np.maximum(np.median([encoder_noise(part.log) for part in findings.evidence], axis=0), LEAST_NOISE)
