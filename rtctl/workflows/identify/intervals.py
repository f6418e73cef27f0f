"""What the data determine, how closely, and what they leave open."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from rtctl.evidence.analysis.bootstrap import CONFIDENCE, MIN_PAIRS
from rtctl.planning.model.equations import Equations
from rtctl.planning.model.terms import NEVER_NEGATIVE
from rtctl.workflows.identify.compliance import Compliance
from rtctl.workflows.identify.knowledge import Knowledge, independent
from rtctl.workflows.identify.selection import stretches
from rtctl_safety.compiled import Matrix, Vector

RESAMPLES = 200
STRETCHES = 12  # in all, where whole trials are too few to resample
LEAST_INFORMATION = 4.0  # in prior standard deviations: the data must at least halve it
NOISE_MARGIN = 10.0
SHOWN_SHARE = 0.02
BIASED = "lag_share"  # smooth motion shows it so faintly that the fit's own errors decide it


def resampling_units(equations: Equations) -> Vector:
    """For each equation: its trial or, with few trials, its stretch of one."""
    trials = len(equations.evidence)
    count = 1 if trials >= MIN_PAIRS else -(-STRETCHES // trials)
    return np.unique(equations.logs * count + stretches(equations, count), return_inverse=True)[1]


def intervals(known: Knowledge) -> dict[str, Any]:
    """A row's `terms` say which sum of parameters its value is."""
    leaders, shares = known.base(known.gram)
    prior = np.linalg.norm(shares, axis=1)  # of each combination
    scale, noise = np.outer(prior, prior), known.noise_gram()
    gram = known.gram[np.ix_(leaders, leaders)] * scale
    seen = independent(gram, NOISE_MARGIN * noise[np.ix_(leaders, leaders)] * scale, LEAST_INFORMATION, prior**-2)
    covariance, weak = np.linalg.inv(gram[np.ix_(seen, seen)]), np.setdiff1d(range(len(leaders)), seen).astype(int)
    leaks = covariance @ gram[np.ix_(seen, weak)]
    # Noise in a regressor shrinks its coefficient, and no number of trials averages that out.
    bias = covariance @ (noise[leaders[seen]] @ (known.values / known.prior) * prior[seen])
    normal = ndtri((1 + CONFIDENCE) / 2)
    # An error that repeats in every trial is hidden from the bootstrap, so what the residuals allow is added.
    chance = _bootstrap(known, known.table[:, leaders[seen]] * prior[seen]) + normal * np.sqrt(np.diag(covariance))
    reaches = np.hypot(chance, normal * np.linalg.norm(leaks, axis=1)) + np.abs(bias)
    rows = [
        _row(known, shares[one], leaders[one], reach * prior[one])
        for one, reach in zip(seen, reaches, strict=True)
        if reach < 1 and known.names[leaders[one]] != BIASED
    ]
    alone = {row["parameter"] for row in rows if len(row["terms"]) == 1}
    blind = np.zeros((len(known.names), len(known.names)))  # by parameter, the change that the data do not see
    blind[:, leaders] = -shares.T
    blind[np.ix_(leaders[weak], leaders[seen])] = -(leaks * prior[seen, None] / prior[weak]).T
    np.fill_diagonal(blind, 1.0)
    return {
        "resampled": "trials" if len(known.fit.equations.evidence) >= MIN_PAIRS else "stretches of trials",
        "parameters": rows,
        "undetermined": [name for name in known.names if name not in alone] + known.unseen,
        "undetermined_combinations": [
            _change(known, blind[one], one) for one in range(len(blind)) if one not in leaders[seen]
        ],
    }


def _bootstrap(known: Knowledge, table: Matrix) -> Vector:
    """Half the interval of each column's coefficient, with Student's t for the few units that there are."""
    fit, units = known.fit, resampling_units(known.fit.equations)
    count, size, residuals = units.max() + 1, table.shape[1], fit.residuals() * fit.weights
    grams = np.array([table[units == unit].T @ table[units == unit] for unit in range(count)])
    pulls = np.array([table[units == unit].T @ residuals[units == unit] for unit in range(count)])
    # Continuous weights never drop a unit, so a trial that alone shows a parameter is always there.
    draws = np.random.default_rng(0).dirichlet(np.ones(count), RESAMPLES) * count
    shifts = [np.linalg.solve(np.tensordot(draw, grams, 1) + np.eye(size), draw @ pulls) for draw in draws]
    return np.std(shifts, axis=0) * np.sqrt((count + 1) / (count - 1)) * stdtrit(count - 1, (1 + CONFIDENCE) / 2)


def _row(known: Knowledge, shares: Vector, leader: int, reach: float) -> dict[str, Any]:
    name, factors = known.names[leader], shares * known.prior[leader] / known.prior
    terms = {name: 1.0} | {known.names[one]: float(factors[one]) for one in np.flatnonzero(shares) if one != leader}
    ends = factors @ known.values + np.array([0, -1, 1]) * reach * known.prior[leader]
    hidden = known.fit.equations.unsensed
    if isinstance(hidden, Compliance) and name in known.names[-hidden.size :]:
        values, index = known.values[-hidden.size :], known.names[-hidden.size :].index(name)
        ends = np.array([hidden.meaning(np.where(np.arange(hidden.size) == index, end, values))[name] for end in ends])
    elif len(terms) == 1 and name.endswith((*NEVER_NEGATIVE, "lag_s")) and "one_way" not in name:
        ends = np.maximum(ends, 0.0)
    return {"parameter": name, "terms": terms} | dict(zip(("value", "low", "high"), ends.tolist(), strict=True))


def _change(known: Knowledge, direction: Vector, own: int) -> dict[str, float]:
    shown = [own, *(int(one) for one in np.flatnonzero(np.abs(direction) > SHOWN_SHARE) if one != own)]
    return {known.names[one]: float(direction[one] * known.prior[one] / known.prior[own]) for one in shown}
