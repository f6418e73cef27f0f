"""An experiment of separate trials, with its logbook and its learner."""

from dataclasses import replace
from pathlib import Path

from rtctl.config.experiment import load_experiment
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.learner import Learner
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.planning.model.parameters import from_parameters
from rtctl.planning.plan.planner import Planned
from rtctl.service.study import identity
from rtctl.service.study.base_study import BaseStudy
from rtctl.service.study.binding import Binding
from rtctl.service.study.decider import Decider
from rtctl.service.study.participation import plan_for_participant
from rtctl.service.study.warm_start import borrow_model
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError, about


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

    @property
    def decider(self) -> Decider:
        return Decider(self._writable(), self.planned, self.learner)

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
            Decider(book, self.planned, self.learner).store_model(self._borrowed, None)
        return book

    def _recover(self, book: Logbook, found: list[Trial]) -> None:
        for trial in found:
            self.decider.retreat_if_to_blame(trial)

    def _writable(self) -> Logbook:
        return self.book or self.open_for_writing()
