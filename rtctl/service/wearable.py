"""One run of a continuous experiment, from the handshake to the last stop."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rtctl.config.continuous import load_continuous
from rtctl.continuous.planner import Gait, plan_gait
from rtctl.control.circular import LONGEST
from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl.people import Visit, require_owner, require_protections
from rtctl.service.arming import require_matching_device
from rtctl.service.companions import OnStop
from rtctl.service.connection import REST_POLL_S, Admit, Connection
from rtctl.service.events import Listener
from rtctl.service.filing import file_away, unfiled
from rtctl.service.interrupts import uninterrupted
from rtctl.service.live import Live, Stopped
from rtctl.service.processes import ProcessRig
from rtctl.service.receipt import record_receipt
from rtctl.service.rig import InProcessRig, Rig, commission
from rtctl.service.rollback import promote, restore
from rtctl.service.stride_book import StrideBook, create_stride_book, tightenings
from rtctl.service.walk import Walk
from rtctl_drivers.driver import Description
from rtctl_drivers.registry import find_driver
from rtctl_safety.errors import InputError, RunError, about
from rtctl_safety.modes import Event


def check_wearable(path: Path) -> dict[str, Any]:
    gait = plan_gait(path, load_continuous(path))
    with about(path):
        if device := find_driver(gait.experiment.driver["kind"]).preview(commission(gait, 0)):
            _require_fit_to_wear(gait, device, lockstep=False)
    commands = [leg.command for leg in gait.experiment.legs]
    return {
        "cycle_s": gait.length,
        "peak_torque": float(np.abs(gait.torque).max()),
        "peak_feedforward": dict(zip(commands, np.abs(gait.baseline).max(axis=0).tolist(), strict=True)),
    }


class WearableSession:
    """Opening one checks everything and powers nothing. Its options are those of `Session`."""

    def __init__(
        self,
        experiment: str | Path,
        logbook: str | Path,
        *,
        lockstep: bool = False,
        in_process: bool = False,
        seed: int = 0,
        listener: Listener | None = None,
        admit: Admit | None = None,
        on_stop: OnStop = "end",
    ) -> None:
        path, folder, lockstep = Path(experiment), Path(logbook), lockstep or in_process
        self._stopping = threading.Event()
        with ExitStack() as stack:
            self.gait = gait = plan_gait(path, load_continuous(path))
            book = stack.enter_context(Logbook.open(folder, write=True)) if layout.exists(folder) else None
            self.gait = gait = _with_baseline(gait, book)
            amendments = self._open(stack, folder, book)
            self._rig: Rig = InProcessRig() if in_process else ProcessRig(lockstep)
            self.connection = Connection(stack, self._rig, folder, lockstep, seed)
            with about(path):
                self.device = self.connection.start(gait, book, _require_fit_to_wear, admit)
            if self.visit:
                self.visit.claim()  # first, or a failure here would leave a logbook that no participant owns
            self.book = book or stack.enter_context(create_stride_book(folder, gait))
            file_away(self.book, unfiled(self.book))
            self._strides = StrideBook(self.book, gait, amendments)
            self._strides.recover()
            record_receipt(self.book, gait)
            self._live = self.connection.go_live(self.book, listener, on_stop)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with uninterrupted(), self._resources:
            self._live.end(error)
            if self._live.recorder.failure:
                with suppress(RunError):  # the next run tries again
                    self._strides.recover()

    @property
    def live(self) -> Live:
        return self._live

    def walk(self, cycles: int, may_resume: Callable[[], bool] = lambda: True) -> list[Trial]:
        """Arm, assist until so many cycles are valid or the protocol is finished, and stop.

        The device is unpowered during a rest, and is armed again after it if `may_resume` says so.
        """
        trials: list[Trial] = []
        self._stopping.clear()
        while (left := cycles - sum(trial.valid for trial in trials)) > 0:
            if self.visit and trials and self.visit.upcoming() is None:
                break
            self._rest()
            self.connection.require_not_stopped()
            if self._stopping.is_set() or (trials and not may_resume()):
                raise Stopped("the rig was stopped")
            walk = Walk(self.gait, self._live, self._strides, self.visit, self._stopping)
            walk.walk(left)
            trials += walk.trials
        return trials

    def rollback(self, to: int | None = None) -> Decision:
        return self._go_on_from(restore(self.book, to))

    def promote(self, command: int | None = None) -> Decision:
        return self._go_on_from(promote(self.book, command))

    def stop(self) -> None:
        """Begin the stop at once. Any thread may call this."""
        self._stopping.set()
        self._rig.order(Event.STOP)

    def reset(self) -> None:
        self._live.reset()

    def _go_on_from(self, decision: Decision) -> Decision:
        self.gait = _with_baseline(self.gait, self.book)
        self._strides = StrideBook(self.book, self.gait, [])
        return decision

    def _open(self, stack: ExitStack, folder: Path, book: Logbook | None) -> list[str]:
        """Refuses another experiment, another participant or a spent allowance. Returns the limits that tighten."""
        experiment, self.visit = self.gait.experiment, None
        if book is None:
            layout.require_room_for_new(folder)
        require_owner(folder, experiment.participant)
        amendments = tightenings(book, self.gait) if book else []
        if experiment.participant:
            self.visit = stack.enter_context(
                Visit(experiment.participant, experiment.protocol, folder, continuous=True)
            )
            self.visit.require_allowance(LONGEST * self.gait.length)
        return amendments

    def _rest(self) -> None:
        if self.visit is None:
            return
        self.visit.require_allowance(LONGEST * self.gait.length)
        if left := self.visit.rest_left():
            self._live.await_stop_test(self._live.recorder.stops)  # first, so that a press during the rest means stop
            self._live.log.info("rest", seconds=left)
        while (left := self.visit.rest_left()) and not self._stopping.wait(min(left, REST_POLL_S)):
            self.connection.require_not_stopped()


def _with_baseline(gait: Gait, book: Logbook | None) -> Gait:
    baseline = book.latest().baseline if book else 0
    return replace(gait, promoted=book.command(baseline) if book and baseline else None)


def _require_fit_to_wear(gait: Gait, device: Description, lockstep: bool) -> None:
    experiment = gait.experiment
    require_matching_device(gait.setup, device, lockstep)
    if device.unaided != "limp":
        raise InputError(f"a wearable must go limp when it stops, but this device is declared to {device.unaided}")
    require_protections(
        experiment.participant, experiment.protocol, experiment.stop.input is not None, True, device.simulated
    )
    if not device.simulated and experiment.learning.law != "off" and experiment.learning.ask_before_update:
        raise InputError(
            "there is no time to ask between cycles: on real hardware, set learning.ask_before_update = false"
        )
