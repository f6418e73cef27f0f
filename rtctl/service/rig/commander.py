"""Gives the rig its orders, and takes in every tick on a thread of its own, whatever else the service is doing."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from rtctl.logbook.book import storage_errors
from rtctl.realtime.control.plan import Plan
from rtctl.service.recording.recorder import Recorder
from rtctl.service.rig.rig import CHUNK_TICKS, Rig
from rtctl_safety.compiled import Record, Records
from rtctl_safety.errors import RunError
from rtctl_safety.modes import Event

POLL_S = 0.01
BUSY_POLL_S = 1e-4  # not zero, or a stop could wait long for the lock


class Commander:
    """The recorder sees each plan before the loop does, and each tick first of all. If it fails, the rig stops."""

    def __init__(self, rig: Rig, recorder: Recorder, first: Records) -> None:
        self._rig, self._recorder = rig, recorder
        self._awaited: Event | None = None
        self._taken = self._closing = False
        self._ticks: list[Records] = []
        self._changed = threading.Condition()
        self.last: Record = first[-1]
        self.stops = 0  # how many the loop has taken
        self.failure: RunError | None = None
        self.watchers: list[Callable[[Records], None]] = []  # called on that thread, so none may wait
        self._guarded(self._keep, first)
        self._thread = threading.Thread(target=self._follow, name="commander", daemon=True)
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
                self._guarded(self._recorder.load, plan, command)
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

    def finished_files(self, cut: bool = False) -> list[str]:
        """Those that the recorder has closed since the last call. With `cut`, it first closes the one that is open."""
        with self._changed:
            if cut:
                self._guarded(self._recorder.cut)
            finished, self._recorder.finished = self._recorder.finished, []
        return finished

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._guarded(self._recorder.cut)
        if self.failure:  # such as a loop that died, which leaves no tick to say so
            self._guarded(self._recorder.save_idle_ticks)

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
            with storage_errors(self._recorder.folder):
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
        self._recorder.add(ticks, self._awaited)
        self.last = ticks[-1]
        for watch in self.watchers:
            watch(ticks)
        self.stops += int(np.count_nonzero(ticks["order"]["event"] == Event.STOP))
        if self._awaited is not None:
            self._ticks.append(ticks)
            self._taken |= bool(np.isin(ticks["order"]["event"], (self._awaited, Event.STOP)).any())
            if self._taken and self.last["trace"]["waiting"]:
                self._awaited = None
        if self._awaited is None and self.last["trace"]["waiting"] and self._recorder.is_in_trial:
            self._recorder.cut()
