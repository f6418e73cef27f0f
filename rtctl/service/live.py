"""A rig while it is connected to a logbook: its recorder, its latch, and an end that keeps every tick."""

import contextlib
import shutil
from collections.abc import Sequence
from typing import Any

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.folder import EVENTS
from rtctl.plan.setup import Setup
from rtctl.service.cooling import cooling_left, note_heat
from rtctl.service.events import Listener, event_log
from rtctl.service.filing import file_away, unfiled
from rtctl.service.recorder import Recorder
from rtctl.service.rig import Rig
from rtctl_drivers.driver import Description
from rtctl_safety.compiled import Records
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


def require_unlatched(book: Logbook | None, device: Description) -> None:
    if book and not device.simulated and (fault := book.fact("latched_fault")):
        raise RunError(f"a fault is latched: {fault}. Check the rig, then run `rtctl reset {book.folder}`")


class Live:
    def __init__(
        self,
        rig: Rig,
        setup: Setup,
        device: Description,
        book: Logbook,
        conditions: dict[str, Any],
        first_ticks: Records,
        listener: Listener | None,
    ) -> None:
        self._rig, self._book, self._simulated, self._rows = rig, book, device.simulated, setup.plan_rows
        self.setup = setup
        self._names: Sequence[str] = [channel.name for channel in setup.wanted.measured]
        self._limits, self._was_armed = setup.limits, False
        self._cool_at = float(first_ticks[-1]["sample"]["head"]["time"]) + cooling_left(book)
        self.log, conditions = event_log(book.folder / EVENTS, listener), conditions | {"simulated": device.simulated}
        with book.transaction():
            self.run = book.add_run(conditions)
        self.log.info("run started", run=self.run, **conditions)
        self.recorder = Recorder(rig, book.folder, setup, {"run": self.run, "simulated": device.simulated}, first_ticks)

    @property
    def needs_commissioning(self) -> bool:
        return not self._simulated

    @property
    def commissioning(self) -> dict[str, Any] | None:
        """What the commissioning step found, once it has passed in this logbook."""
        return self._book.fact("commissioning")

    def note_commissioning(self, found: dict[str, Any]) -> None:
        with self._book.transaction():
            self._book.set_facts(commissioning=found)
        self.log.info("commissioned", **found)

    def pass_on_reset(self) -> None:
        """`rtctl reset` runs while no driver does, so the device's own errors are cleared now, and only this once."""
        if self._book.fact("device_may_reset"):
            with self._book.transaction():
                self._book.set_facts(device_may_reset=False)
            if self.fault:
                self.reset()

    @property
    def mode(self) -> Mode:
        return Mode(self.recorder.last["trace"]["mode"])

    @property
    def fault(self) -> str | None:
        fault = self.recorder.last["command"]["head"]["fault"]
        torques = [index for index, channel in enumerate(self.setup.wanted.measured) if channel.kind == "torque"]
        return describe(fault, self._names, torques) if fault["code"] else None

    @property
    def time(self) -> float:
        """On the rig's clock."""
        return float(self.recorder.last["sample"]["head"]["time"])

    def require_mode(self, mode: Mode) -> None:
        if self.fault:
            raise RunError(f"fault: {self.fault}")
        if self.mode != mode:
            raise Stopped("the rig was stopped")

    def prepare_to_arm(self) -> None:
        """Wait until the motors have cooled, and the participant's stop has been pressed once and released."""
        stops = self.recorder.stops
        if self.time < self._cool_at:
            self.log.info("cooling", seconds=self._cool_at - self.time)
        while self.time < self._cool_at and not self.fault:
            self._idle(stops)
        self.await_stop_test(stops)
        self.heed_participant()
        self.log.info("arming", simulated=self._simulated)
        self._set_latch(UNEXPLAINED_END)
        self._was_armed = True
        self._note_heat(None)

    def await_stop_test(self, stops: int) -> None:
        """`stops` is how many the recorder had seen when the wait began."""
        began = self.time
        if self._awaits_stop_test():
            self.log.info("stop test")
        while self._awaits_stop_test():
            self._idle(stops)
            if self.time - began > STOP_TEST_S:
                raise RunError(f"the participant's stop was not pressed and released within {STOP_TEST_S:g} s")

    def heed_participant(self) -> None:
        """A press while the rig is unpowered, as in a rest, latches no fault. It still cancels the next arming."""
        if self.recorder.stop_pressed:
            self.recorder.stop_pressed = False
            raise Stopped("the participant pressed stop")

    def reset(self) -> None:
        fault = self.fault
        self.recorder.perform(Event.RESET)
        self.recorder.stop_pressed = False
        self._set_latch(self.fault)
        self.log.info("reset", fault=fault)

    def file(self, names: list[str], cause: str = "") -> list[Trial]:
        trials = file_away(self._book, names, cause)
        for trial in trials:
            self.log.info("trial", **vars(trial))
        return trials

    def require_disk_space(self) -> None:
        needed = SPARE_BYTES + SPARE_TRIALS * self._rows * self.recorder.last.itemsize
        free = shutil.disk_usage(self._book.folder).free
        if free < needed:
            raise RunError(f"the disk is nearly full: {free >> 20} MiB are free, and a trial needs {needed >> 20} MiB")

    def end(self, error: BaseException | None) -> None:
        known = self.recorder.failure
        if self.recorder.is_busy:
            self._rig.order(Event.STOP)  # at once: the recorder may be waiting for a slow disk
        with contextlib.suppress(RunError):  # then the driver's own watchdog does it
            self.recorder.perform(Event.STOP)
        self.recorder.close()
        device_error = self._rig.close()
        failure = self.recorder.failure
        trouble = "; ".join(filter(None, [self.fault, str(failure or ""), device_error]))
        ending = trouble or ("interrupted" if isinstance(error, KeyboardInterrupt) else str(error or "done"))
        self.log.info("run ended", ending=ending, device_error=device_error)
        try:
            self.file(unfiled(self._book), trouble)
            self._set_latch(trouble or None)
            self._note_heat(None if failure else float(self.recorder.last["trace"]["heat"]))
            with self._book.transaction():
                self._book.set_ending(self.run, ending)
            if failure and failure is not known:
                raise failure
        except RunError:
            if error is None:  # otherwise it would hide the first cause; the next run recovers the files
                raise

    def _idle(self, stops: int) -> None:
        """Let a tick pass. A stop cancels the arming that is being waited for."""
        self.recorder.perform(Event.GO_ON)
        if self.recorder.stops != stops:
            raise Stopped("the rig was stopped")

    def _note_heat(self, heat: float | None) -> None:
        if self._was_armed and not self._simulated:
            note_heat(self._book, self._limits, heat)

    def _awaits_stop_test(self) -> bool:
        return self.recorder.last["sample"]["head"]["stop_test"] != StopTest.PASSED and not self.fault

    def _set_latch(self, fault: str | None) -> None:
        """Set before arming, so that a run which is killed leaves real hardware latched too."""
        if not self._simulated:
            with self._book.transaction():
                self._book.set_facts(latched_fault=fault)
