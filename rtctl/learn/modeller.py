"""The model that learning relies on. A fit is used only while it forecasts trials better than what it replaced."""

from typing import Any

import numpy as np

from rtctl.config.prefixes import with_prefix
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.observation import Observation
from rtctl.planning.model.evidence import Log
from rtctl.planning.model.fitting import refit
from rtctl.planning.model.parameters import from_parameters, to_parameters
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix
from rtctl_safety.norms import rms

BETTER = 0.8  # of the forecast error of the model in use
SMOOTHING = 0.4  # of the feedback's time constant: a rigid body cannot explain what is much faster, such as flex

Stored = dict[str, Any]


def stored_fits(state: dict[str, Any]) -> list[Stored]:
    """Those in use, from a learner's state. Logbooks of format 1 may hold a single one under another name."""
    return state.get("fits") or list(filter(None, [state.get("modeller", {}).get("stored")]))


class Modeller:
    """`fits` are stored models, the latest last. Each names the command whose trial it was fitted to."""

    def __init__(self, planned: Planned, fits: list[Stored]) -> None:
        self._planned, self.nominal = planned, ModelEstimate(planned, planned.model)
        self._estimates: dict[int, ModelEstimate] = {}
        self.fits = list(fits)
        while self.fits and not self.estimate.is_stable:  # the rig has run, so such a fit is wrong
            self._drop()

    @property
    def estimate(self) -> ModelEstimate:
        return self._estimate_of(len(self.fits) - 1)

    def forget_since(self, command: int) -> None:
        while self.fits and self.fits[-1].get("command", -1) >= command:
            self._drop()

    def review(self, table: Matrix, seen: Observation) -> str | None:
        """Gives up a fit that forecast this trial worse than the model before it, and says so."""
        if not self.fits or _miss(self.estimate, table, seen) <= _miss(
            self._estimate_of(len(self.fits) - 2), table, seen
        ):
            return None
        self._drop()
        return f"the model is the {self.estimate.model.name} one again, as it forecast this trial better"

    def refit(self, trial: int, command: int, table: Matrix, seen: Observation) -> Stored | None:
        """The fit, if it was adopted."""
        planned, cycle = self._planned, self._planned.cycle
        log = Log(cycle.step, cycle.motion.positions - seen.errors, seen.commands, seen.trust)
        before = least = _miss(self.estimate, table, seen)
        chosen = None
        for model in refit(planned.model, log, f"fit to trial {trial}", SMOOTHING / self.nominal.feedback_bandwidth):
            stored = to_parameters(model, planned.model)
            estimate = self._made_of(stored)
            if (miss := _miss(estimate, table, seen)) < BETTER * least and estimate.is_stable:
                least, chosen = miss, (stored | {"command": command}, estimate)
        if chosen is None:
            return None
        stored, self._estimates[len(self.fits)] = chosen
        # One trial does not determine single masses or delays, however well they forecast together.
        errors = (with_prefix(error, planned.error_unit) for error in (least, before))
        stored["summary"] |= {"text": "it forecasts that trial within {}, against {} before".format(*errors)}
        stored["summary"] |= {"forecast_error": least, "forecast_error_before": before}
        self.fits.append(stored)
        self._estimates.pop(len(self.fits) - 3, None)
        return stored

    def _drop(self) -> None:
        self.fits.pop()
        self._estimates.pop(len(self.fits), None)

    def _estimate_of(self, index: int) -> ModelEstimate:
        if index >= 0 and index not in self._estimates:
            self._estimates[index] = self._made_of(self.fits[index])
        return self._estimates.get(index, self.nominal)

    def _made_of(self, stored: Stored) -> ModelEstimate:
        """Always from the stored numbers, so that a resumed learner has the very same model."""
        return ModelEstimate(self._planned, from_parameters(stored, self._planned.model))


def _miss(estimate: ModelEstimate, table: Matrix, seen: Observation) -> float:
    """The RMS distance of a closed-loop rehearsal from the trial."""
    apart = estimate.planned.cycle.motion.positions - seen.errors - estimate.as_run(table, seen).positions
    return float(np.nan_to_num(rms(apart * seen.trust[:, None]), nan=np.inf))
