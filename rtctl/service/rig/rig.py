"""What the service needs of a rig, and the rig that runs inside the service's own process."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

from rtctl.planning.plan.setup import Runnable
from rtctl.planning.simulation.driver_runner import DriverRunner
from rtctl.planning.simulation.runner import Runner
from rtctl.realtime.control.plan import Plan
from rtctl_drivers.driver import Description, DriverConfig
from rtctl_drivers.host import Report
from rtctl_drivers.registry import anchor, find_driver, is_users_own
from rtctl_drivers.remote import REMOTE
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError
from rtctl_safety.modes import Event

CHUNK_TICKS = 2000
SIMULATORS = ("sim", "sim-ankle")  # compiled into the in-process runner


class Rig(Protocol):
    stop_counter: tuple[int, int] | None  # descriptor and offset of a word that any process raises to order a stop

    def connect(self, planned: Runnable, seed: int) -> Description:
        """Shake hands. Nothing is powered."""

    def start(self, planned: Runnable) -> list[str]:
        """Let ticks flow, with the rig disabled. Returns what the system refused."""

    def order(self, event: Event, plan: Plan | None = None) -> None:
        """A plan may be given only while the controller waits. A stop may be ordered at any time."""

    def collect(self) -> Records:
        """The ticks since the last call. Raises RunError if there will be no more."""

    def close(self) -> str | None:
        """Leaves the rig stopped. Returns what the device said if it failed."""


def driver_config(planned: Runnable, seed: int) -> DriverConfig:
    setup = planned.setup
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed should be a whole number from 0, not {seed}")
    if setup.driver is None:
        raise InputError("there is no [driver] table, so there is nothing to run on")
    if setup.driver["kind"] == REMOTE and setup.link is None:
        raise InputError("a remote driver needs link.endpoint, where it is served")
    if setup.driver["kind"] == REMOTE and setup.sensors:
        raise InputError("sensors report to the driver's process, so [[sensors]] cannot go with a remote driver")
    watchdog = float(setup.limits.rig.watchdog)
    settings = setup.driver | {"kind": anchor(setup.driver["kind"], setup.folder)}
    return DriverConfig(settings, str(setup.folder), setup.wanted, setup.first_pose, watchdog, seed)


def preview(planned: Runnable) -> Description | None:
    """Checks the driver's settings, and describes the device if that can be done without opening it."""
    if planned.setup.driver is None:
        return None
    order = driver_config(planned, 0)
    return find_driver(order.settings["kind"]).preview(order)


class InProcessRig:
    """A simulated driver in lockstep with no processes and no wire. It gives the same trials, faster."""

    stop_counter: tuple[int, int] | None = None

    def __init__(self) -> None:
        self._closing, self._report = ExitStack(), Report()

    def connect(self, planned: Runnable, seed: int) -> Description:
        order = driver_config(planned, seed)
        kind = order.settings["kind"]
        self._is_compiled = kind in SIMULATORS
        if self._is_compiled or (is_users_own(kind) and ((seen := preview(planned)) is None or seen.simulated)):
            self._simulator: Any = find_driver(kind)(order)
            self._closing.callback(self._simulator.close)
            self._closing.callback(self._simulator.stop)
            if (device := self._simulator.describe()).simulated:
                return device
        raise InputError(f"only a simulated driver runs in this process, and {kind} is not one")

    def start(self, planned: Runnable) -> list[str]:
        setup, limp = planned.setup, self._simulator.describe().unaided == "limp"
        self._runner: Runner | DriverRunner
        self._advance: Callable[[int], Records]
        if self._is_compiled:
            self._runner = Runner(setup.limits, self._simulator, limp, setup.controller_settings)
            self._advance = self._runner.run
        else:
            self._runner = DriverRunner(setup.limits, self._simulator, setup.controller_settings, self._report)
            self._advance = self._runner.advance
        self._orders: list[tuple[Event, Plan | None]] = []
        return []

    def order(self, event: Event, plan: Plan | None = None) -> None:
        self._orders.append((event, plan))

    def collect(self) -> Records:
        while self._orders:
            self._runner.order(*self._orders.pop(0))
        return self._advance(CHUNK_TICKS)

    def close(self) -> str | None:
        try:
            self._closing.close()
        except Exception as error:  # the run's own ending must still be recorded
            return self._report.device_error or str(error)
        return self._report.device_error or None
