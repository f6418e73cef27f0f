"""What an operator decides without the learner: which command runs next, which is the baseline, and a reset."""

from pathlib import Path

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision
from rtctl.service.recording.filing import file_away, unfiled
from rtctl_safety.errors import RunError
from rtctl_safety.gate import Gate

BY_THE_OPERATOR = "asked for by the operator"


def rollback(logbook: str | Path, to: int | None = None) -> Decision:
    """Make the baseline, or command `to`, the next one to run."""
    with Logbook.open(Path(logbook), write=True) as book:
        book.command(to or 0)  # refuse before anything is written
        file_away(book, unfiled(book))  # or the next run would recover a trial, learn from it, and undo this
        return restore(book, to)


def promote(book: Logbook, to: int | None) -> Decision:
    """Make a command, by default the active one, the baseline from which drift is measured.

    It also runs next, since another might lie beyond the new drift bound.
    """
    command = book.latest().active if to is None else to
    book.command(command)
    if not any(trial.valid and trial.command == command for trial in book.trials()):
        raise RunError(f"command {command} cannot be the baseline until it has run a valid trial")
    return restore(book, command, as_baseline=True)


def restore(book: Logbook, to: int | None, as_baseline: bool = False) -> Decision:
    """The trust region does not apply: the command is restored bit for bit, or refused by today's limits."""
    baseline = book.latest().baseline
    command = baseline if to is None else to
    table, facts = book.command(command), book.facts
    gate = Gate(*facts.bounds, book.command(baseline), facts.reference, facts.names, -facts.motion_start_s)
    if reason := gate.check_table(table):
        raise RunError(f"command {command} cannot be restored: {reason}")
    # Naming the last trial keeps a later run from learning from it, which would undo this.
    undecided = book.undecided_trial()
    kind, baseline = ("promoted", command) if as_baseline else ("rollback", baseline)
    decision = Decision(kind, undecided.index if undecided else None, command, baseline, (BY_THE_OPERATOR,))
    with book.transaction():
        book.add_decision(decision)
    return decision
