"""Keeps the model that learning believes, and replaces it when a trial gives a better one."""

from typing import Any

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.observation import Observation
from rtctl.model.dynamics import Model
from rtctl.model.evidence import Log
from rtctl.model.fitting import refit
from rtctl.model.parameters import from_parameters, to_parameters
from rtctl.plan.planner import Planned

REFITS = 3  # after the start and after any change: later trials repeat the same motion and add nothing
MIN_TRAVEL = 2.0  # times the error: a rig that is asked to stand still shows nothing to fit


class Modeller:
    def __init__(self, planned: Planned, stored: dict[str, Any] | None = None, refits_left: int = REFITS) -> None:
        self._planned, self._refits_left = planned, refits_left
        self._believe(stored)

    def state(self) -> dict[str, Any]:
        return {"stored": self._stored, "refits_left": self._refits_left}

    @property
    def summary(self) -> str:
        return self._stored["summary"]["text"] if self._stored else self.belief.model.name

    def adopt(self, model: Model) -> None:
        self._believe(to_parameters(model, self._planned.model))

    def doubt(self) -> None:
        self._refits_left = REFITS

    def refit(self, trial: int, seen: Observation) -> tuple[Model | None, float | None]:
        """The model if it was adopted, and its held-out error over that of the one before."""
        cycle = self._planned.cycle
        travel = np.ptp(cycle.motion.positions, axis=0).max()
        if not self._refits_left or travel < MIN_TRAVEL * np.abs(seen.errors).max():
            return None, None
        self._refits_left -= 1
        log = Log(cycle.step, cycle.motion.positions - seen.errors, seen.commands, seen.trust)
        model, ratio = refit(self._planned.model, self.belief.model, log, f"fit to trial {trial}")
        if model is not None:
            self.adopt(model)
        return model, ratio

    def _believe(self, stored: dict[str, Any] | None) -> None:
        """Always from the stored numbers, so that a resumed learner has the very same model."""
        self._stored, nominal = stored, self._planned.model
        self.belief = Belief(self._planned, from_parameters(stored, nominal) if stored else nominal)
