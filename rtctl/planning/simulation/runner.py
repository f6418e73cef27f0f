"""The in-process runner: the same `tick`, driver host and simulator in one compiled loop, without the wire."""

from typing import Any, Protocol

import numpy as np

from rtctl.planning.simulation import devices
from rtctl.realtime.control.controller import Controller, ControllerState, Row, as_words, store
from rtctl.realtime.control.plan import Plan, look_up, new_plan
from rtctl.realtime.control.settings import ControllerSettings
from rtctl.realtime.control.tick import is_waiting, tick
from rtctl.realtime.control.watching import watch_feedback
from rtctl_drivers.frames import Drive, Frame, Words, copy_into
from rtctl_drivers.sim import physics
from rtctl_drivers.supervisor import Supervisor, decide, inspect, new_supervisor, note_silence
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import WHOLE, Record, Records, Vector, blank, record
from rtctl_safety.faults import NO_CHANNEL, Fault, latch
from rtctl_safety.limits import Limits
from rtctl_safety.modes import Event, Mode

CLOCK = record(tick=WHOLE, linger=WHOLE, rehearsing=WHOLE)


class Simulated(Protocol):
    plant: Any  # one of the devices that `devices` knows

    def attach(self, sample: Frame, command: Frame) -> None: ...


class Runner:
    def __init__(
        self, limits: Limits, simulated: Simulated, limp: bool = False, settings: ControllerSettings | None = None
    ) -> None:
        self._host, self._sample, inbox = new_supervisor(limits, limp)
        self._simulated = simulated  # it owns the memory that the plant points into
        simulated.attach(self._sample, inbox)
        self._loop_state, self._clock = ControllerState(limits, settings), blank(CLOCK)
        self._plan = new_plan(len(limits.measured), len(limits.commanded), 2, 2, settings.states if settings else 0)

    def order(self, event: Event, plan: Plan | None = None) -> None:
        self._plan = plan or self._plan
        self._loop_state.controller.order.event = event

    def hold(self, plan: Plan, command: Vector) -> None:
        """Skip arming: begin as if the rig had long been held at the plan's first row by `command`.

        This is for a rehearsal, which is judged afterwards, so oscillation does not stop it.
        """
        self._clock.rehearsing = 1
        controller, host, body = self._loop_state.controller, self._host, self._simulated.plant.body
        look_up(plan, 0.0, 1.0, controller.setpoint)
        controller.memory.mode, host.head.drive, host.head.released = Mode.HOLDING, Drive.DRIVING, 1
        host.accepted.targets[:] = controller.setpoint.targets
        controller.setpoint.inputs["feedforward"] = body.motors["command"] = body.motors["lagged"] = command
        controller.previous[:] = host.sample.applied[:] = body.history[:] = command
        physics.set_brake(body, True)

    def dismiss(self) -> None:
        """Tell the driver host to quit, as the end of a run or of its parent does."""
        self._host.head.quitting = 1

    def run(self, most: int, linger: bool = False) -> Records:
        """For `most` ticks or, unless it is to `linger`, until the controller waits for an order."""
        self._clock.linger = linger
        ticks, state = np.empty(most, self._loop_state.layout), self._loop_state
        sides = self._host, self._sample.words, self._simulated.plant
        return ticks[: _run(state.controller, state.row, self._plan, *sides, self._clock, as_words(ticks))]


@kernel
def has_work(controller: Controller) -> bool:
    return controller.order.event != Event.NONE or not is_waiting(controller)


@kernel
def answer(
    controller: Controller, row: Row, plan: Plan, host: Supervisor, sample: Words, out: Words, watch: bool
) -> None:
    """The round trip without the wire: the host's sample goes through `tick`, and the command into its inbox."""
    inspect(host)
    copy_into(row.sample, 0, sample)
    tick(controller, plan)
    store(row, out)
    controller.order.event = Event.NONE
    if watch:
        watch_feedback(controller)
    copy_into(host.inbox_words, 0, row.command)


@kernel
def _run(
    controller: Controller,
    row: Row,
    plan: Plan,
    host: Supervisor,
    sample: Words,
    rig: Any,
    clock: Record,
    out: Words,
) -> int:
    count = 0
    while count < len(out) and (clock.linger or has_work(controller)):
        clock.tick += 1
        now = host.sample.head.time = clock.tick * host.limits.rig.period
        fresh = devices.read(rig, host.sample)
        if not rig.head.sane:
            latch(host.monitor.head.fault, Fault.DEVICE.value, NO_CHANNEL, 0.0, 0.0)
        if not note_silence(host, now, fresh):
            continue
        answer(controller, row, plan, host, sample, out[count], not clock.rehearsing)
        count += 1
        devices.intercept(rig)
        decide(host)
        devices.apply(rig, host.head.released != 0, host.sample.applied)
    return count
