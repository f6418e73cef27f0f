"""An experiment with its logbook and learner. The learner proposes, safety judges, and this commits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rtctl.config.experiment import load_experiment
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.learner import Learner
from rtctl.learn.modeller import Stored
from rtctl.learn.observation import Observation, observe_ticks
from rtctl.learn.update import Update
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl.logbook.imported import is_imported
from rtctl.logbook.segment import read_segment
from rtctl.planning.model.parameters import from_parameters, to_mjcf
from rtctl.planning.plan.planner import Planned
from rtctl.service.recording.assess import SATURATED
from rtctl.service.study import identity
from rtctl.service.study.base_study import BaseStudy
from rtctl.service.study.binding import Binding
from rtctl.service.study.imported import observe_imported
from rtctl.service.study.participation import plan_for_participant
from rtctl.service.study.warm_start import borrow_model
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError, RunError, about
from rtctl_safety.faults import Fault

Approval = Callable[[Update], bool]
MOTION_FAULTS = (
    Fault.HEAT,
    Fault.TRACKING,
    Fault.VELOCITY,
    Fault.WORKSPACE,
    Fault.POSITION,
    Fault.SINKING,
    Fault.OSCILLATION,
)


class Study(BaseStudy):
    planned: Planned

    def __init__(self, experiment: Path, folder: Path) -> None:
        self._path, self._settings = experiment, load_experiment(experiment)
        super().__init__(folder)

    def plan(self, warm_start: Path | None = None) -> Planned:
        """Also rehearses the command that would run next."""
        protocol = self._settings.protocol
        self._enrol(self._settings.participant, protocol)
        planned, book = plan_for_participant(self._path, identity.as_begun(self.book, self._settings)), self.book
        fit = None
        if book is not None:
            if warm_start is not None and not book.facts.warm_start:
                raise InputError(f"{self._folder}: it has begun already, and a warm start is for a new logbook")
            planned, self._tightenings = identity.resume(book, planned)
        elif warm_start is not None:
            fit = borrow_model(warm_start, planned)
            planned = replace(
                planned, baseline=ModelEstimate(planned, from_parameters(fit, planned.model)).first_command()
            )
        self.planned, self._borrowed = planned, fit
        with about(self._path):
            self.learner = Learner(planned, book.facts.learner if book else None, fit)
            self.learner.vet(self.active_table(), has_passed=book is not None and not self._tightenings)
            if protocol and protocol.reference_every:
                self.learner.vet(planned.baseline)
        return planned

    def active_table(self) -> Matrix:
        return self.planned.baseline if self.book is None else self.book.command(self.book.latest().active)

    def learn_from(self, trial: Trial, outcome: Sequence[float] | None, approve: Approval | None) -> Decision:
        book = self._writable()
        if is_imported(trial.file):
            return self.commit(trial, observe_imported(self.planned, book, trial), outcome, approve)
        segment = read_segment(book.folder, book.file(trial.file))
        if segment is None:
            raise RunError(f"trial {trial.index} has no ticks to learn from")
        seen = observe_ticks(self.planned, segment.ticks)
        return self.commit(trial, seen, outcome, approve)

    def commit(
        self, trial: Trial, seen: Observation, outcome: Sequence[float] | None, approve: Approval | None
    ) -> Decision:
        """The command, the decision and the learner's state are written together or not at all."""
        book = self._writable()
        update = self.learner.learn(trial.index, trial.command, book.command, seen, outcome)
        kind, active = update.kind, trial.command if update.rollback_to is None else update.rollback_to
        declined = update.table is not None and approve is not None and not approve(update)
        with book.transaction():
            if declined:
                kind = "declined"
            elif update.table is not None:
                active = book.add_command(update.table, trial.command, f"learned from trial {trial.index}")
            self._store_model(book, update.model, trial.index)
            figures = update.figures | ({} if outcome is None else {"outcome": [float(part) for part in outcome]})
            decision = Decision(kind, trial.index, active, book.latest().baseline, update.reasons, figures)
            book.add_decision(decision)
            self.learner.expect(active, declined)
            book.facts.learner = self.learner.state()
        return decision

    def retreat_if_to_blame(self, trial: Trial) -> Decision | None:
        """A new command whose first trial broke a limit of motion gives way to the last one that ran well."""
        book = self._writable()
        latest = book.latest()
        if trial.valid or trial.command != latest.active or not broke_a_motion_limit(book, trial):
            return None
        learned = (earlier for earlier in book.trials() if earlier.valid and earlier.metrics.get("kind") != "reference")
        proven = [earlier.command for earlier in learned if not earlier.metrics.get("excited")] or [latest.baseline]
        sound = book.command(proven[-1])
        if trial.command in (*proven, latest.baseline) or self.planned.gate.check_table(sound):
            return None
        mishap = "saturated a drive" if (trial.reason or "").startswith(SATURATED) else "ended in a fault"
        reason = f"the first trial of command {trial.command} {mishap}, so the next step will be smaller"
        decision = Decision("rollback", trial.index, proven[-1], latest.baseline, (reason,))
        self.learner.back_off(book.command(trial.command), sound)
        self.learner.expect(decision.active, declined=True)
        with book.transaction():
            book.add_decision(decision)
            book.facts.learner = self.learner.state()
        return decision

    def follow_baseline(self) -> Planned:
        """After a promotion, go on exactly as a resumed run would."""
        book = self._writable()
        self.planned = replace(self.planned, baseline=book.command(book.latest().baseline))
        self.learner = Learner(self.planned, book.facts.learner)
        return self.planned

    def _binding(self) -> Binding:
        return identity.bind_trials(self.planned)

    def _create(self) -> Logbook:
        new = self._binding().create(self._folder, warm_start=self._borrowed is not None, learner=self.learner.state())
        book = self._resources.enter_context(new)
        with book.transaction():
            self._store_model(book, self._borrowed, None)
        return book

    def _recover(self, book: Logbook, found: list[Trial]) -> None:
        for trial in found:
            self.retreat_if_to_blame(trial)

    def _writable(self) -> Logbook:
        return self.book or self.open_for_writing()

    def _store_model(self, book: Logbook, fit: Stored | None, trial: int | None) -> None:
        if fit is not None:
            book.add_model(fit["name"], trial, to_mjcf(from_parameters(fit, self.planned.model)), fit)


def broke_a_motion_limit(book: Logbook, trial: Trial) -> bool:
    """Lasting saturation and shaking count as that. A broken sensor or link says nothing about the command."""
    if (trial.reason or "").startswith(SATURATED):
        return True
    if is_imported(trial.file):
        return Fault[trial.metrics.get("fault", "none").upper()] in MOTION_FAULTS
    segment = read_segment(book.folder, book.file(trial.file))
    return segment is not None and segment.ticks[-1]["command"]["head"]["fault"]["code"] in MOTION_FAULTS
