"""Does what the operator has asked for, one job at a time, on the thread that owns the session."""

import queue
from collections.abc import Callable, Sequence
from typing import Any

from rtctl.api.archive import change
from rtctl.api.heap import release_freed_memory
from rtctl.learn.update import Update
from rtctl.logbook.entries import Trial
from rtctl.realtime.gateway.address import printable
from rtctl.service.rig.live import Stopped
from rtctl.service.session.operator import Operator
from rtctl.service.session.session import Session
from rtctl_safety.errors import InputError, RunError
from rtctl_safety.modes import Mode

POLL_S = 0.1


class Work(Operator):
    """The console's operator. Other threads call `begin`, `answer` and `halt`, and read the attributes: none waits."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.visit = session, session.visit
        session.ask_first |= session.is_owed_an_answer(session.book.undecided_trial())
        self.message: str | None = None  # why the last job ended early
        self.question: dict[str, Any] | None = None
        self.proposal: dict[str, Any] | None = None
        self.wanted = self.done = 0
        self.halted = False
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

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
        """The trial or cycle under way is finished. A rig that is still waiting to be armed stays off."""
        self.paused.set()
        if self.session.mode == Mode.DISABLED:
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
        if not self.halted:
            self.session.arm()

    def run(self) -> None:
        self.session.run(self.wanted, self, arm=False)

    def outcome(self, trial: Trial, count: int) -> Sequence[float] | None:
        return self._ask({"kind": "outcome", "trial": trial.index, "count": count}) if count else None

    def approves(self, trial: Trial, update: Update) -> bool:
        if update.table is None:
            return True
        self.proposal = change(self.session.book, update.table, trial.command)
        verdict = {"verdict": update.kind, "reasons": update.reasons, "figures": update.figures}
        return self._ask({"kind": "update", "trial": trial.index} | verdict)

    def _ask(self, question: dict[str, Any]) -> Any:
        self.question = question
        return self._answers.get()
