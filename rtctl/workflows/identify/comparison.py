"""Holds out each group of trials in turn, and says which candidate predicts them best, if any does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from rtctl.planning.model.bodies import COORDINATES
from rtctl.planning.model.equations import TIMING
from rtctl.planning.model.fitting import SCATTER_FLOOR, Fit
from rtctl.planning.model.parameters import is_physical
from rtctl.workflows.identify.contender import Contender
from rtctl.workflows.identify.knowledge import Knowledge
from rtctl.workflows.identify.rollouts import prediction_errors
from rtctl_safety.compiled import Matrix, Vector

OUTER_FOLDS = 5
AHEAD = 0.9  # of the rival's error
LEAST_LOG_LIKELIHOOD = 5.0  # by which a group must favour a candidate, in independent equations
LEAST_VOTES, VOTES_PER_DISSENT = 2, 4
PRIOR_SCALES = (0.3, 1.0, 3.0, 10.0)


class Score(NamedTuple):
    contender: Contender
    fit: Fit  # to all trials
    held_out: Vector  # the residual of each equation, from a fit without its group
    predictions: Matrix
    complexity: int


class Standing(NamedTuple):
    scores: list[Score]
    beats: Matrix  # whether the row's candidate is clearly ahead of the column's
    errors: Vector  # held out, in units of the scatter

    @property
    def open(self) -> list[int]:
        """Those that no other beats, simplest first."""
        order = sorted(range(len(self.scores)), key=lambda one: self.scores[one].complexity)
        return [one for one in order if not self.beats[:, one].any()] or order

    @property
    def decided(self) -> bool:
        return len(self.open) == 1


def judge(contenders: Sequence[Contender]) -> Standing:
    scores = [_score(contender) for contender in contenders]
    equations, groups = contenders[0].equations, contenders[0].groups[contenders[0].equations.logs]
    scatter = np.min([score.fit.scatter for score in scores], axis=0)[equations.joints]
    floor = (SCATTER_FLOOR * scores[0].fit.forces[equations.joints] / scatter) ** 2
    # An outlier is what every candidate takes for one.
    shares = np.max([score.fit.trust for score in scores], axis=0) ** 2 * equations.independence * ~equations.sticking

    def by_group(residuals: Vector) -> Vector:
        return np.bincount(groups, ((residuals / scatter) ** 2 + floor) * shares) + 1e-300

    counts, held_out = np.bincount(groups, shares), np.array([by_group(score.held_out) for score in scores])
    leads = 0.5 * np.log(held_out[None] / held_out[:, None])
    votes = ((leads > -np.log(AHEAD)) & (leads * counts > LEAST_LOG_LIKELIHOOD)).sum(axis=2)
    # A rival whose best fit to all trials is better has only lacked the right trial to learn from.
    whole = np.array([np.log(by_group(score.fit.residuals())) @ counts for score in scores])
    beats = (votes >= LEAST_VOTES) & (votes > VOTES_PER_DISSENT * votes.T) & (whole[:, None] < whole)
    return Standing(scores, beats, np.sqrt(held_out.sum(axis=1) / counts.sum()))


def table(standing: Standing) -> list[dict[str, Any]]:
    """The columns stay apart: no single score weighs error against complexity."""
    rows: list[dict[str, Any]] = []
    chances = softmax([_log_evidence(score.fit) for score in standing.scores], axis=0)
    for score, error, chance in zip(standing.scores, standing.errors, chances, strict=True):
        one_step, rollout = np.sqrt(score.predictions.mean(axis=0)) if len(score.predictions) else (np.nan, np.nan)
        errors = {"force_error": error, "one_step_error": one_step, "rollout_error": rollout}
        rows.append(
            {"candidate": score.contender.name}
            | {name: float(value) if np.isfinite(value) else None for name, value in errors.items()}
            | {"physically_valid": is_physical(score.contender.model(score.fit)), "complexity": score.complexity}
            | {"probability_by_prior_scale": dict(zip(map(str, PRIOR_SCALES), chance.tolist(), strict=True))}
        )
    costs = np.array(
        [[row[key] for key in ("force_error", "one_step_error", "rollout_error", "complexity")] for row in rows], float
    )
    costs = np.column_stack([np.nan_to_num(costs, nan=np.inf), [not row["physically_valid"] for row in rows]])
    dominates = (costs[:, None] <= costs).all(axis=2) & (costs[:, None] < costs).any(axis=2)
    return [row | {"pareto": not np.asarray(dominates)[:, index].any()} for index, row in enumerate(rows)]


def _score(contender: Contender) -> Score:
    equations, fit, folds = contender.equations, contender.fit(), contender.groups % OUTER_FOLDS
    held_out, predictions = fit.residuals(), [np.zeros((0, 2))]
    for fold in np.unique(folds) if folds.any() else ():
        testing = folds[equations.logs] == fold
        trained = contender.fit(~testing)
        held_out[testing], model = trained.residuals()[testing], contender.model(trained)
        predictions += [prediction_errors(contender, trained, model, int(log)) for log in np.flatnonzero(folds == fold)]
    return Score(contender, fit, held_out, np.concatenate(predictions), _complexity(fit))


def _complexity(fit: Fit) -> int:
    """How many numbers it may change. Those of an unsensed joint come on top of its bodies', which it holds."""
    equations, hidden = fit.equations, len(fit.searched) - TIMING
    held = COORDINATES * len(equations.structure.held)
    return int(equations.bodies.free.sum()) + held + len(equations.terms) + 2 + hidden


def _log_evidence(fit: Fit) -> Vector:
    """Laplace's approximation, at each scale of the prior."""
    equations, known = fit.equations, Knowledge(fit)
    searched = known.table[:, len(known.names) - equations.shown.sum() :]
    table = np.column_stack([equations.design @ fit.basis * fit.weights[:, None], searched])
    strengths = np.maximum(np.linalg.eigvalsh(table.T @ table), 0.0)
    distance = np.sum(fit.solution.coordinates**2) + np.sum(
        ((fit.searched - equations.expected) / equations.search_prior) ** 2
    )
    scatter = np.maximum(equations.by_joint(fit.residuals(), fit.clear), fit.scatter)
    likelihood = -np.log(scatter[equations.joints]) @ (equations.independence * fit.clear)
    return np.array(
        [likelihood - (distance / scale**2 + np.log1p(scale**2 * strengths).sum()) / 2 for scale in PRIOR_SCALES]
    )
