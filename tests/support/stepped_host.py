"""The real driver host, stepped in this process, and a simulator whose calls can be made to raise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtctl.realtime.control.controller import Controller, ControllerState, Row, as_words, store
from rtctl.realtime.control.plan import Plan, new_plan
from rtctl.realtime.control.tick import is_waiting, tick
from rtctl.realtime.control.watching import watch_feedback
from rtctl_drivers.driver import Driver
from rtctl_drivers.frames import Sample, Words, copy_into
from rtctl_drivers.host import Host, Report, _decide
from rtctl_drivers.sim.simulator import Simulator
from rtctl_drivers.supervisor import Supervisor, inspect, note_silence
from rtctl_native.kernels import kernel
from rtctl_native.pinning import pin
from rtctl_safety.compiled import Records, Vector
from rtctl_safety.limits import Limits
from rtctl_safety.modes import Event

CALLS = ("read", "write", "stop", "release")


class Loop(NamedTuple):
    controller: Controller
    row: Row
    plan: Plan


class FlakySimulator(Simulator):
    """A call does nothing but raise while `fails` says so of its name."""

    fails: Callable[[str], bool] = staticmethod(lambda call: False)

    def read(self, sample: Sample) -> bool:
        if self.fails("read"):
            values = sample.readings["value"].copy()
            super().read(sample)  # the plant moves on, and its truth is recorded
            sample.readings["value"] = values
            raise OSError("read failed")
        return super().read(sample)

    def write(self, command: Vector) -> None:
        self._attempt("write")
        super().write(command)

    def stop(self) -> None:
        self._attempt("stop")
        super().stop()

    def release(self) -> None:
        self._attempt("release")
        super().release()

    def _attempt(self, call: str) -> None:
        if self.fails(call):
            raise OSError(f"{call} failed")


class HostedRunner(Host):
    """Like `Runner`, but the driver is called from Python, as it is in a run."""

    def __init__(self, limits: Limits, driver: Driver) -> None:
        self.report, self._dismissed = Report(), False
        super().__init__(driver, limits, True, lambda: self._dismissed, self.report)
        self._loop_state, self._count = ControllerState(limits), 0
        self._plan = new_plan(len(limits.measured), len(limits.commanded), 2, 2)

    def order(self, event: Event, plan: Plan | None = None) -> None:
        self._plan = plan or self._plan
        self._loop_state.controller.order.event = event

    def dismiss(self) -> None:
        self._dismissed = True

    def run(self, most: int, linger: bool = False) -> Records:  # type: ignore[override]
        """It also ends when a host that was told to quit would exit."""
        ticks, controller = np.empty(most, self._loop_state.layout), self._loop_state.controller
        sides = self._pinned, pin(Loop(controller, self._loop_state.row, self._plan)), self._sample.words
        words, count = as_words(ticks), 0
        busy = controller.order.event != Event.NONE or not is_waiting(controller)
        while count < most and (linger or busy) and not self._is_done():
            self._count += 1
            now = self._count * self._period
            if note_silence(self._pinned, now, self._read(now)):
                busy = _trade(*sides, words[count])
                count += 1
                self._driver.intercept()
                self._apply(_decide(self._pinned))
        return ticks[:count]


@kernel
def _trade(host: Supervisor, loop: Loop, sample: Words, out: Words) -> bool:
    """Returns whether the controller is still busy."""
    controller, row, plan = loop
    inspect(host)
    copy_into(row.sample, 0, sample)
    tick(controller, plan)
    store(row, out)
    controller.order.event = Event.NONE
    watch_feedback(controller)
    copy_into(host.inbox_words, 0, row.command)
    return not is_waiting(controller)
