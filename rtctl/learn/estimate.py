"""The model that learning currently relies on, and what follows from it."""

from functools import cached_property

import numpy as np

from rtctl.learn.closed_loop import ClosedLoop
from rtctl.learn.filters import resample
from rtctl.learn.observation import Observation
from rtctl.learn.projection import project
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.plausible import plausible_models
from rtctl.planning.plan.feasibility import Envelope
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import Rehearser, Start, model_set
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Rehearsal

NOMINAL_SPREAD, FITTED_SPREAD = 0.2, 0.1  # how wrong the masses may be
REMEMBERED = 16
POSES = 12


class ModelEstimate:
    def __init__(self, planned: Planned, model: Model) -> None:
        self.planned, self.model = planned, model
        self.is_fitted = model is not planned.model
        self.models = model_set(model, planned.cycle.step, FITTED_SPREAD if self.is_fitted else NOMINAL_SPREAD)
        self.models += plausible_models(model)
        self._rehearsed: dict[tuple[str, int], Rehearsal] = {}
        self._rehearsers: dict[str, Rehearser] = {}

    @cached_property
    def closed_loop(self) -> ClosedLoop:
        return ClosedLoop.of(self.planned, self.model)

    @cached_property
    def survey(self) -> ClosedLoop:
        """At a few poses only."""
        return ClosedLoop.of(self.planned, self.model, POSES)

    @cached_property
    def feedback_bandwidth(self) -> float:
        """In rad/s."""
        return self.survey.bandwidth()

    @cached_property
    def unstable_on(self) -> Model | None:
        """A model of the set on which the feedback is unstable.

        With fewer motors than joints a frozen pose in mid-swing says nothing, so only the ends are judged.
        """
        for model in () if self.planned.actuation.is_servoed else self.models:
            loop = self.survey if model is self.model else ClosedLoop.of(self.planned, model, POSES)
            if max(map(loop.growth_rate, range(len(loop.a)) if self.planned.is_fully_actuated else (0, -1))) > 1e-6:
                return model
        return None

    @property
    def is_stable(self) -> bool:
        return self.unstable_on is None

    @cached_property
    def command(self) -> Matrix:
        """What the model needs to follow the reference. An unfitted one has only the baseline to offer."""
        return self._needs[self.model.name] if self.is_fitted else self.planned.baseline

    @cached_property
    def _needs(self) -> dict[str, Matrix]:
        """By model of the set, sent early by its delay and against its lag."""
        cycle, needs = self.planned.cycle, {}
        for model in self.models:
            friction_rows = Envelope(model, self.planned.limits).friction_rows(cycle.step)
            needed = model.commands(cycle.motion, friction_rows + round(model.lag / cycle.step))
            early = needed + model.lag * np.gradient(needed, cycle.step, axis=0)
            needs[model.name] = resample(cycle.times, early, cycle.times + model.delay)
        return needs

    def first_command(self) -> Matrix:
        return project(self.command, self.planned.gate.room())

    def rehearse(self, table: Matrix, start: Start | None = None, model: Model | None = None) -> Rehearsal:
        """From a perfect start unless one is given. Some are asked for twice, so the latest are kept."""
        model, perfect = model or self.model, Start(self.planned.start, table[0])
        key = model.name, hash(b"".join(part.tobytes() for part in (table, *(start or perfect))))
        if key not in self._rehearsed:
            # With a motor on each joint, the feedback soon forgets the start.
            usual = self.rehearse(table, model=model) if start and self.planned.is_fully_actuated else None
            self._rehearsed = dict(list(self._rehearsed.items())[-REMEMBERED:])
            self._rehearsed[key] = self._rehearser(model).play(table, start or perfect, usual)
        return self._rehearsed[key]

    def as_run(self, table: Matrix, seen: Observation) -> Rehearsal:
        """The trial on the model, from its real start and with the feedback that really acted."""
        return self.rehearse(table + seen.other_feedback, seen.start)

    def circumstances(self, table: Matrix, seen: Observation) -> Matrix:
        """How far the trial's start, and feedback other than the planned, have moved the rig."""
        return (self.as_run(table, seen).positions - self.rehearse(table).positions) * seen.trust[:, None]

    def _rehearser(self, model: Model) -> Rehearser:
        if model.name not in self._rehearsers:
            strength = model.physics.body_mass.sum() / self.model.physics.body_mass.sum()
            self._rehearsers[model.name] = Rehearser(self.planned, model, strength)
        return self._rehearsers[model.name]

    def rehearse_on(self, neighbour: Model, table: Matrix) -> Rehearsal:
        """A neighbour gets what it needs more, and motors to match, so it sticks and saturates where the rig does."""
        if neighbour is self.model:
            return self.rehearse(table)
        return self.rehearse(table + (self._needs[neighbour.name] - self._needs[self.model.name]), model=neighbour)
