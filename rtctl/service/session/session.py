"""One run on a rig, from the handshake to the last stop."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from rtctl.logbook.entries import Decision, Trial
from rtctl.service.recording.events import Listener
from rtctl.service.rig.interrupts import uninterrupted
from rtctl.service.rig.live import Stopped
from rtctl.service.rig.processes import ProcessRig
from rtctl.service.rig.rig import InProcessRig, Rig
from rtctl.service.session.companions import OnStop
from rtctl.service.session.connection import Admit, Connection
from rtctl.service.session.operator import Operator
from rtctl.service.session.receipt import record_receipt
from rtctl.service.study.decider import Approval
from rtctl.service.study.excitation import Excitation
from rtctl.service.study.rollback import promote, restore
from rtctl.service.tasks.kinds import task_kind
from rtctl_safety.errors import RunError, about
from rtctl_safety.modes import Mode

REST_POLL_S = 0.05


class Session:
    """Opening one checks everything and powers nothing. Leaving it, in any way, stops the rig.

    with Session("swing.toml", "logbooks/swing") as session:
        session.arm()
        trial = session.run_trial()
        decision = session.learn()
    """

    def __init__(
        self,
        experiment: str | Path,
        logbook: str | Path,
        *,
        lockstep: bool = False,
        in_process: bool = False,
        seed: int = 0,
        warm_start: str | Path | None = None,
        listener: Listener | None = None,
        admit: Admit | None = None,
        on_stop: OnStop = "end",
    ) -> None:
        """`in_process` gives the trials of `lockstep` without starting processes.

        `admit` sees the device after the handshake, and may refuse it while nothing has been written.
        After `rtctl stop` the session arms no more. With `on_stop="interrupt"` the program also gets a Ctrl-C.
        """
        path, folder, lockstep = Path(experiment), Path(logbook), lockstep or in_process
        self._closed = self.ask_first = False  # the console's Ask first
        with ExitStack() as stack:
            self.task = task = task_kind(path)(path, folder)
            study = stack.enter_context(task.study)
            self._rig: Rig = InProcessRig() if in_process else ProcessRig(lockstep)
            self.connection = Connection(stack, self._rig, folder, lockstep, seed)
            task.plan(None if warm_start is None else Path(warm_start))
            self.visit = study.visit
            self._require_allowance()
            with about(path):
                self.device = self.connection.start(study.planned, study.book, task.require_fit, admit)
                task.require_armable(self.connection.first_ticks[-1])
            self.book = study.open_for_writing()
            record_receipt(self.book, task)
            self.live = self.connection.go_live(self.book, listener, on_stop)
            task.attach(self.live)
            self.must_ask = not self.device.simulated and self.planned.experiment.learning.ask_before_update
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    @property
    def planned(self) -> Any:
        return self.task.study.planned

    @property
    def mode(self) -> Mode:
        return self.live.mode

    def run(
        self,
        trials: int,
        operator: Operator | None = None,
        *,
        arm: bool = True,
        learn: bool = True,
        excitation: Excitation | None = None,
    ) -> list[Trial]:
        """Run until so many trials are valid, the protocol is finished or the operator pauses. Returns them all."""
        operator, task, done, valid = operator or Operator(), self.task, list[Trial](), 0
        self.live.stopping.clear()
        if learn:
            self._learn_with(operator)  # an earlier run may have ended between a trial and its update
        while valid < trials and not (done and self.visit and self.visit.upcoming() is None):
            if not self._await_turn(operator, resumes=bool(done) and not task.holds_between_trials):
                break
            if not task.holds_between_trials or (arm and not done):
                self._arm()
            done += (latest := self._advance(trials - valid, operator.paused, excitation))
            valid += sum(trial.valid for trial in latest)
            if (most := task.most_invalid_in_a_row) and sum(not trial.valid for trial in done[-most:]) == most:
                raise RunError(f"{most} trials in a row were invalid; the last because {done[-1].reason}")
            if learn:
                self._learn_with(operator)
        return done

    def walk(self, cycles: int, may_resume: Callable[[], bool] | None = None) -> list[Trial]:
        """`run`, for a wearable. After a rest, `may_resume` says whether to arm again. Real hardware needs it."""
        return self.run(cycles, Operator(lambda _: may_resume(), asked_in_simulation=True) if may_resume else None)

    def arm(self) -> None:
        """Power the rig and move it to the start."""
        self.live.stopping.clear()
        self._arm()

    def commission(self) -> dict[str, Any]:
        """Power the disabled rig where it stands, check signs, gravity and delay, and stop it again."""
        self.live.stopping.clear()
        if not self._prepare_to_arm():
            raise RunError("the rig is already armed")
        return self.task.commission()

    def wait_for_rest(self) -> None:
        """Return when the participant has rested. A cap, a fault or a stop raises RunError without waiting."""
        self.live.stopping.clear()
        self._rest(threading.Event())

    def run_trial(self, excitation: Excitation | None = None) -> Trial:
        """Run the active command once. After a fault or a stop the trial is kept, and RunError is raised.

        An `excitation` runs in its place, and is neither learned from nor made active.
        """
        return self._advance(1, threading.Event(), excitation)[-1]

    def learn(self, outcome: Sequence[float] | None = None, approve: Approval | None = None) -> Decision | None:
        """Learn from the last trial, if it is valid and has not been learned from. The rig holds meanwhile.

        An update that has to be asked about, as on real hardware, is declined if there is no `approve`.
        """
        if (trial := self.book.undecided_trial()) is None:
            return None
        self._note_question(trial.index)
        return self.task.learn_from(trial, outcome, approve or (lambda _: not self._asks_about(trial)))

    def is_owed_an_answer(self, trial: Trial | None) -> bool:
        """Whether that trial ran under `ask_first`, in this session or an earlier one."""
        return trial is not None and self.book.facts.trial_to_approve == trial.index

    def rollback(self, to: int | None = None) -> Decision:
        self.task.follow(decision := restore(self.book, to))
        return decision

    def promote(self, command: int | None = None) -> Decision:
        """Make that command, or the active one, the baseline and the next to run."""
        self.task.follow(decision := promote(self.book, command))
        return decision

    def stop(self) -> None:
        """Begin the configured stop at once. Any thread may call this."""
        self.live.stop()

    def reset(self) -> None:
        """Clear a fault. The rig stays disabled until it is armed again."""
        self.live.reset()

    def close(self, error: BaseException | None = None) -> None:
        """Stop, and keep every tick. Only a run that has ended well parks first: any other ending starts no move."""
        if self._closed:
            return
        self._closed = True
        try:
            if error is None and self.live.is_undisturbed:
                self.task.park()
        except BaseException as parking_error:
            error = parking_error
            raise
        finally:
            with uninterrupted(), self._resources:
                self.live.end(error)
                if self.live.failure:
                    with suppress(RunError):  # the next run tries again
                        self.task.recover()

    def _await_turn(self, operator: Operator, resumes: bool) -> bool:
        """Returns whether the next trial may start. It `resumes` if the rig has to be armed again for it."""
        if operator.paused.is_set():
            return False
        self._require_allowance()
        asks = resumes and (operator.asked_in_simulation or not self.device.simulated)
        if asks and operator.ask is None:
            raise RunError("the participant rests, and only an operator arms the device again; start another run then")
        operator.activity = "resting"
        self._rest(operator.paused)
        operator.activity = "running"
        if asks and not operator.agrees("The rest is over. Arm again?"):
            raise Stopped("the operator did not arm the device again")
        return not operator.paused.is_set()

    def _rest(self, paused: threading.Event) -> None:
        self._require_allowance()
        if not (self.visit and (left := self.visit.rest_left())):
            return
        live, was_armed = self.live, self.mode != Mode.DISABLED
        live.await_stop_test()  # first, so that a press during the rest means stop
        live.log.info("rest", seconds=left)
        live.is_stop_test_due |= not self.task.holds_between_trials
        while (left := self.visit.rest_left()) and not paused.wait(min(left, REST_POLL_S)):
            self.connection.require_not_stopped()
            live.require_no_stop()
            if was_armed:
                live.require_mode(Mode.HOLDING)

    def _arm(self) -> None:
        if self._prepare_to_arm():
            self.task.arm()

    def _prepare_to_arm(self) -> bool:
        """Returns False if the rig is armed already."""
        live = self.live
        live.pass_on_reset()
        self.connection.require_not_stopped()
        if self.mode == Mode.FAULTED:
            live.require_mode(Mode.HOLDING)
        if self.mode != Mode.DISABLED:
            return False
        self._require_allowance()
        if self.visit:
            self.visit.require_rested()
        live.prepare_to_arm()
        live.is_stop_test_due = not self.task.holds_between_trials
        return True

    def _advance(self, wanted: int, paused: threading.Event, excitation: Excitation | None) -> list[Trial]:
        self.connection.require_not_stopped()
        if self.mode == Mode.DISABLED:
            raise Stopped("the rig is not armed")
        self.live.require_mode(Mode.HOLDING)
        self._note_question(self.book.next_trial())
        return self.task.advance(wanted, paused, excitation)

    def _require_allowance(self) -> None:
        if self.visit:
            self.visit.require_allowance(self.task.booked_s())

    def _learn_with(self, operator: Operator) -> None:
        if trial := self.book.undecided_trial():
            operator.activity = "learning"
            self._note_question(trial.index)
            outcome = operator.outcome(trial, self.task.outcome_size)
            self.learn(outcome, lambda update: not self._asks_about(trial) or operator.approves(trial, update))

    def _asks_about(self, trial: Trial) -> bool:
        return self.must_ask or self.ask_first or self.is_owed_an_answer(trial)

    def _note_question(self, trial: int) -> None:
        """On disk before the update exists, so that a restart cannot apply it unasked."""
        if self.ask_first and self.book.facts.trial_to_approve != trial:
            with self.book.transaction():
                self.book.facts.trial_to_approve = trial


WearableSession = Session
