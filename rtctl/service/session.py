"""One run on a rig, from the handshake to the last stop."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from rtctl.learn.lesson import Lesson
from rtctl.logbook.entries import Decision, Trial
from rtctl.plan.homing import can_run_slowed
from rtctl.service.arming import refuse_injection_on_hardware, require_fit_to_arm
from rtctl.service.companions import OnStop
from rtctl.service.connection import REST_POLL_S, Admit, Connection
from rtctl.service.events import Listener
from rtctl.service.excitation import Excitation, note_excitation, require_safe
from rtctl.service.interrupts import uninterrupted
from rtctl.service.live import Live, Stopped
from rtctl.service.participation import booked_s, counted, lasted_s
from rtctl.service.pilot import Pilot, first_move
from rtctl.service.processes import ProcessRig
from rtctl.service.receipt import record_receipt
from rtctl.service.rig import InProcessRig, Rig
from rtctl.service.rollback import promote, restore
from rtctl.service.study import Study
from rtctl_safety.errors import RunError, about
from rtctl_safety.modes import Event, Mode

PARK_AT_HEAT = 0.75  # of the budget: the loop trips later, but only now is there enough left to park with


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
        lockstep |= in_process
        self._closed = False
        with ExitStack() as stack:
            self._study = study = stack.enter_context(Study(Path(experiment), Path(logbook)))
            self._rig: Rig = InProcessRig() if in_process else ProcessRig(lockstep)
            self.connection = Connection(stack, self._rig, Path(logbook), lockstep, seed)
            self.planned = study.plan(None if warm_start is None else Path(warm_start))
            self.visit = study.visit
            if self.visit:
                self.visit.require_allowance(booked_s(self.planned, slowed_first=False))
            with about(self.planned.path):
                refuse_injection_on_hardware(self.planned)
                self.device = self.connection.start(self.planned, study.book, require_fit_to_arm, admit)
                first_move(self.planned, self.connection.first_ticks[-1], study.active_table())
            self.book = study.open_for_writing()
            record_receipt(self.book, self.planned)
            self._live = live = self.connection.go_live(self.book, listener, on_stop)
            self._pilot, self._log, self._recorder = Pilot(self.planned, live), live.log, live.recorder
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    @property
    def live(self) -> Live:
        return self._live

    @property
    def mode(self) -> Mode:
        return self._live.mode

    def arm(self) -> None:
        """Power the rig and move it to the start. Nothing else arms it."""
        self._live.pass_on_reset()
        self.connection.require_not_stopped()
        if self.mode == Mode.FAULTED:
            self._live.require_mode(Mode.HOLDING)
        if self.mode == Mode.DISABLED:
            self._prepare_to_arm()
            self._pilot.arm(self._study.active_table())

    def commission(self) -> dict[str, Any]:
        """Power the disabled rig where it stands, check signs, gravity and delay, and stop it again."""
        self._live.pass_on_reset()
        self.connection.require_not_stopped()
        if self.mode != Mode.DISABLED:
            raise RunError(f"fault: {self._live.fault}" if self._live.fault else "the rig is already armed")
        self._prepare_to_arm()
        return self._pilot.commission(self._study.active_table())

    def _prepare_to_arm(self) -> None:
        if self.visit:
            self.visit.require_allowance(booked_s(self.planned, self._must_run_slowed))
            self.visit.require_rested()
        self._live.prepare_to_arm()

    def wait_for_rest(self) -> None:
        """Return when the participant has rested. A cap, a fault or a stop raises RunError without waiting."""
        if self.visit is None:
            return
        self.visit.require_allowance(booked_s(self.planned, self._must_run_slowed))
        armed = self.mode != Mode.DISABLED
        if left := self.visit.rest_left():
            self._live.await_stop_test(self._recorder.stops)  # first, so that a press during the rest means stop
            self._log.info("rest", seconds=left)
        while left := self.visit.rest_left():
            self.connection.require_not_stopped()
            if armed:
                self._live.require_mode(Mode.HOLDING)
            time.sleep(min(left, REST_POLL_S))

    def run_trial(self, excitation: Excitation | None = None) -> Trial:
        """Run the active command once. After a fault or a stop the trial is kept, and RunError is raised.

        An `excitation` runs in its place, and is neither learned from nor made active.
        """
        self.connection.require_not_stopped()
        if self.mode == Mode.DISABLED:
            raise Stopped("the rig is not armed")
        self._live.require_mode(Mode.HOLDING)
        self._require_room()
        latest, index = self.book.latest(), self.book.next_trial()
        if excitation:
            require_safe(excitation, self._study.learner.belief, self.book, self.visit)
        with counted(self.visit, self.book, booked_s(self.planned, self._must_run_slowed)) as attempt:
            command = latest.baseline if attempt.uses_baseline else latest.active
            command = note_excitation(self.book, excitation) or command
            table = self.book.command(command)
            self._pilot.go_to_start()
            if slowed := self._must_run_slowed:
                self._log.info("slowed run")
                self._pilot.run_slowed()
                with self.book.transaction():
                    self.book.set_facts(has_run_slowed=True)
            self._log.info("trial started", index=index, command=command)
            attempt.exposure_s = lasted_s(self.planned, slowed, self._pilot.run_trial(index, command, table))
            (trial,) = self._live.file(self._recorder.take_finished())
            attempt.valid = trial.valid
        if decision := self._study.retreat_if_to_blame(trial):
            self._log.info("decision", **vars(decision))
        self._live.require_mode(Mode.HOLDING)
        return trial

    def learn(
        self, outcome: Sequence[float] | None = None, approve: Callable[[Lesson], bool] | None = None
    ) -> Decision | None:
        """Learn from the last trial, if it is valid and has not been learned from. The rig holds meanwhile."""
        trial = self.book.undecided_trial()
        if trial is None:
            return None
        decision = self._study.learn_from(trial, outcome, approve)
        self._log.info("decision", **vars(decision))
        return decision

    def rollback(self, to: int | None = None) -> Decision:
        return restore(self.book, to)

    def promote(self, command: int | None = None) -> Decision:
        """Make that command, or the active one, the baseline and the next to run."""
        decision = promote(self.book, command)
        self.planned = self._study.follow_baseline()
        return decision

    def stop(self) -> None:
        """Begin the configured stop at once. Any thread may call this."""
        self._rig.order(Event.STOP)

    def reset(self) -> None:
        """Clear a fault. The rig stays disabled until it is armed again."""
        self._live.reset()

    def close(self, error: BaseException | None = None) -> None:
        """Park if all is well, stop, and keep every tick."""
        if self._closed:
            return
        self._closed = True
        try:
            if not (self._recorder.failure or self._recorder.is_busy):
                self._pilot.park()
        finally:
            with uninterrupted(), self._resources:
                self._live.end(error)

    @property
    def _must_run_slowed(self) -> bool:
        return not (self.device.simulated or self.book.fact("has_run_slowed")) and can_run_slowed(self.planned)

    def _require_room(self) -> None:
        if self._pilot.heat > PARK_AT_HEAT:
            raise RunError(f"a motor has spent {self._pilot.heat:.0%} of its heat budget; let the rig cool")
        self._live.require_disk_space()
