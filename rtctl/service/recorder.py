"""Writes every tick to the logbook as it comes, on a thread of its own, whatever else the service is doing."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.control.controller import Workbench
from rtctl.control.plan import Plan, new_plan
from rtctl.control.rerun import rerun
from rtctl.logbook.book import storage_errors
from rtctl.logbook.folder import BETWEEN, TRIALS
from rtctl.logbook.segment import SegmentWriter
from rtctl.plan.setup import Setup
from rtctl.service.rig import CHUNK_TICKS, Rig
from rtctl_safety.compiled import Record, Records
from rtctl_safety.errors import RunError
from rtctl_safety.limits import Role, blank_limits
from rtctl_safety.modes import Event
from rtctl_safety.signals import RELEASED_ABOVE, StopTest

POLL_S = 0.01
BUSY_POLL_S = 1e-4  # not zero, or a stop could wait long for the lock
BETWEEN_FILE_TICKS = 60_000  # a long hold is split, so that any file fits in memory


def compile_recorder() -> None:
    bench = Workbench(blank_limits(1, 1))
    rerun(bench, new_plan(1, 1, 2, 2), np.zeros(0, bench.layout))


class Recorder:
    """Each trial gets a file, and so does each stretch between two.

    A file opens with the controller's memory. That comes from running the recorded ticks again here, so
    the loop spends no time on it.
    """

    def __init__(self, rig: Rig, folder: Path, setup: Setup, opening: dict[str, Any], first: Records) -> None:
        limits, wiring = setup.limits, setup.wiring
        sides = {"signals": list(setup.signal_names), "outputs": list(setup.wanted.outputs)}
        self._opening = opening | sides | {"limits": limits._asdict(), "wiring": wiring._asdict()}
        self._rig, self._folder, self._mirror = rig, folder, Workbench(limits, wiring)
        self._plan = new_plan(len(limits.measured), len(limits.commanded), 2, 2, wiring.states)
        self._file: SegmentWriter | None = None
        self._stretches = 0
        self._stop_inputs = np.flatnonzero(limits.signals["role"] == Role.STOP)
        self.stop_pressed = False  # by the participant, other than to test it
        self._finished: list[str] = []
        self._awaited: Event | None = None
        self._taken = self._closing = False
        self._ticks: list[Records] = []
        self._changed = threading.Condition()
        self.last: Record = first[-1]
        self.stops = 0  # how many the loop has taken
        self.failure: RunError | None = None
        self.subscriber: Callable[[Records], None] | None = None  # called on the recorder's thread, so it must not wait
        self._guarded(self._keep, first)
        self._thread = threading.Thread(target=self._follow, name="recorder", daemon=True)
        self._thread.start()

    def perform(self, event: Event, plan: Plan | None = None, command: int | None = None) -> Records:
        """Give an order and wait until the controller waits again. Returns the ticks in between."""
        with self._changed:
            if self.is_busy and event == Event.STOP:
                self._rig.order(event)  # before the disk is waited for
            if not self.failure:
                self._guarded(self._drain)  # or an earlier stop would pass for the answer, while the order goes ahead
            self._raise_failure()
            self._ticks, self._awaited, self._taken = [], event, False
            if plan is not None:
                self._guarded(self._load, plan, command)
                self._raise_failure()
            self._rig.order(event, plan)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._awaited is None or self.failure)
            self._raise_failure()
            return np.concatenate(self._ticks)

    @property
    def is_busy(self) -> bool:
        """Whether an order is still under way, as after a Ctrl-C. `last` may not show it yet."""
        return self._awaited is not None

    def cut(self) -> None:
        """Close the file here. The next tick opens another."""
        with self._changed:
            self._guarded(self._finish_file)

    def take_finished(self) -> list[str]:
        """The files that have been closed since the last call."""
        with self._changed:
            finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._guarded(self._finish_file)

    def _raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def _follow(self) -> None:
        with self._changed:
            while not (self._closing or self.failure):
                busy = self._guarded(self._drain)
                self._changed.notify_all()
                self._changed.wait(BUSY_POLL_S if busy else POLL_S)

    def _guarded(self, step: Any, *arguments: Any) -> Any:
        """A rig that cannot be recorded must not move."""
        try:
            with storage_errors(self._folder):
                return step(*arguments)
        except Exception as error:
            self._rig.order(Event.STOP)
            self.failure = self.failure or (error if isinstance(error, RunError) else RunError(repr(error)))
            return None

    def _drain(self) -> bool:
        """Returns whether ticks are coming faster than they are polled for."""
        ticks = self._rig.collect()
        if len(ticks):
            self._keep(ticks)
        return len(ticks) >= CHUNK_TICKS

    def _keep(self, ticks: Records) -> None:
        file = self._file or self._open(None, None)
        file.append(ticks)
        rerun(self._mirror, self._plan, ticks)
        self.last = ticks[-1]
        if self.subscriber:
            self.subscriber(ticks)
        self.stops += int(np.count_nonzero(ticks["order"]["event"] == Event.STOP))
        for index in self._stop_inputs:
            tested = ticks["sample"]["head"]["stop_test"] == StopTest.PASSED
            self.stop_pressed |= bool((ticks["sample"]["signals"]["value"][tested, index] <= RELEASED_ABOVE).any())
        if self._awaited is not None:
            self._ticks.append(ticks)
            self._taken |= bool(np.isin(ticks["order"]["event"], (self._awaited, Event.STOP)).any())
            if self._taken and self.last["trace"]["waiting"]:
                self._awaited = None
        is_trial = file.path.parent.name == TRIALS
        if self._awaited is None and self.last["trace"]["waiting"] and (is_trial or file.ticks > BETWEEN_FILE_TICKS):
            self._finish_file()

    def _load(self, plan: Plan, command: int | None) -> None:
        if plan.head.trial >= 0:
            self._finish_file()
            self._open(int(plan.head.trial), command)
        (self._file or self._open(None, None)).add_plan(plan._asdict())
        self._plan = plan

    def _open(self, trial: int | None, command: int | None) -> SegmentWriter:
        self._stretches += trial is None
        between = f"{BETWEEN}/run-{self._opening['run']:04d}-{self._stretches:06d}.mcap"
        name = between if trial is None else f"{TRIALS}/{trial:06d}.mcap"
        opening = self._opening | {"trial": trial, "command": command, "memory": self._mirror.snapshot}
        self._file = SegmentWriter(self._folder / name, self._mirror.layout, opening)
        if self._mirror.controller.wiring.legs:
            self._file.add_plan(self._plan._asdict())  # it is still playing
        return self._file

    def _finish_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.finish()
            self._finished.append(str(file.path.relative_to(self._folder)))
