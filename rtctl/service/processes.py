"""The live rig: a loop process and a driver process, joined by ZeroMQ."""

import os
import shutil
import tempfile
import time
from dataclasses import astuple

import zmq

from rtctl.control.plan import Plan
from rtctl.loop.arena import DESK, Arena, Sizes, new_memory
from rtctl.loop.body import LOCKSTEP_SILENCE_S
from rtctl.plan.homing import MOVE_GAIN_ROWS, MOVE_ROWS
from rtctl.plan.setup import Runnable
from rtctl.service.child import Child
from rtctl.service.rig import commission
from rtctl.service.sensors import feeds, start_sensor
from rtctl_drivers import handshake
from rtctl_drivers.driver import Description
from rtctl_drivers.realtime import choose_placement
from rtctl_drivers.sockets import CONTROLLER, Address, open_socket
from rtctl_drivers.supervisor import LOWERING_S
from rtctl_safety.compiled import Records
from rtctl_safety.errors import RunError
from rtctl_safety.modes import Event

RING_S = 20.0  # how long the recorder may be held up, by a slow disk say, before the rig stops
MAX_RING_ROWS = 60_000
START_S = 180.0  # a cold cache on a slow, busy machine
SILENCE_S = 1.0
SOCKET_PATH_BYTES = 60  # the folder's share of the 107 that an ipc:// path may have
STOPS_OFFSET = 8 * (DESK.names or ()).index("stops")  # the desk comes first in the arena, and is all words


class ProcessRig:
    """The children start at once, and import and compile while the service plans."""

    def __init__(self, lockstep: bool) -> None:
        self._lockstep, self._placement = lockstep, choose_placement(lockstep)
        self._memory, self._folder = new_memory(), ""
        self.stop_counter: tuple[int, int] | None = self._memory, STOPS_OFFSET
        self.loop = Child("loop", "rtctl.loop", [self._memory])
        self.driver = Child("driver", "rtctl_drivers")
        self.sensors: list[Child] = []
        self._cores = os.sched_getaffinity(0)
        self._stop_time = 0.0

    def connect(self, planned: Runnable, seed: int) -> Description:
        link, self._folder = planned.setup.link, _private_folder()
        sensors, reporting = planned.setup.sensors, feeds(planned.setup.sensors, self._folder)
        for sensor, (endpoint, _) in zip(sensors, reporting, strict=True):
            self.sensors.append(start_sensor(sensor, planned.setup.folder, endpoint))
        self._address = Address(f"ipc://{self._folder}/driver")
        if link is not None:
            self._address = Address(link.endpoint, str(link.keys) if link.keys else None)
        setup = {
            "address": astuple(self._address),
            "placement": self._placement,
            "runtime_folder": self._folder,
            "sensors": reporting,
        }
        self.driver.tell(setup | {"commission": commission(planned, seed).to_message()})
        self._heard = time.monotonic()
        with open_socket(self._address, CONTROLLER, zmq.REQ) as socket:
            return handshake.ask_description(socket, self._check_start)

    def start(self, planned: Runnable) -> list[str]:
        setup = planned.setup
        limits, wiring = setup.limits, setup.wiring
        self._heard, self._stop_time = time.monotonic(), limits.rig.stop_time
        while not all(sensor.news.get("ready") for sensor in self.sensors):
            self._check_start()
            time.sleep(0.002)
        with open_socket(self._address, CONTROLLER, zmq.REQ) as socket:
            handshake.configure(socket, limits, self._lockstep, self._check_start)
        rows = max(MOVE_ROWS, setup.plan_rows), max(MOVE_GAIN_ROWS, setup.gain_rows)
        ring = min(round(RING_S / limits.rig.period), MAX_RING_ROWS)
        sizes = Sizes(
            len(limits.measured), len(limits.commanded), *rows, ring, len(limits.signals), wiring.states, wiring.legs
        )
        self._arena = Arena(sizes, self._memory)
        self.loop.tell(
            {
                "arena": self._memory,
                "sizes": sizes,
                "limits": limits._asdict(),
                "wiring": wiring._asdict(),
                "address": astuple(self._address.for_frames()),
                "placement": self._placement,
                "lockstep": self._lockstep,
            }
        )
        while not (self._arena.shared.desk.written and "refused" in self.loop.news.keys() & self.driver.news):
            self._check_start()
            time.sleep(0.002)
        self._heard, self._waiting = time.monotonic(), True
        self._patience = 1.5 * LOCKSTEP_SILENCE_S if self._lockstep else SILENCE_S + 2 * limits.rig.watchdog
        if not self._lockstep and len(self._cores) > 1:
            os.sched_setaffinity(0, self._cores - {self._placement.core})
        return list(dict.fromkeys(self.loop.news["refused"] + self.driver.news["refused"]))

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
        self.driver.check()
        if now - self._heard > self._patience and not (self._lockstep and self._waiting):
            raise RunError(f"the loop process has not ticked for {now - self._heard:.1f} s")
        return ticks

    def close(self) -> str | None:
        self.driver.dismiss()
        self.loop.dismiss()
        self.driver.end(self._stop_time + LOWERING_S[1] + 2.0)
        for child in (self.loop, *self.sensors):
            child.end(1.0)
        os.close(self._memory)
        shutil.rmtree(self._folder, ignore_errors=True)
        os.sched_setaffinity(0, self._cores)
        return self.driver.news.get("device_error") or None

    def _check_start(self) -> None:
        for child in (self.driver, self.loop, *self.sensors):
            child.check()
        if time.monotonic() - self._heard > START_S:
            raise RunError(f"the driver did not answer at {self._address.endpoint} within {START_S:.0f} s")


def _private_folder() -> str:
    """Only the user can open it. A long temporary path would not leave room for a socket's name."""
    parent = tempfile.gettempdir()
    return tempfile.mkdtemp(prefix="rtctl-", dir=parent if len(os.fsencode(parent)) < SOCKET_PATH_BYTES else "/tmp")
