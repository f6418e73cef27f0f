"""Decides what follows a trial: an update that the gate has passed, the same command again, or a rollback."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rtctl.learn.belief import Belief
from rtctl.learn.contraction import contraction
from rtctl.learn.filters import lowpass, median_frequency
from rtctl.learn.law import Step, find_law
from rtctl.learn.lesson import Lesson
from rtctl.learn.modeller import Modeller
from rtctl.learn.observation import Observation, next_start
from rtctl.learn.outcome import Aim, Aimer
from rtctl.learn.progress import Finding, Progress
from rtctl.learn.update import gated_update, step_bounds
from rtctl.learn.weights import Weights
from rtctl.model.dynamics import Model
from rtctl.plan.planner import Planned
from rtctl_safety.compiled import Matrix

Tables = Callable[[int], Matrix]  # by the command's id
NARROWING = 0.6
MIN_TRUST = 0.3  # the share of a trial that must be free of gaps
JUDGED_BANDWIDTHS = 15.0  # of the feedback's; sensor noise above this says nothing about the command
REACH_CUT, REACH_GROWTH = 0.5, 1.25  # after a fault, and after each update since


@dataclass
class _Memory:
    expected: int | None = None  # the command that the next trial should run
    ceiling: float = math.inf  # on the bandwidth, after harm
    ceiling_before: float = math.inf
    restored: int | None = None  # by the last rollback
    reach: float = 1.0  # the share of the trust region that a step may take
    reported_for: str = ""  # the model and bandwidth of the last contraction margin


class Learner:
    def __init__(self, planned: Planned, state: dict[str, Any] | None = None, model: Model | None = None) -> None:
        state = state or {}
        self._planned, self._period = planned, planned.cycle.step
        self._law, self._weights = find_law(planned.experiment.learning.law), Weights(planned)
        self._memory, self._progress = _Memory(**state.get("memory", {})), Progress(**state.get("progress", {}))
        self._aimer = Aimer(planned, Aim(**state.get("aim", {})))
        self._modeller = Modeller(planned, **state.get("modeller", {}))
        if model:
            self._modeller.adopt(model)
        self._fastest = math.tau / (8 * self._period)
        self._judged_band = min(JUDGED_BANDWIDTHS * Belief(planned, planned.model).survey.bandwidth(), self._fastest)

    def state(self) -> dict[str, Any]:
        """All that a resumed learner needs to go on exactly as this one would."""
        return {
            "memory": asdict(self._memory),
            "progress": asdict(self._progress),
            "aim": asdict(self._aimer.aim),
            "modeller": self._modeller.state(),
        }

    @property
    def belief(self) -> Belief:
        return self._modeller.belief

    @property
    def bandwidth(self) -> float:
        asked = self._planned.experiment.learning.bandwidth_hz
        return min(math.tau * asked if asked else self._law.bandwidth(self.belief), self._memory.ceiling, self._fastest)

    def contraction(self) -> float | None:
        return contraction(self.belief, self._law, self.bandwidth)

    def expect(self, command: int, declined: bool) -> None:
        self._memory.expected = command
        if declined:
            self._progress.predicted = self._progress.previous = None

    def back_off(self, faulty: Matrix, sound: Matrix) -> None:
        """The step from `sound` ended in a fault, so it must not be proposed again."""
        share = float((np.abs(faulty - sound) / self._planned.policy.max_step).max())
        self._memory.reach = REACH_CUT * min(share or 1.0, 1.0)

    def require_fitting(self, outcome: Sequence[float] | None) -> None:
        self._aimer.require_fitting(outcome)

    def learn(
        self,
        trial: int,
        command: int,
        tables: Tables,
        seen: Observation,
        outcome: Sequence[float] | None = None,
    ) -> Lesson:
        self.require_fitting(outcome)
        if self._memory.expected not in (None, command):
            self._start_over()  # the operator chose another command, and earlier trials say nothing about it
        if seen.trust.mean() < MIN_TRUST:
            return Lesson("kept", (f"only {seen.trust.mean():.0%} of the trial is free of gaps",))
        judged = self._weights.features(lowpass(self._errors(seen), self._judged_band, self._period))
        predicted, best = self._progress.predicted, self._progress.best_error
        figures = {"achieved_error": _size(judged), "was_predicted": None if predicted is None else _size(predicted)}
        finding = self._progress.judge(command, judged)
        surprise = f"the error is {_size(judged) / (best + 1e-300):.2g} times the best so far"
        if finding == Finding.SURPRISE:
            lesson = Lesson("kept", (f"{surprise}; running the same command again will show whether that repeats",))
        elif finding == Finding.HARM:
            lesson = self._retreat(self._errors(seen), tables, f"{surprise}, twice alike")
        elif finding == Finding.RIG_CHANGED:
            self._memory.ceiling = self._memory.ceiling_before  # so learning was not to blame
            self._start_over()
            self._progress.judge(command, judged)
            lesson = self._advance(trial, command, tables, seen, outcome)
            reason = "the best command no longer works, so the rig has changed"
            lesson = replace(lesson, reasons=(reason, *lesson.reasons))
        else:
            lesson = self._advance(trial, command, tables, seen, outcome)
        return replace(lesson, figures=figures | self._standing() | lesson.figures)

    def _errors(self, seen: Observation) -> Matrix:
        return (seen.errors + self._aimer.offset()) * seen.trust[:, None]

    def _standing(self) -> dict[str, Any]:
        progress, hertz = self._progress, self.bandwidth / math.tau
        return {
            "noise_floor": progress.floor,
            "at_floor": progress.at_floor,
            "gain": progress.gain,
            "bandwidth_hz": hertz,
        }

    def _start_over(self) -> None:
        self._progress, self._memory.restored = Progress(), None
        self._modeller.doubt()

    def _retreat(self, errors: Matrix, tables: Tables, reason: str) -> Lesson:
        """Go back to the best command, and stop learning at the frequency at which the error has grown."""
        progress, memory, grown = self._progress, self._memory, median_frequency(errors, self._period)
        memory.ceiling_before = memory.ceiling
        memory.ceiling = NARROWING * float(np.clip(grown, 0.25 * self.bandwidth, self.bandwidth))
        progress.predicted = progress.previous = None
        best = progress.best_command or 0
        reasons = (reason, f"learning now stops at {self.bandwidth / math.tau:.3g} Hz")
        if refusal := self._planned.gate.check_table(tables(best)):
            self._start_over()
            return Lesson("kept", (*reasons, f"command {best} cannot be restored: {refusal}"))
        memory.restored = best
        return Lesson("rollback", reasons, rollback_to=best)

    def _advance(
        self, trial: int, command: int, tables: Tables, seen: Observation, outcome: Sequence[float] | None
    ) -> Lesson:
        progress, memory, seen = self._progress, self._memory, self._without_upset(seen)
        errors = self._errors(seen)
        model, ratio = self._modeller.refit(trial, seen) if self._law.adapts else (None, None)
        if self._law.adapts:
            progress.adapt_gain(self._weights.features(errors))
        miss = self._move_aim(outcome, errors)
        found = {"held_out_ratio": ratio, "outcome_error": miss, "contraction": self._new_contraction()}
        reference = self._planned.gate.reference
        positions = reference - lowpass(seen.errors, self._judged_band, self._period)
        step = self._step(tables(command), seen, None if memory.restored is None else tables(memory.restored))
        lesson, progress.predicted = gated_update(self._law, step, positions, reference + self._aimer.offset())
        if self._law.adapts:
            self._gauge(step, lesson.table)
        memory.reach = min(1.0, REACH_GROWTH * memory.reach)
        reasons = [*lesson.reasons, *([f"refitted: {self._modeller.summary}"] if model else [])]
        if progress.at_floor:
            reasons.append("at the noise floor, so more trials will not help")
        elif progress.has_stalled and lesson.table is not None:
            reasons.append("the error has stopped falling, so more trials will not help")
        figures = {name: value for name, value in found.items() if value is not None} | lesson.figures
        return replace(lesson, reasons=tuple(reasons), model=model, figures=figures)

    def _without_upset(self, seen: Observation) -> Observation:
        errors, within = lowpass(self._errors(seen), self._judged_band, self._period), np.zeros(len(seen.trust), bool)
        within[self._planned.cycle.in_motion] = True
        upset = self._progress.is_upset_aside(_size(errors[~within]), _size(errors[within]))
        return seen._replace(trust=seen.trust * within) if upset else seen

    def _move_aim(self, outcome: Sequence[float] | None, errors: Matrix) -> float | None:
        """Returns the size of the miss."""
        if outcome is None:
            return None
        before = self._aimer.offset()
        miss = self._aimer.take(outcome, lowpass(errors, self._judged_band / 3, self._period))
        # The best command was measured against the old aim, and may be this much further from the new one.
        self._progress.best_error += _size(self._weights.features(self._aimer.offset() - before))
        return miss

    def _gauge(self, step: Step, table: Matrix | None) -> None:
        before, after = (self.belief.rehearse(step.parent if one is None else one).positions for one in (None, table))
        self._progress.note_step(self._weights.features(step.errors), self._weights.features(after - before))

    def _new_contraction(self) -> float | None:
        """Only when the model or the bandwidth has changed."""
        subject, before = f"{self.belief.model.name} {self.bandwidth}", self._memory.reported_for
        self._memory.reported_for = subject
        return None if subject == before else self.contraction()

    def _step(self, parent: Matrix, seen: Observation, restored: Matrix | None) -> Step:
        return Step(
            self.belief,
            self._weights,
            parent,
            seen,
            self._errors(seen),
            next_start(self._planned, seen, parent),
            step_bounds(self._planned, parent, seen, self._memory.reach),
            self.bandwidth,
            self._progress.gain,
            self._law.adapts and self._progress.far_from_floor,
            restored,
        )


def _size(vector: Matrix) -> float:
    return float(np.linalg.norm(vector))
