"""A rig while it is connected to a logbook: its recorder, its latch, and an end that keeps every tick."""

import contextlib
import shutil
import threading
from collections.abc import Sequence
from typing import Any

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.folder import EVENTS
from rtctl.planning.plan.setup import Setup
from rtctl.realtime.control.plan import Plan
from rtctl.service.recording.events import Listener, event_log
from rtctl.service.recording.filing import file_away, unfiled
from rtctl.service.recording.recorder import Recorder
from rtctl.service.rig.commander import Commander
from rtctl.service.rig.device_record import DeviceRecord
from rtctl.service.rig.rig import Rig
from rtctl.service.rig.stop_button import StopButton
from rtctl_safety.compiled import Record, Records
from rtctl_safety.errors import RunError
from rtctl_safety.faults import describe
from rtctl_safety.modes import Event, Mode
from rtctl_safety.signals import StopTest

SPARE_TRIALS = 3  # the disk must have room for this many before one starts
SPARE_BYTES = 4 << 20
STOP_TEST_S = 120.0
UNEXPLAINED_END = "the last run ended without stopping the rig in order"


class Stopped(RunError):
    """Someone stopped the rig."""


class Live:
    def __init__(
        self,
        rig: Rig,
        setup: Setup,
        record: DeviceRecord | None,
        book: Logbook,
        conditions: dict[str, Any],
        first_ticks: Records,
        listener: Listener | None,
    ) -> None:
        """A simulated rig has no `record`."""
        self._rig, self._record, self.book, self.setup, self.simulated = rig, record, book, setup, record is None
        self._names: Sequence[str] = [channel.name for channel in setup.wanted.measured]
        self._was_armed = self.is_stop_test_due = False
        self.stopping, self.stop_button = threading.Event(), StopButton(setup.limits)
        self._cool_at = float(first_ticks[-1]["sample"]["head"]["time"]) + (record.cooling_left_s() if record else 0.0)
        self.log, conditions = event_log(book.folder / EVENTS, listener), conditions | {"simulated": self.simulated}
        with book.transaction():
            self.run = book.add_run(conditions)
        self.log.info("run started", run=self.run, error_unit=book.facts.error_unit, **conditions)
        recorder = Recorder(book.folder, setup, {"run": self.run, "simulated": self.simulated})
        self.commander = Commander(rig, recorder, first_ticks)
        self.commander.watchers.append(self.stop_button.watch)

    def perform(self, event: Event, plan: Plan | None = None, command: int | None = None) -> Records:
        """Give an order and wait until the controller waits again. Returns the ticks in between."""
        if plan is not None:
            self.require_no_stop()
        return self.commander.perform(event, plan, command)

    def stop(self) -> None:
        """Any thread may call this. Until `stopping` is cleared, no move starts."""
        self.stopping.set()
        self._rig.order(Event.STOP)

    def require_no_stop(self) -> None:
        """A stop that comes just before arming finds nothing to stop."""
        if self.stopping.is_set():
            raise Stopped("the rig was stopped")

    @property
    def is_undisturbed(self) -> bool:
        return not (self.stopping.is_set() or self.failure or self.commander.is_busy)

    @property
    def failure(self) -> RunError | None:
        """Why the rig can no longer be heard or recorded."""
        return self.commander.failure

    @property
    def last(self) -> Record:
        return self.commander.last

    @property
    def commissioning(self) -> dict[str, Any] | None:
        """What the commissioning step found, once it has passed in this logbook."""
        return self.book.facts.commissioning

    def note_commissioning(self, found: dict[str, Any]) -> None:
        with self.book.transaction():
            self.book.facts.commissioning = found
        self.log.info("commissioned", **found)

    def fail_commissioning(self, cause: str) -> RunError:
        """Stops the rig, and returns the error to raise."""
        self.perform(Event.STOP)
        return RunError(f"commissioning failed: {cause}")

    def pass_on_reset(self) -> None:
        """`rtctl reset` runs while no driver does, so the device's own errors are cleared now, and only this once."""
        if self._record and self._record.take_reset() and self.fault:
            self.reset()

    @property
    def mode(self) -> Mode:
        return Mode(self.last["trace"]["mode"])

    @property
    def fault(self) -> str | None:
        fault = self.last["command"]["head"]["fault"]
        torques = [index for index, channel in enumerate(self.setup.wanted.measured) if channel.kind == "torque"]
        return describe(fault, self._names, torques) if fault["code"] else None

    @property
    def time(self) -> float:
        """On the rig's clock."""
        return float(self.last["sample"]["head"]["time"])

    def require_mode(self, mode: Mode) -> None:
        if self.fault:
            raise RunError(f"fault: {self.fault}")
        if self.mode != mode:
            raise Stopped("the rig was stopped")

    def prepare_to_arm(self) -> None:
        """Wait until the motors have cooled, and the participant's stop has been pressed once and released."""
        stops = self.commander.stops
        if self.time < self._cool_at:
            self.log.info("cooling", seconds=self._cool_at - self.time)
        while self.time < self._cool_at and not self.fault:
            self._idle(stops)
        if self.is_stop_test_due and not self.simulated:
            self._idle(stops)  # so that every press up to now has been seen
            self._heed_participant()
            self.stop_button.renew_test()
        self.await_stop_test()
        self._heed_participant()
        self.log.info("arming", simulated=self.simulated)
        self.require_no_stop()
        self._set_latch(UNEXPLAINED_END)
        self._was_armed = True
        self._note_heat(None)

    def await_stop_test(self) -> None:
        began, stops = self.time, self.commander.stops
        if self.awaits_stop_test:
            self.log.info("stop test")
        while self.awaits_stop_test:
            self._idle(stops)
            if self.time - began > STOP_TEST_S:
                raise RunError(f"the participant's stop was not pressed and released within {STOP_TEST_S:g} s")

    @property
    def awaits_stop_test(self) -> bool:
        is_tested = self.last["sample"]["head"]["stop_test"] == StopTest.PASSED and self.stop_button.is_tested
        return not (is_tested or self.fault)

    def reset(self) -> None:
        fault = self.fault
        self.perform(Event.RESET)
        self.stop_button.pressed = False
        self._set_latch(self.fault)
        self.log.info("reset", fault=fault)

    def file(self, names: list[str], cause: str = "") -> list[Trial]:
        trials = file_away(self.book, names, cause)
        for trial in trials:
            self.log.info("trial", **vars(trial))
        return trials

    def require_disk_space(self) -> None:
        needed = SPARE_BYTES + SPARE_TRIALS * self.setup.plan_rows * self.last.itemsize
        free = shutil.disk_usage(self.book.folder).free
        if free < needed:
            raise RunError(f"the disk is nearly full: {free >> 20} MiB are free, and a trial needs {needed >> 20} MiB")

    def end(self, error: BaseException | None) -> None:
        known = self.commander.failure
        if self.commander.is_busy:
            self._rig.order(Event.STOP)  # at once: the commander may be waiting for a slow disk
        with contextlib.suppress(RunError):  # then the driver's own watchdog does it
            self.commander.perform(Event.STOP)
        self.commander.close()
        device_error = self._rig.close()
        failure = self.commander.failure
        trouble = "; ".join(filter(None, [self.fault, str(failure or ""), device_error]))
        ending = trouble or ("interrupted" if isinstance(error, KeyboardInterrupt) else str(error or "done"))
        self.log.info("run ended", ending=ending, device_error=device_error)
        try:
            self.file(unfiled(self.book), trouble)
            self._set_latch(trouble or None)
            self._note_heat(None if failure else float(self.last["trace"]["heat"]))
            with self.book.transaction():
                self.book.set_ending(self.run, ending)
            if failure and failure is not known:
                raise failure
        except RunError:
            if error is None:  # otherwise it would hide the first cause; the next run recovers the files
                raise

    def _idle(self, stops: int) -> None:
        """Let a tick pass. A stop cancels the arming that is being waited for; there had been `stops` before."""
        self.perform(Event.GO_ON)
        self.require_no_stop()
        if self.commander.stops != stops:
            raise Stopped("the rig was stopped")

    def _heed_participant(self) -> None:
        """A press while the rig is unpowered, as in a rest, latches no fault. It still cancels the next arming."""
        if self.stop_button.pressed:
            self.stop_button.pressed = False
            raise Stopped("the participant pressed stop")

    def _note_heat(self, heat: float | None) -> None:
        if self._was_armed and self._record:
            self._record.note_heat(self.setup.limits, heat)

    def _set_latch(self, fault: str | None) -> None:
        """Set before arming, so that a run which is killed leaves real hardware latched too."""
        if self._record:
            self._record.set_latch(fault)
