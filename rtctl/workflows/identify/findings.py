"""Fits the candidates to some trials, chooses one, and says what is known of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.evidence import Evidence
from rtctl.planning.model.fitting import MIN_EQUATIONS
from rtctl.planning.model.parameters import to_parameters
from rtctl.planning.model.terms import RESIDUAL
from rtctl.workflows.identify.columns import require_live_efforts, require_right_order
from rtctl.workflows.identify.comparison import LEAST_VOTES, Standing, judge, table
from rtctl.workflows.identify.conditioning import calmed, require_carried_weight, require_right_signs, unblurred
from rtctl.workflows.identify.contender import Contender
from rtctl.workflows.identify.data_sets import DataSet, finer, gather_all
from rtctl.workflows.identify.fitted_file import resampled_models
from rtctl.workflows.identify.inquiry import Inquiry
from rtctl.workflows.identify.intervals import intervals
from rtctl.workflows.identify.knowledge import Knowledge
from rtctl.workflows.identify.selection import folds_of
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, about

FINER = 4
HELD_OUT_EVERY = 4


class Findings:
    def __init__(self, nominal: Model, data_sets: Sequence[DataSet], inquiry: Inquiry) -> None:
        self.nominal, self.data_sets, self._inquiry = nominal, data_sets, inquiry
        self._groups = _groups(data_sets, inquiry)
        evidence = gather_all(data_sets)
        for data_set, part in zip(data_sets, evidence, strict=True):
            if data_set.is_outside:
                with about(data_set.name):
                    require_right_order(nominal, part)
                    require_live_efforts(nominal, part)
        self.evidence = unblurred(nominal, evidence)
        with about(data_sets[0].name):
            require_right_signs(nominal, self.evidence)
            require_carried_weight(nominal, self.evidence)
        if len(inquiry.candidates) == 1 and not inquiry.candidates[0].model:  # rivals may differ in just that shaking
            self.evidence = calmed(nominal, self.evidence)
        self.standing: Standing | None = None
        self.numerical: list[str] = []
        contenders = self._contenders(self.evidence)
        if len(contenders) == 1:
            self.contender, self.fit = contenders[0], contenders[0].fit()
        else:
            self.standing = self._without_numerical_leads(judge(contenders))
            self.contender, self.fit = self.standing.scores[self.standing.open[0]][:2]
        self.model = self.contender.model(self.fit)

    @property
    def shows_delay(self) -> bool:
        return bool(self.fit.equations.shown[0])

    @cached_property
    def known(self) -> Knowledge:
        return Knowledge(self.fit)

    @cached_property
    def intervals(self) -> dict[str, Any]:
        return intervals(self.known)

    @cached_property
    def resampled(self) -> list[Model]:
        return resampled_models(self.contender, self.fit)

    def document(self) -> dict[str, Any]:
        """As JSON has it."""
        locked, equations = self.fit.model(self.model.name), self.fit.equations
        changes = self.fit.solution.changes[len(self.fit.solution.changes) - len(equations.terms) :]
        found = {
            "trials": [data_set.name for data_set in self.data_sets],
            "model": {"name": self.model.name} | self._summary(locked),
            "residual_terms": {
                f"{self.nominal.mechanism.names[joint]}.{name}": float(value)
                for (joint, name), value in zip(equations.terms, changes, strict=True)
                if name in RESIDUAL
            },
            "force_errors": self._force_errors(),
            **self.intervals,
        }
        if self.standing:
            rows = [row | {"numerical": row["candidate"] in self.numerical} for row in table(self.standing)]
            found |= {"candidates": rows, "decided": self.standing.decided, "verdict": self.verdict}
        return found

    @property
    def verdict(self) -> str:
        if self.standing is None:
            return f"{self.model.name} is the only candidate"
        names = [self.standing.scores[one].contender.name for one in self.standing.open]
        if self.standing.decided:
            return f"{names[0]} is clearly ahead"
        reasons = [f"the lead of {name} vanishes at a finer time step, so it is numerical" for name in self.numerical]
        if self._groups.max() + 1 < LEAST_VOTES:
            reasons.append(f"a decision needs at least {LEAST_VOTES} {self._inquiry.split}s to hold out")
        return "; ".join([f"undecided between {' and '.join(names)}, so the simpler {names[0]} is kept", *reasons])

    def _contenders(self, evidence: Sequence[Evidence]) -> list[Contender]:
        return [Contender(candidate, self.nominal, evidence, self._groups) for candidate in self._inquiry.candidates]

    def _without_numerical_leads(self, standing: Standing) -> Standing:
        sizes = np.array([score.complexity for score in standing.scores])
        richer = standing.beats & (sizes[:, None] > sizes)
        if not richer.any():
            return standing
        evidence = unblurred(self.nominal, [finer(part, FINER) for part in self.evidence])
        vanished = richer & ~judge(self._contenders(evidence)).beats
        self.numerical = [standing.scores[one].contender.name for one in np.flatnonzero(vanished.any(axis=1))]
        return standing._replace(beats=standing.beats & ~vanished)

    def _summary(self, locked: Model) -> dict[str, Any]:
        """A measured torque comes after the drive's delay, and so cannot show it."""
        summary = to_parameters(locked, self.fit.equations.nominal)["summary"]
        late, text = summary.pop("delay_s") + summary.pop("lag_s"), summary["text"].partition(", delay")[0]
        if not self.shows_delay:
            return summary | {"delay_plus_lag_s": None, "text": text}
        return summary | {"delay_plus_lag_s": late, "text": f"{text}, delay plus lag {1e3 * late:.1f} ms"}

    def _force_errors(self) -> list[dict[str, Any]]:
        """RMS by joint, on trials or stretches that one more fit has not seen."""
        equations = self.contender.equations
        testing = folds_of(equations, self._groups, self.fit.used, HELD_OUT_EVERY) == 1
        if (~testing).sum() < MIN_EQUATIONS:
            return []
        trained = self.contender.fit(~testing)
        testing &= ~equations.sticking
        given = equations.stack(part.residuals(self.nominal) for part in self.evidence)
        columns = equations.by_joint(given, testing), equations.by_joint(trained.residuals(), testing)
        return [
            {"joint": name, "model_as_given": float(before), "fitted": float(after)}
            for joint, (name, before, after) in enumerate(zip(self.nominal.mechanism.names, *columns, strict=True))
            if joint in equations.joints[testing]
        ]


def _groups(data_sets: Sequence[DataSet], inquiry: Inquiry) -> Vector:
    if inquiry.split == "trial":
        return np.arange(len(data_sets))
    labels = [getattr(data_set, inquiry.split) for data_set in data_sets]
    for data_set, label in zip(data_sets, labels, strict=True):
        if label is None:
            raise InputError(f"{data_set.name}: its {inquiry.split} is not known; for a log, name it under [groups]")
    return np.unique(labels, return_inverse=True)[1]
