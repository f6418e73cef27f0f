"""Decides what follows a trial: an update that the gate has passed, the same command again, or a rollback."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.contraction import contraction
from rtctl.learn.filters import lowpass
from rtctl.learn.law import Step, find_law
from rtctl.learn.observation import Observation, next_start
from rtctl.learn.outcome import Aim, Aimer
from rtctl.learn.progress import Finding, Progress
from rtctl.learn.weights import Weights
from rtctl.model.dynamics import Model
from rtctl.model.evidence import Log
from rtctl.model.fitting import refit
from rtctl.model.parameters import from_parameters, to_parameters
from rtctl.plan.planner import Planned
from rtctl_safety.compiled import Matrix
from rtctl_safety.gate import Bounds, Rehearsal

REFITS = 3  # after the start and after any change: later trials repeat the same motion and add nothing
MIN_TRAVEL = 2.0  # times the error: a rig that is asked to stand still shows nothing to fit
NARROWING = 0.6
MIN_TRUST = 0.3  # the share of a trial that must be free of gaps
JUDGED_BANDWIDTHS = 15.0  # of the feedback's; sensor noise above this says nothing about the command


@dataclass(frozen=True)
class Lesson:
    kind: str  # accepted, shrunk, rejected, kept or rollback
    reasons: tuple[str, ...] = ()
    table: Matrix | None = None
    rollback_to: int | None = None
    model: Model | None = None  # if a new fit was adopted
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        figures = self.figures
        return (
            f"It takes {figures['step_share']:.0%} of the trust region, and should bring the error from "
            f"{figures['achieved_error']:.3g} to {figures['predicted_error']:.3g}."
        )


@dataclass
class _Memory:
    expected: int | None = None  # the command that the next trial should run
    refits_left: int = REFITS
    ceiling: float = math.inf  # on the bandwidth, after harm
    ceiling_before: float = math.inf
    reported_for: tuple[str, float] | None = None  # the model and bandwidth of the last contraction margin


class Learner:
    def __init__(self, planned: Planned, state: dict[str, Any] | None = None, model: Model | None = None) -> None:
        state = state or {}
        self._planned, self._period = planned, planned.cycle.step
        self._law, self._weights = find_law(planned.experiment.learning.law), Weights(planned)
        self._memory, self._progress = (
            _Memory(**state.get("memory", {})),
            Progress(**state.get("progress", {})),
        )
        self._aimer = Aimer(planned, Aim(**state.get("aim", {})))
        self._believe(to_parameters(model, planned.model) if model else state.get("model"))
        self._judged_band = min(JUDGED_BANDWIDTHS * Belief(planned, planned.model).survey.bandwidth(), self._fastest)

    def state(self) -> dict[str, Any]:
        """All that a resumed learner needs to go on exactly as this one would."""
        parts = {"memory": self._memory, "progress": self._progress, "aim": self._aimer.aim}
        return {name: asdict(part) for name, part in parts.items()} | {"model": self._stored_model}  # type: ignore[call-overload]

    @property
    def bandwidth(self) -> float:
        asked = self._planned.experiment.learning.bandwidth_hz
        return min(
            math.tau * asked if asked else self._law.bandwidth(self.belief),
            self._memory.ceiling,
            self._fastest,
        )

    def contraction(self) -> float | None:
        return contraction(self.belief, self._law, self.bandwidth)

    def expect(self, command: int, declined: bool) -> None:
        self._memory.expected = command
        if declined:
            self._progress.predicted = self._progress.previous = None

    def learn(
        self,
        trial: int,
        command: int,
        tables: Callable[[int], Matrix],
        seen: Observation,
        outcome: Sequence[float] | None = None,
    ) -> Lesson:
        self._aimer.require_fitting(outcome)
        if self._memory.expected not in (None, command):
            self._start_over()  # the operator chose another command, and earlier trials say nothing about it
        if seen.trust.mean() < MIN_TRUST:
            return Lesson("kept", (f"only {seen.trust.mean():.0%} of the trial is free of gaps",))
        errors = (seen.errors + self._aimer.offset()) * seen.trust[:, None]
        judged = self._weights.features(lowpass(errors, self._judged_band, self._period))
        predicted, best = self._progress.predicted, self._progress.best_error
        figures: dict[str, Any] = {
            "achieved_error": _size(judged),
            "was_predicted": None if predicted is None else _size(predicted),
        }
        finding = self._progress.judge(command, judged)
        surprise = f"the error is {_size(judged) / (best + 1e-300):.2g} times the best so far"
        if finding == Finding.SURPRISE:
            lesson = Lesson("kept", (f"{surprise}; running the same command again will show whether that repeats",))
        elif finding == Finding.HARM:
            lesson = self._retreat(errors, tables, f"{surprise}, twice alike")
        else:
            if finding == Finding.RIG_CHANGED:
                self._memory.ceiling = self._memory.ceiling_before  # so learning was not to blame
                self._start_over()
                self._progress.judge(command, judged)
            lesson = self._advance(trial, tables(command), seen, errors, outcome)
            if finding == Finding.RIG_CHANGED:
                lesson = replace(
                    lesson,
                    reasons=("the best command no longer works, so the rig has changed", *lesson.reasons),
                )
        figures |= {
            "noise_floor": self._progress.floor,
            "at_floor": self._progress.at_floor,
            "gain": self._progress.gain,
        }
        return replace(lesson, figures=figures | {"bandwidth_hz": self.bandwidth / math.tau} | lesson.figures)

    @property
    def _fastest(self) -> float:
        return math.tau / (8 * self._period)

    def _believe(self, stored: dict[str, Any] | None) -> None:
        """Always from the stored numbers, so that a resumed learner has the very same model."""
        self._stored_model, nominal = stored, self._planned.model
        self.belief = Belief(self._planned, from_parameters(stored, nominal) if stored else nominal)

    def _start_over(self) -> None:
        self._progress, self._memory.refits_left = Progress(), REFITS

    def _retreat(self, errors: Matrix, tables: Callable[[int], Matrix], reason: str) -> Lesson:
        """Go back to the best command, and stop learning at the frequency at which the error has grown."""
        progress, memory = self._progress, self._memory
        power = (np.abs(np.fft.rfft(errors * np.hanning(len(errors))[:, None], axis=0)) ** 2).sum(axis=1)
        middle = (
            math.tau * np.fft.rfftfreq(len(errors), self._period)[np.searchsorted(np.cumsum(power), power.sum() / 2)]
        )
        memory.ceiling_before = memory.ceiling
        memory.ceiling = NARROWING * float(np.clip(middle, 0.25 * self.bandwidth, self.bandwidth))
        progress.predicted = progress.previous = None
        best = progress.best_command or 0
        reasons = (reason, f"learning now stops at {self.bandwidth / math.tau:.3g} Hz")
        if refusal := self._planned.gate.check_table(tables(best)):
            self._start_over()
            return Lesson("kept", (*reasons, f"command {best} cannot be restored: {refusal}"))
        return Lesson("rollback", reasons, rollback_to=best)

    def _advance(
        self, trial: int, parent: Matrix, seen: Observation, errors: Matrix, outcome: Sequence[float] | None
    ) -> Lesson:
        progress, reasons = self._progress, []
        figures: dict[str, Any] = {}
        model = self._refit(trial, seen, figures)
        if model and self._stored_model:
            reasons.append(f"refitted: {self._stored_model['summary']['text']}")
        if self._law.adapts:
            progress.adapt_gain(self._weights.features(lowpass(errors, self.bandwidth, self._period)))
        if (miss := self._aimer.take(outcome, lowpass(errors, self._judged_band / 3, self._period))) is not None:
            figures["outcome_error"] = miss
            errors = (seen.errors + self._aimer.offset()) * seen.trust[:, None]
        if self._memory.reported_for is None or tuple(self._memory.reported_for) != (
            self.belief.model.name,
            self.bandwidth,
        ):
            self._memory.reported_for = (self.belief.model.name, self.bandwidth)
            figures["contraction"] = self.contraction()
        if progress.at_floor:
            reasons.append("at the noise floor, so more trials will not help")
        start, bounds = next_start(self._planned, seen, parent), self._without_windup(parent, seen)
        adapting = self._law.adapts and progress.far_from_floor
        step = Step(
            self.belief,
            self._weights,
            parent,
            seen,
            errors,
            start,
            bounds,
            self.bandwidth,
            progress.gain,
            adapting,
        )
        lesson = self._pass_gate(step)
        return replace(lesson, reasons=(*lesson.reasons, *reasons), model=model, figures=figures | lesson.figures)

    def _refit(self, trial: int, seen: Observation, figures: dict[str, Any]) -> Model | None:
        travel = np.ptp(self._planned.cycle.motion.positions, axis=0).max()
        if not (self._law.adapts and self._memory.refits_left) or travel < MIN_TRAVEL * np.abs(seen.errors).max():
            return None
        self._memory.refits_left -= 1
        log = Log(self._period, self._planned.cycle.motion.positions - seen.errors, seen.commands, seen.trust)
        model, figures["held_out_ratio"] = refit(self._planned.model, self.belief.model, log, f"fit to trial {trial}")
        if model is not None:
            self._believe(to_parameters(model, self._planned.model))
        return model

    def _without_windup(self, parent: Matrix, seen: Observation) -> Bounds:
        """Where the drive was saturated, asking for more changes nothing but the table."""
        bounds, limits = self._planned.gate.bounds(parent), self._planned.limits.commanded
        return bounds._replace(
            lower=np.where(seen.commands <= limits["lower"], np.clip(parent, bounds.lower, bounds.upper), bounds.lower),
            upper=np.where(seen.commands >= limits["upper"], np.clip(parent, bounds.lower, bounds.upper), bounds.upper),
        )

    def _pass_gate(self, step: Step) -> Lesson:
        gate, progress = self._planned.gate, self._progress
        smooth = lowpass(step.seen.errors, self._judged_band, self._period)
        aim, positions = gate.reference + self._aimer.offset(), gate.reference - smooth
        measured = Rehearsal("", positions, np.gradient(positions, self._period, axis=0), step.seen.commands)

        def rehearse(table: Matrix) -> Any:
            return self.belief.rehearse_change(measured, (step.parent, step.seen.start), (table, step.next_start))

        candidate = self._law.propose(step)
        progress.predicted = self._weights.features(aim - positions)
        if candidate is None:
            return Lesson("kept")
        verdict = gate.judge(candidate, step.parent, positions, aim, rehearse)
        if verdict.table is None:
            return Lesson(verdict.outcome, verdict.reasons)
        progress.predicted = self._weights.features(aim - next(rehearse(verdict.table)).positions)
        share = float((np.abs(verdict.table - step.parent) / gate.policy.max_step).max())
        figures = {"predicted_error": _size(progress.predicted), "step_share": share}
        return Lesson(verdict.outcome, verdict.reasons, verdict.table, figures=figures)


def _size(vector: Matrix) -> float:
    return float(np.linalg.norm(vector))
