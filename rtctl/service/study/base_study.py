"""An experiment with its logbook and its participant, whatever the task."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from rtctl.config.people import Participant, Protocol
from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.people import Visit, require_owner
from rtctl.service.recording.filing import file_away, unfiled
from rtctl.service.study.binding import Binding


class BaseStudy(ABC):
    """Nothing is written until `open_for_writing`, so every refusal before it leaves no trace."""

    planned: Any  # it has `path`, `experiment`, `limits` and `setup`

    def __init__(self, folder: Path) -> None:
        self._folder, self._resources = folder, ExitStack()
        self._tightenings: list[str] = []
        self.book: Logbook | None = None
        self.visit: Visit | None = None
        if layout.exists(folder):
            self.book = self._resources.enter_context(Logbook.open(folder, write=True))
        else:
            layout.require_room_for_new(folder)
        self._resources.enter_context(threadpool_limits(1))  # idle BLAS threads spin, on the loop's core too

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @abstractmethod
    def plan(self, warm_start: Path | None = None) -> object:
        """Sets `planned`. Raises InputError unless the logbook may go on with it."""

    def open_for_writing(self) -> Logbook:
        """Make the logbook, or recover what the last run left in it."""
        if self.visit:
            self.visit.claim()  # first, or a failure here would leave a logbook that no participant owns
        self.book = self.book or self._create()
        if self._tightenings:
            self._binding().amend(self.book, self._tightenings)
        self._recover(self.book, file_away(self.book, unfiled(self.book)))
        return self.book

    def _enrol(self, person: Participant | None, protocol: Protocol | None, continuous: bool = False) -> None:
        require_owner(self._folder, person)
        if person and not self.visit:
            self.visit = self._resources.enter_context(Visit(person, protocol, self._folder, continuous=continuous))

    def _create(self) -> Logbook:
        return self._resources.enter_context(self._binding().create(self._folder))

    @abstractmethod
    def _binding(self) -> Binding: ...

    @abstractmethod
    def _recover(self, book: Logbook, found: list[Trial]) -> None:
        """`found` are the trials whose files the last run did not live to enter."""
