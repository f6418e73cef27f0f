"""A logbook as it stood before one of its decisions. What is written to it is only noted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.compiled import Matrix


@dataclass
class Redone:
    """A recorded decision, and what comes of the same evidence now."""

    recorded: Decision
    before: int  # the command that was active
    decision: Decision | None = None
    table: Matrix | None = None  # of a new command


class Shadow(Logbook):
    """Commands come from the record, so that one difference does not spread into the decisions after it."""

    def __init__(self, book: Logbook) -> None:
        super().__init__(book.folder, layout.open_database(book.folder))
        self._ask("PRAGMA query_only = ON")
        self._facts: dict[str, bytes] = {}
        resets = [number for number, rebuilt in self.rebuilds().items() if rebuilt.figures["learner_reset"]]
        self.first = max(resets, default=1)  # what came before a loss of the learner's past cannot be done again
        self._latest = self.decision(self.first)

    def walk(self, last: int) -> Iterator[Redone]:
        """Each decision after the first, up to the `last`th, one in memory at a time."""
        for number in range(self.first + 1, last + 1):
            self.now = Redone(self.decision(number), self._latest.active)
            yield self.now
            self._latest = self.now.recorded

    def count_decisions(self) -> int:
        return self._next("decisions") - 1

    @contextmanager
    def transaction(self) -> Iterator[None]:
        yield

    def fact(self, name: str) -> Any:
        return unpack(self._facts[name]) if name in self._facts else super().fact(name)

    def set_facts(self, **facts: Any) -> None:
        self._facts |= {name: pack(value) for name, value in facts.items()}

    def latest(self) -> Decision:
        return self._latest

    def trials(self, first: int = 0, last: int | None = None) -> list[Trial]:
        return super().trials(first, self.now.recorded.trial if last is None else last)

    def trial(self, index: int) -> Trial:
        return self.trials(index, index)[0]

    def next_trial(self) -> int:
        return self.now.recorded.trial or 0

    def undecided_trial(self) -> Trial | None:
        return None if self.now.recorded.trial is None else self.trial(self.now.recorded.trial)

    def add_command(self, table: Matrix, parent: int | None, origin: str) -> int:
        self.now.table = table
        return self.now.recorded.active

    def add_decision(self, decision: Decision) -> None:
        self.now.decision = decision

    def add_trial(self, trial: Trial) -> None:
        """It is on record already."""

    def add_model(self, name: str, trial: int | None, mjcf: str, parameters: dict[str, Any]) -> None:
        """A fit shows in the command that follows from it."""
