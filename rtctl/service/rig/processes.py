"""The live rig: a loop process and a driver process, joined by ZeroMQ."""

import os
import time
from dataclasses import astuple

import zmq

from rtctl.planning.plan.moves import MOVE_GAIN_ROWS, MOVE_ROWS
from rtctl.planning.plan.setup import Runnable
from rtctl.realtime.control.plan import Plan
from rtctl.realtime.loop.arena import DESK, Arena, Sizes, new_memory
from rtctl.realtime.loop.body import LOCKSTEP_SILENCE_S
from rtctl.service.rig.child import Child
from rtctl.service.rig.driver_process import DriverProcess
from rtctl_drivers import handshake
from rtctl_drivers.driver import Description
from rtctl_drivers.realtime import choose_placement
from rtctl_drivers.sockets import CONTROLLER, open_socket
from rtctl_safety.compiled import Records
from rtctl_safety.errors import RunError
from rtctl_safety.modes import Event

RING_S = 20.0  # how long the recorder may be held up, by a slow disk say, before the rig stops
MAX_RING_ROWS = 60_000
SILENCE_S = 1.0
STOPS_OFFSET = 8 * (DESK.names or ()).index("stops")  # the desk comes first in the arena, and is all words


class ProcessRig:
    """The children start at once, and import and compile while the service plans."""

    def __init__(self, lockstep: bool) -> None:
        self._lockstep, self._placement = lockstep, choose_placement(lockstep)
        self._memory = new_memory()
        self.stop_counter: tuple[int, int] | None = self._memory, STOPS_OFFSET
        self.loop = Child("loop", "rtctl.realtime.loop", [self._memory])
        self._host = DriverProcess(self._placement)
        self._cores = os.sched_getaffinity(0)

    @property
    def driver(self) -> Child:
        return self._host.child

    @property
    def sensors(self) -> list[Child]:
        return self._host.sensors

    def connect(self, planned: Runnable, seed: int) -> Description:
        return self._host.connect(planned, seed)

    def start(self, planned: Runnable) -> list[str]:
        setup = planned.setup
        limits, settings = setup.limits, setup.controller_settings
        self._host.await_sensors()
        with open_socket(self._host.address, CONTROLLER, zmq.REQ) as socket:
            handshake.configure(socket, limits, self._lockstep, self._check_start)
        rows = max(MOVE_ROWS, setup.plan_rows), max(MOVE_GAIN_ROWS, setup.gain_rows)
        ring = min(round(RING_S / limits.rig.period), MAX_RING_ROWS)
        channels = len(limits.measured), len(limits.commanded)
        sizes = Sizes(*channels, *rows, ring, len(limits.signals), settings.states, settings.legs)
        self._arena = Arena(sizes, self._memory)
        self.loop.tell(
            {
                "arena": self._memory,
                "sizes": sizes,
                "limits": limits._asdict(),
                "settings": settings._asdict(),
                "address": astuple(self._host.address.for_frames()),
                "placement": self._placement,
                "lockstep": self._lockstep,
            }
        )
        refused = self.loop.wait_for("refused", self._check_start) + self._host.refused(self._check_start)
        while not self._arena.shared.desk.written:  # the first tick, which comes through memory and not as news
            self._check_start()
            time.sleep(0.002)
        self._heard, self._waiting = time.monotonic(), True
        self._patience = 1.5 * LOCKSTEP_SILENCE_S if self._lockstep else SILENCE_S + 2 * limits.rig.watchdog
        if not self._lockstep and len(self._cores) > 1:
            os.sched_setaffinity(0, self._cores - {self._placement.core})
        return list(dict.fromkeys(refused))

    def order(self, event: Event, plan: Plan | None = None) -> None:
        if plan is not None:
            self._arena.load(plan)
        self._arena.order(event)
        self._heard, self._waiting = time.monotonic(), False

    def collect(self) -> Records:
        now, ticks = time.monotonic(), self._arena.collect()
        if len(ticks):
            self._heard, self._waiting = now, bool(ticks["trace"]["waiting"][-1])
            return ticks
        self.loop.check()
        self._host.check()
        if now - self._heard > self._patience and not (self._lockstep and self._waiting):
            raise RunError(f"the loop process has not ticked for {now - self._heard:.1f} s")
        return ticks

    def close(self) -> str | None:
        self.driver.dismiss()
        self.loop.dismiss()
        device_error = self._host.close()
        self.loop.end(1.0)
        os.close(self._memory)
        os.sched_setaffinity(0, self._cores)
        return device_error

    def _check_start(self) -> None:
        self._host.check_start()
        self.loop.check()
