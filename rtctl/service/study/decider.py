"""What follows a trial: the learner proposes, safety judges, and this commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rtctl.learn.learner import Learner
from rtctl.learn.modeller import Stored
from rtctl.learn.observation import observe_ticks
from rtctl.learn.update import Update
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl.logbook.imported import is_imported
from rtctl.logbook.segment import read_segment
from rtctl.planning.model.parameters import from_parameters, to_mjcf
from rtctl.planning.plan.planner import Planned
from rtctl.service.recording.assess import SATURATED
from rtctl.service.study.imported import observe_imported
from rtctl_safety.errors import RunError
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


@dataclass(frozen=True)
class Decider:
    """A run gives it the logbook. Replay gives it one that stands as it did before each decision."""

    book: Logbook
    planned: Planned
    learner: Learner

    def learn_from(self, trial: Trial, outcome: Sequence[float] | None, approve: Approval | None) -> Decision:
        """The command, the decision and the learner's state are written together or not at all."""
        book = self.book
        if is_imported(trial.file):
            seen = observe_imported(self.planned, book, trial)
        elif segment := read_segment(book.folder, book.file(trial.file)):
            seen = observe_ticks(self.planned, segment.ticks)
        else:
            raise RunError(f"trial {trial.index} has no ticks to learn from")
        update = self.learner.learn(trial.index, trial.command, book.command, seen, outcome)
        kind, active = update.kind, trial.command if update.rollback_to is None else update.rollback_to
        declined = update.table is not None and approve is not None and not approve(update)
        with book.transaction():
            if declined:
                kind = "declined"
            elif update.table is not None:
                active = book.add_command(update.table, trial.command, f"learned from trial {trial.index}")
            self.store_model(update.model, trial.index)
            figures = update.figures | ({} if outcome is None else {"outcome": [float(part) for part in outcome]})
            decision = Decision(kind, trial.index, active, book.latest().baseline, update.reasons, figures)
            book.add_decision(decision)
            self.learner.expect(active, declined)
            book.facts.learner = self.learner.state()
        return decision

    def retreat_if_to_blame(self, trial: Trial) -> Decision | None:
        """A new command whose first trial broke a limit of motion gives way to the last one that ran well."""
        book = self.book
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

    def store_model(self, fit: Stored | None, trial: int | None) -> None:
        if fit is not None:
            self.book.add_model(fit["name"], trial, to_mjcf(from_parameters(fit, self.planned.model)), fit)


def broke_a_motion_limit(book: Logbook, trial: Trial) -> bool:
    """Lasting saturation and shaking count as that. A broken sensor or link says nothing about the command."""
    if (trial.reason or "").startswith(SATURATED):
        return True
    if is_imported(trial.file):
        return Fault[trial.metrics.get("fault", "none").upper()] in MOTION_FAULTS
    segment = read_segment(book.folder, book.file(trial.file))
    return segment is not None and segment.ticks[-1]["command"]["head"]["fault"]["code"] in MOTION_FAULTS
