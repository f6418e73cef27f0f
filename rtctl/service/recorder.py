"""Takes in every tick as it comes, on a thread of its own, whatever else the service is doing."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.control.controller import Workbench
from rtctl.control.plan import Plan, new_plan
from rtctl.control.rerun import rerun
from rtctl.logbook.book import storage_errors
from rtctl.plan.setup import Setup
from rtctl.service.rig import CHUNK_TICKS, Rig
from rtctl.service.tick_files import TickFiles
from rtctl_safety.compiled import Record, Records
from rtctl_safety.errors import RunError
from rtctl_safety.limits import Role, blank_limits
from rtctl_safety.modes import Event
from rtctl_safety.signals import RELEASED_ABOVE, StopTest

POLL_S = 0.01
BUSY_POLL_S = 1e-4  # not zero, or a stop could wait long for the lock


def compile_recorder() -> None:
    bench = Workbench(blank_limits(1, 1))
    rerun(bench, new_plan(1, 1, 2, 2), np.zeros(0, bench.layout))


class Recorder:
    def __init__(self, rig: Rig, folder: Path, setup: Setup, opening: dict[str, Any], first: Records) -> None:
        self._rig, self._folder, self._files = rig, folder, TickFiles(folder, setup, opening)
        self._stop_inputs = np.flatnonzero(setup.limits.signals["role"] == Role.STOP)
        self.stop_pressed = False  # by the participant, other than to test it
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
                self._guarded(self._files.load, plan, command)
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
        """Close the file here. The next tick that is kept opens another."""
        with self._changed:
            self._guarded(self._files.cut)

    def take_finished(self) -> list[str]:
        """The files that have been closed since the last call."""
        with self._changed:
            finished, self._files.finished = self._files.finished, []
        return finished

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._guarded(self._files.cut)
        if self.failure:  # such as a loop that died, which leaves no tick to say so
            self._guarded(self._files.save_idle_ticks)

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
        self._files.add(ticks, self._awaited)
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
        if self._awaited is None and self.last["trace"]["waiting"] and self._files.is_in_trial:
            self._files.cut()
