"""Decides what follows a trial: an update that the gate has passed, the same command again, or a rollback."""

import functools
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rtctl.learn.caution import Caution
from rtctl.learn.contraction import contraction
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.filters import median_frequency
from rtctl.learn.law import Change, Step, find_law
from rtctl.learn.modeller import Modeller, Stored, stored_fits
from rtctl.learn.observation import Observation, next_start
from rtctl.learn.outcome import Aim, Aimer
from rtctl.learn.progress import ALIKE, LEAST_GAIN, Finding, Progress, Score, Size
from rtctl.learn.repeats import Repeats
from rtctl.learn.scoring import Scorer
from rtctl.learn.standing import standing
from rtctl.learn.update import Update, gated_update, step_bounds
from rtctl.learn.vetting import vet_command
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

Tables = Callable[[int], Matrix]  # by the command's id
REFITS = 3  # after the start and after any change: later trials repeat the same motion and add nothing
MIN_TRUST = 0.3  # the share of a trial that must be free of gaps
MISHAP = 10.0  # times the error of a later repeat
UPSET = 3.0  # times the error so far


@dataclass
class _Memory:
    expected: int | None = None  # the command that the next trial should run
    predicted: float | None = None  # its error
    restored: int | None = None  # by the last rollback
    refusal: str | None = None  # why the last update came to nothing
    bounds: int | None = None  # a checksum of the baseline and the trust region
    last_aside: float = math.inf  # the size of the error outside the motion
    earlier_best: tuple[float, int | None] = (math.inf, None)  # error and command, before the operator chose another


