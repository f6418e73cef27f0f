"""What the service needs of a rig, and the rig that runs inside the service's own process."""

from typing import Protocol

from rtctl.control.plan import Plan
from rtctl.plan.planner import Planned
from rtctl.simulation.runner import Runner
from rtctl_drivers.driver import Commission, Description
from rtctl_drivers.sim.simulator import Simulator
from rtctl_safety.compiled import Records
from rtctl_safety.errors import InputError
from rtctl_safety.modes import Event

CHUNK_TICKS = 2000


class Rig(Protocol):
    def connect(self, planned: Planned, seed: int) -> Description:
        """Shake hands. Nothing is powered."""

    def start(self, planned: Planned) -> list[str]:
        """Let ticks flow, with the rig disabled. Returns what the system refused."""

    def order(self, event: Event, plan: Plan | None = None) -> None:
        """A plan may be given only while the controller waits. A stop may be ordered at any time."""

    def collect(self) -> Records:
        """The ticks since the last call. Raises RunError if there will be no more."""

    def close(self) -> str | None:
        """Leaves the rig stopped. Returns what the device said if it failed."""


def commission(planned: Planned, seed: int) -> Commission:
    if planned.experiment.driver is None:
        raise InputError("there is no [driver] table, so there is nothing to run on")
    first_pose = planned.cycle.motion.positions[planned.cycle.in_motion.start].tolist()
    watchdog = float(planned.limits.rig.watchdog)
    return Commission(planned.experiment.driver, str(planned.path.parent), planned.wanted, first_pose, watchdog, seed)


class InProcessRig:
    """The simulator in lockstep with no processes and no wire. It gives the same trials, faster."""

    def connect(self, planned: Planned, seed: int) -> Description:
        self._simulator = Simulator(commission(planned, seed))  # its settings refuse any other kind
        return self._simulator.describe()

    def start(self, planned: Planned) -> list[str]:
        self._runner = Runner(planned.limits, self._simulator, self._simulator.describe().unaided == "limp")
        self._orders: list[tuple[Event, Plan | None]] = []
        return []

    def order(self, event: Event, plan: Plan | None = None) -> None:
        self._orders.append((event, plan))

    def collect(self) -> Records:
        while self._orders:
            self._runner.order(*self._orders.pop(0))
        return self._runner.run(CHUNK_TICKS)

    def close(self) -> str | None:
        return None
