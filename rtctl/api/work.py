"""Does what the operator has asked for, one job at a time, on the thread that owns the session."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from rtctl.api.archive import change
from rtctl.api.heap import release_freed_memory
from rtctl.gateway.address import printable
from rtctl.learn.lesson import Lesson
from rtctl.logbook.entries import Trial
from rtctl.people import Visit
from rtctl.service.live import Stopped
from rtctl.service.runs import MAX_INVALID_IN_A_ROW
from rtctl.service.session import Session
from rtctl.service.wearable import WearableSession
from rtctl_safety.errors import InputError, RunError

POLL_S = 0.1


class Work:
    """Other threads call `begin`, `answer` and `halt`, and read the attributes. None of that waits."""

    def __init__(self, session: Session | WearableSession) -> None:
        self.session = session
        asks = isinstance(session, Session) and session.planned.experiment.learning.ask_before_update
        self.review = self.must_review = asks and not session.device.simulated
        self.activity: str | None = None
        self.message: str | None = None  # why the last job ended early
        self.question: dict[str, Any] | None = None
        self.proposal: dict[str, Any] | None = None
        self.wanted = self.done = 0
        self.paused, self.halted = threading.Event(), False
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

    @property
    def visit(self) -> Visit | None:
        return self.session.visit

    def begin(self, activity: str, job: Callable[[], object], trials: int = 0) -> None:
        self.activity, self.message, self.wanted, self.done = activity, None, trials, 0
        self.halted &= activity not in ("arming", "running")
        self.paused.clear()
        self._jobs.put(job)

    def answer(self, answer: Any) -> None:
        self.question = None
        self._answers.put(answer)

    def halt(self) -> None:
        self.halted = True
        self.paused.set()
        self.session.stop()

    def pause(self) -> None:
        """A trial is finished first. Walking has no gap to wait in, so the assistance fades."""
        self.paused.set()
        if isinstance(self.session, WearableSession) and self.activity == "running":
            self.halt()

    def notice(self, event: dict[str, Any]) -> None:
        self.done += event["event"] == "trial" and event["valid"]
        if event["event"] == "decision":
            release_freed_memory()

    def step(self) -> None:
        """Do the next job, if one comes soon."""
        try:
            job = self._jobs.get(timeout=POLL_S)
        except queue.Empty:
            return
        try:
            job()
        except Stopped:
            pass
        except (InputError, RunError) as error:
            fault = self.session.live.fault
            self.message = None if fault and fault in str(error) else printable(error)
        finally:
            self.activity, self.question, self.wanted = None, None, 0

    def arm(self) -> None:
        if isinstance(self.session, Session) and not self.halted:
            self.session.arm()

    def run(self) -> None:
        session = self.session
        if isinstance(session, WearableSession):
            if not self.paused.is_set():
                session.walk(self.wanted, lambda: session.device.simulated and not self.paused.is_set())
            return
        self._learn(session)  # an earlier run may have ended between a trial and its update
        invalid = 0
        while self.done < self.wanted and self._may_go_on() and self._rest():
            self.activity = "running"
            trial = session.run_trial()
            invalid = 0 if trial.valid else invalid + 1
            if invalid == MAX_INVALID_IN_A_ROW:
                raise RunError(f"{invalid} trials in a row were invalid; the last because {trial.reason}")
            self._learn(session)

    def _may_go_on(self) -> bool:
        return self.visit is None or self.visit.upcoming() is not None

    def _rest(self) -> bool:
        """Returns whether the next trial may start."""
        while self.visit and (left := self.visit.rest_left()) and not self.paused.is_set():
            self.activity = "resting"
            time.sleep(min(left, POLL_S))
        return not self.paused.is_set()

    def _learn(self, session: Session) -> None:
        if (trial := session.book.undecided_trial()) is None:
            return
        self.activity, aim = "learning", session.planned.experiment.learning.outcome
        outcome = self._ask({"kind": "outcome", "trial": trial.index, "count": len(aim.target)}) if aim else None
        session.learn(outcome, lambda lesson: self._approve(trial, lesson))

    def _approve(self, trial: Trial, lesson: Lesson) -> bool:
        if not self.review or lesson.table is None:
            return True
        self.proposal = change(self.session.book, lesson.table, trial.command)
        verdict = {"verdict": lesson.kind, "reasons": lesson.reasons, "figures": lesson.figures}
        return self._ask({"kind": "update", "trial": trial.index} | verdict)

    def _ask(self, question: dict[str, Any]) -> Any:
        self.question = question
        return self._answers.get()
