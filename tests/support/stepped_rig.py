"""A simulated rig in this process, with a clock that runs through holds and faults that begin at any moment."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import Planned, plan_experiment
from rtctl.planning.simulation.runner import Runner
from rtctl.realtime.control.plan import Plan
from rtctl.service.recording.settling import hold_after
from rtctl.service.rig.rig import driver_config
from rtctl.service.tasks.trials.pilot import first_move
from rtctl_safety.compiled import Records
from rtctl_safety.modes import Event, Mode
from tests.support.stepped_host import FlakySimulator, HostedRunner

LONGEST_MOVE_S = 30.0
NEVER = {"trial": 2**31, "time_s": 0.0}


def plan(experiment: Path) -> Planned:
    return plan_experiment(experiment, load_experiment(experiment))


class SteppedRig:
    def __init__(
        self, planned: Planned, seed: int = 0, faults: Any = (), hosted: bool = False, **settings: Any
    ) -> None:
        """`faults` are entries of `driver.faults` without their times: `inject` begins them.

        A `hosted` rig is slower, and its driver's calls can be made to raise.
        """
        order = driver_config(planned, seed)
        settings["faults"] = [NEVER | fault for fault in faults]
        self.planned, self.simulator = planned, FlakySimulator(replace(order, settings=order.settings | settings))
        limits, limp = planned.limits, self.simulator.describe().unaided == "limp"
        self.runner = HostedRunner(limits, self.simulator) if hosted else Runner(limits, self.simulator, limp)
        self._pieces = [self.runner.run(1)]

    @property
    def ticks(self) -> Records:
        self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    @property
    def last(self) -> Any:
        return self._pieces[-1][-1]

    @property
    def now(self) -> float:
        return float(self.last["sample"]["head"]["time"])

    @property
    def fault(self) -> int:
        return int(self.last["command"]["head"]["fault"]["code"])

    @property
    def is_released(self) -> bool:
        return bool(self.simulator.plant.body.head.released)

    def arm(self) -> Records:
        self._play(Event.ARM, first_move(self.planned, self.last, self.planned.baseline))
        return self.finish()

    def begin_trial(self, index: int = 0) -> None:
        self._play(Event.RUN, self.planned.cycle.plan(self.planned.baseline, self.planned.limits, index))

    def inject(self, index: int = 0, after_s: float = 0.0) -> None:
        self.simulator.plant.faults["began"][index] = self.now + after_s

    def break_call(self, call: str, seconds: float) -> None:
        """The driver's method of that name raises for `seconds`, from the next time that it is called."""
        left = max(1, round(seconds / self.planned.experiment.period))

        def fails(name: str) -> bool:
            nonlocal left
            left -= name == call
            return name == call and left >= 0

        self.simulator.fails = fails

    def scale_gains(self, factor: float) -> None:
        """Of the move under way, or of the hold."""
        if self.last["trace"]["mode"] == Mode.HOLDING:
            self._play(Event.HOME, hold_after(self._plan))
        self._plan.gains[:] *= factor

    def finish(self) -> Records:
        """Until the move or the stop is over."""
        return self._run(LONGEST_MOVE_S, linger=False)

    def wait(self, seconds: float) -> Records:
        return self._run(seconds, linger=True)

    def _play(self, event: Event, plan: Plan) -> None:
        self._plan = plan
        self.runner.order(event, plan)

    def _run(self, seconds: float, linger: bool) -> Records:
        ticks = self.runner.run(max(1, round(seconds / self.planned.experiment.period)), linger).copy()
        self._pieces += [ticks] if len(ticks) else []
        return ticks


def true_motion(ticks: Records) -> tuple[Any, Any, Any]:
    """Times, true positions, and the commands that the drive received."""
    sample = ticks["sample"]
    return sample["head"]["time"], sample["truth"]["positions"]["value"], sample["applied"]["value"]