class Learner:
    def __init__(self, planned: Planned, state: dict[str, Any] | None = None, fit: Stored | None = None) -> None:
        """`fit` is the model of a warm start."""
        state = state or {}
        self._planned, self._law = planned, find_law(planned.experiment.learning.law)
        self._law.state = state.get("law", {})
        self._memory, self._caution = _Memory(**state.get("recall", {})), Caution(**state.get("caution", {}))
        self._progress, self._repeats = Progress(**state.get("record", {})), Repeats(**state.get("repeats", {}))
        if (older := state.get("progress")) is not None:  # as version 0.1.0 stored it
            self._memory.earlier_best = older["best_error"], older["best_command"]
        bounds = zlib.crc32(b"".join(np.array(part).tobytes() for part in (planned.baseline, *planned.trust_region)))
        if self._memory.bounds not in (None, bounds):  # what held learning back may be gone
            self._progress.try_again()
        self._memory.bounds = bounds
        self._suspect = Repeats(**state.get("suspect", {}))
        self._aimer = Aimer(planned, Aim(**state.get("aim", {})))
        self._modeller = Modeller(planned, [fit] if fit else stored_fits(state))
        self._scorer = Scorer(planned, self._modeller.nominal.feedback_bandwidth, self._aimer)

    def state(self) -> dict[str, Any]:
        """All that a resumed learner needs to go on exactly as this one would."""
        parts = {"recall": self._memory, "caution": self._caution, "record": self._progress, "repeats": self._repeats}
        state = {name: vars(part) for name, part in (parts | {"suspect": self._suspect}).items()}
        return state | {"aim": vars(self._aimer.aim), "fits": self._modeller.fits, "law": self._law.state}

    @property
    def estimate(self) -> ModelEstimate:
        return self._modeller.estimate

    @property
    def bandwidth(self) -> float:
        asked = self._planned.experiment.learning.bandwidth_hz
        usual = math.tau * asked if asked else self._law.bandwidth(self._modeller.nominal)
        return min(usual, self._caution.ceiling, self._scorer.fastest)

    def contraction(self) -> float | None:
        return contraction(self.estimate, self._law, self._caution.gain, self.bandwidth)

    def vet(self, table: Matrix, has_passed: bool = False) -> None:
        """Raises InputError unless `table` may run. A fit may clear a command, but never blocks one.

        One that `has_passed` the gate under these limits is not rehearsed again: the gate had a trial to go by.
        """
        try:
            vet_command(self.estimate, table, has_passed)
        except InputError:
            vet_command(self._modeller.nominal, table, has_passed)

    def expect(self, command: int, declined: bool) -> None:
        self._memory.expected = command
        self._aimer.follow(command)
        if declined:
            self._memory.predicted = None
            self._progress.count_update(-1)

    def back_off(self, faulty: Matrix, sound: Matrix) -> None:
        """The step from `sound` ended in a fault, so it must not be proposed again."""
        self._caution = self._caution.after_fault(
            float((np.abs(faulty - sound) / self._planned.trust_region.max_step).max())
        )

    def require_fitting(self, outcome: Sequence[float] | None) -> None:
        self._aimer.require_fitting(outcome)

    def learn(
        self, trial: int, command: int, tables: Tables, seen: Observation, outcome: Sequence[float] | None = None
    ) -> Update:
        self.require_fitting(outcome)
        memory, tables = self._memory, functools.cache(tables)
        if memory.expected not in (None, command):
            self._follow_operator(command)
        if seen.trust.mean() < MIN_TRUST:
            return Update("kept", (f"only {seen.trust.mean():.0%} of the trial is free of gaps",))
        seen, miss = self._without_upset(seen), self._aimer.miss(outcome)
        figures: dict[str, Any] = {"achieved_error": self._scorer.size(self._scorer.errors(seen)).judged}
        figures |= {"was_predicted": memory.predicted} | ({"outcome_error": math.hypot(*miss)} if len(miss) else {})
        memory.predicted, reasons = None, []
        finding = self._judge(command, tables, seen, miss)
        if finding == Finding.RIG_CHANGED:
            self._caution, memory.earlier_best = Caution(), (math.inf, None)  # so learning was not to blame
            self._law.state, memory.restored, memory.refusal = {}, None, None
            reasons.append("the best command has got worse, so the rig has changed and learning starts again")
        is_early = self._progress.trials <= REFITS and finding not in (Finding.SURPRISE, Finding.HARM)
        fit = self._modeller.refit(trial, command, tables(command), seen) if self._law.adapts and is_early else None
        reasons += [f"the model is refitted; {fit['summary']['text']}"] if fit else []
        update = self._decide(finding, tables, seen)
        figures |= self._standing(finding, tables(command)) | update.figures
        return replace(update, reasons=(*reasons, *update.reasons), model=fit, figures=figures)

    def _follow_operator(self, command: int) -> None:
        """The operator chose this command, perhaps to be rid of bad trials. So nothing is kept of those since."""
        if self._progress.best_error < self._memory.earlier_best[0]:
            self._memory.earlier_best = self._progress.best_error, self._progress.best_command
        self._progress, self._repeats, self._suspect, self._law.state = Progress(), Repeats(), Repeats(), {}
        self._memory.restored = self._memory.refusal = None
        self._caution = Caution(reach=self._caution.reach)
        self._modeller.forget_since(command)
        self._aimer.follow(command)

    def _without_upset(self, seen: Observation) -> Observation:
        """An error outside the motion that has leapt, as after a push on the way back, counts only if it repeats."""
        errors, within = self._scorer.smooth(self._scorer.errors(seen)), np.zeros(len(seen.trust), bool)
        within[self._planned.cycle.in_motion] = True
        before, self._memory.last_aside = self._memory.last_aside, float(np.linalg.norm(errors[~within]))
        has_leapt = self._memory.last_aside > UPSET * max(before, float(np.linalg.norm(errors[within])))
        return seen._replace(trust=seen.trust * within) if has_leapt else seen

    def _judge(self, command: int, tables: Tables, seen: Observation, miss: Vector) -> Finding:
        """A trial whose error has leapt is set aside. It counts only if the next one has much the same error."""
        share = math.sqrt(max(seen.trust[self._planned.cycle.in_motion].mean(), MIN_TRUST))  # a gap is no gain
        size = self._scorer.size(self._scorer.errors(seen) / share, miss)
        suspect, self._suspect = self._suspect, Repeats()
        usual = max(size.judged, self._progress.floor.judged if self._progress.floor else 0.0)
        apart = self._scorer.size(*suspect.deviation(seen, miss)) if suspect.command == command else None
        if self._progress.has_leapt(size):
            if apart is None or ALIKE * apart.judged > size.judged:
                self._progress.note_scatter(apart)
                self._suspect.add(command, seen, miss)
                return Finding.SURPRISE
            if self._repeats.command != command:
                self._compare(command, tables, suspect.mean(seen.commands), suspect.miss)
            self._repeats = suspect
        elif apart is not None and apart.judged < MISHAP * self._progress.best_error:
            self._progress.note_scatter(apart)  # or the floor would know only the quiet trials
        elif command == self._repeats.command and self._mean_size(self._repeats, seen) > MISHAP * usual:
            self._repeats, self._progress.recent = Repeats(), []  # it was the earlier trial that had leapt
        deviation = self._compare(command, tables, seen, miss)
        self._repeats.add(command, seen, miss)
        mean = self._mean_size(self._repeats, seen)
        return self._progress.judge(Score(command, size, mean, self._repeats.count, deviation))

    def _mean_size(self, repeats: Repeats, latest: Observation) -> float:
        return self._scorer.size(self._scorer.errors(repeats.mean(latest.commands)), repeats.miss).judged

    def _compare(self, command: int, tables: Tables, seen: Observation, miss: Vector) -> Size | None:
        """Show the law how this trial differs from those before it. Of a repeat, that is noise, and is returned."""
        repeats, table = self._repeats, tables(command)
        if command == repeats.command:
            moved, missed = repeats.deviation(seen, miss)
            moved = self._scorer.once_started(moved) if repeats.count == 1 else moved
            self._law.observe(Change(self.estimate, self.bandwidth, table, table, moved, seen.trust))
            return self._scorer.size(moved, missed)
        if repeats.command is not None:
            self._law.observe(self._change(tables(repeats.command), repeats.mean(seen.commands), table, seen))
        return None

    def _change(self, before: Matrix, earlier: Observation, after: Matrix, later: Observation) -> Change:
        estimate, trust = self.estimate, np.minimum(earlier.trust, later.trust)
        moved = (
            earlier.errors
            + estimate.circumstances(before, earlier)
            - later.errors
            - estimate.circumstances(after, later)
        )
        return Change(estimate, self.bandwidth, before, after, moved * trust[:, None], trust)

    def _decide(self, finding: Finding, tables: Tables, seen: Observation) -> Update:
        progress = self._progress
        match finding:
            case Finding.SURPRISE:
                return Update("kept", ("the error has leapt, so the command runs again to see whether that repeats",))
            case Finding.FLOOR_UNKNOWN:
                return Update("kept", ("the command runs again, to measure how much of the error repeats",))
            case Finding.AT_FLOOR | Finding.EXHAUSTED:
                return Update("kept")
            case Finding.HARM:
                return self._retreat(tables, seen, "the same large error came twice")
            case Finding.STALLED if progress.is_worse or progress.gain / 2 < LEAST_GAIN:
                return self._retreat(tables, seen, f"{progress.idle} updates have gained nothing")
            case Finding.STALLED:
                progress.halve_steps()
        return self._advance(tables, seen)

    def _retreat(self, tables: Tables, seen: Observation, reason: str) -> Update:
        """Go back to the best command, and take smaller steps from there."""
        reasons, best = [reason], self._progress.best_command or 0
        self._progress.halve_steps()
        if best == self._repeats.command:
            return Update("kept", (reason,))
        if not self._law.adapts:
            grown = median_frequency(self._scorer.errors(seen), self._planned.cycle.step)
            self._caution = self._caution.below(grown, self.bandwidth)
            reasons.append(f"learning now stops at {self.bandwidth / math.tau:.3g} Hz")
        if refusal := self._planned.gate.check_table(tables(best)):
            self._progress.start_again()
            return Update("kept", (*reasons, f"command {best} cannot be restored: {refusal}"))
        self._memory.restored = best
        return Update("rollback", tuple(reasons), rollback_to=best)

    def _advance(self, tables: Tables, latest: Observation) -> Update:
        memory, planned, scorer, repeats = self._memory, self._planned, self._scorer, self._repeats
        parent, seen = tables(repeats.command or 0), repeats.mean(latest.commands)
        reasons = list(filter(None, [self._modeller.review(parent, seen)]))
        figures = self._ensure_contraction(reasons) if self._progress.trials == 1 or memory.refusal else {}
        if figures.get("contraction", 0.0) > 1:
            update = Update(
                "kept", (f"this law would not shrink the error: its margin is {figures['contraction']:.2f}",)
            )
        else:
            self._aimer.move(repeats.miss, scorer.errors(seen), scorer.band)
            step = Step(
                self.estimate,
                scorer.weights,
                parent,
                seen,
                scorer.errors(seen),
                next_start(planned, latest, parent),
                step_bounds(planned, parent, seen, self._caution.reach),
                self.bandwidth,
                self._caution.gain * self._progress.gain,
                repeats.count,
                None if memory.restored is None else tables(memory.restored),
            )
            update = gated_update(self._law, step, planned.gate.reference + self._aimer.offset(), scorer.band)
        self._progress.count_update()
        self._caution, memory.predicted = self._caution.after_update(), update.figures.get("predicted_error")
        memory.refusal = update.reasons[-1] if update.table is None else None
        return replace(update, reasons=(*reasons, *update.reasons), figures=figures | update.figures)

    def _ensure_contraction(self, reasons: list[str]) -> dict[str, float]:
        """Makes the steps smaller, if need be, until they shrink errors on every model of the set."""
        margin = functools.cache(functools.partial(contraction, self.estimate, self._law))
        if (first := margin(self._caution.gain, self.bandwidth)) is None:
            return {}
        if first > 1 and (caution := self._caution.contracting(self.bandwidth, lambda *pair: margin(*pair) or 0.0)):
            self._caution = caution
            steps = f"steps take {caution.gain:.0%} of the law's, up to {self.bandwidth / math.tau:.3g} Hz"
            reasons.append(f"the contraction margin was {first:.2f}, so {steps}")
        return {"contraction": margin(self._caution.gain, self.bandwidth) or 0.0}

    def _standing(self, finding: Finding, table: Matrix) -> dict[str, Any]:
        progress, (earlier_error, earlier) = self._progress, self._memory.earlier_best
        hindrance = self._memory.refusal or self._aimer.hindrance
        state, reason = standing(self._planned, finding, progress, table, hindrance, self._scorer.band)
        return {
            "learning": state.value,
            "learning_reason": reason,
            "best_command": earlier if earlier_error < progress.best_error else progress.best_command,
            "noise_floor": floor.measured if (floor := progress.own_floor or progress.floor) else None,
            "gain": self._caution.gain * progress.gain,
            "bandwidth_hz": self.bandwidth / math.tau,
        }
