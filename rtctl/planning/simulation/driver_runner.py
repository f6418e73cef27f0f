"""Runs any simulated driver in this process: the real driver host in lockstep, with `tick` in place of the wire."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rtctl.planning.simulation.runner import answer, has_work
from rtctl.realtime.control.controller import ControllerState, as_words
from rtctl.realtime.control.plan import Plan, new_plan
from rtctl.realtime.control.settings import ControllerSettings
from rtctl_drivers.driver import Driver
from rtctl_drivers.host import Host, Report
from rtctl_drivers.supervisor import Supervisor
from rtctl_native.pinning import pin
from rtctl_safety.compiled import Records
from rtctl_safety.limits import Limits
from rtctl_safety.modes import Event


class DriverRunner(Host):
    """Like `Runner`, for a driver whose physics is not compiled into it."""

    def __init__(self, limits: Limits, driver: Driver, settings: ControllerSettings, report: Report) -> None:
        super().__init__(driver, limits, lockstep=True, quitting=bool, report=report)
        self._loop_state, self._tick = ControllerState(limits, settings), 0
        self._controller, self._row = pin(self._loop_state.controller), self._loop_state.row
        self._plan = pin(new_plan(len(limits.measured), len(limits.commanded), 2, 2, settings.states))

    def order(self, event: Event, plan: Plan | None = None) -> None:
        self._plan = pin(plan) if plan else self._plan
        self._loop_state.controller.order.event = event

    def advance(self, most: int) -> Records:
        """For `most` ticks, or until the controller waits for an order."""
        ticks = np.empty(most, self._loop_state.layout)
        no_wire: Any = None
        self._out, self._count = as_words(ticks), 0
        self._keep_time(no_wire, no_wire, no_wire)
        return ticks[: self._count]

    def _ticks(self, alarm: Any) -> Iterator[tuple[float, None]]:
        while self._count < len(self._out) and has_work(self._controller):
            self._tick += 1
            yield self._tick * self._period, None

    def _trade_in_lockstep(self, supervisor: Supervisor, link: Any, socket: Any) -> None:
        answer(self._controller, self._row, self._plan, supervisor, self._sample.words, self._out[self._count], True)
        self._count += 1
