"""The simulated ankle device with the product's loop, driver host, learner and gate, but with no logbook."""

import tomllib
from collections.abc import Iterator
from typing import Any

import numpy as np

from rtctl.config.continuous import ContinuousExperiment
from rtctl.config.examples import example
from rtctl.learn.update import Update
from rtctl.logbook.figures import known_rms
from rtctl.planning.simulation.runner import Runner
from rtctl.service.rig.rig import driver_config
from rtctl.service.tasks.cycles.feedback import CHANNELS
from rtctl.service.tasks.cycles.learner import LegLearner, LegMemory
from rtctl.service.tasks.cycles.planner import Gait, plan_gait
from rtctl.service.tasks.cycles.strides import Splitter, Stride
from rtctl.service.tasks.cycles.walk import CREDIT
from rtctl_drivers.section import read_section
from rtctl_drivers.sim import ankle
from rtctl_drivers.sim.wearable import Wearable
from rtctl_drivers.supervisor import decide, inspect
from rtctl_safety.compiled import Records, Vector
from rtctl_safety.errors import RunError
from rtctl_safety.faults import describe
from rtctl_safety.modes import Event

WALK = example("ankle/walk.toml")
MOST_TICKS = 4000
MODEL_FREE: dict[str, Any] = {
    "model": None,
    "feedback": {"bandwidth_rad_s": None, "proportional": 0.2, "damping": 0.5, "angle_feedforward": 1.0},
    "learning": {"lead_s": 0.03, "bandwidth_hz": 10},
    "limits": {"tracking_error": 40, "torque": [-50, 70]},
}


def ankle_gait(**tables: dict[str, Any] | None) -> Gait:
    """The packaged experiment with some keys changed. None removes a table or a key."""
    settings = tomllib.loads(WALK.read_text(encoding="utf-8"))
    for name, keys in tables.items():
        merged = settings.pop(name, {}) | (keys or {})
        if keys is not None:
            settings[name] = {key: value for key, value in merged.items() if value is not None}
    return plan_gait(WALK, read_section(ContinuousExperiment, settings, WALK.parent))


class Walker:
    """One leg, whose person has tried the stop."""

    def __init__(self, gait: Gait, seed: int) -> None:
        self.gait, self.device = gait, Wearable(driver_config(gait, seed))
        self.runner = Runner(gait.limits, self.device, True, gait.controller_settings)
        self.learner, self.tables = LegLearner(gait, 0, LegMemory()), [gait.baseline]
        self.runner.run(400, linger=True)  # the simulated person tries the stop
        self._splitter, self._armed = Splitter(1), False

    def strides(self) -> Iterator[tuple[Stride, Update]]:
        """Each valid stride, and what was learned from it."""
        while True:
            if not self._armed:
                self._perform(Event.ARM)
                self._perform(Event.RUN)
                self._splitter, self._armed = Splitter(1), True
            for stride in self._splitter.feed("", self._perform(Event.SWAP)):
                if stride.flaw() is None:
                    update = self.learner.learn(stride, self.tables.__getitem__, len(self.tables) - 1)
                    self.tables += [] if update.table is None else [update.table]
                    yield stride, update

    def errors(self, count: int) -> list[float]:
        """Each stride's true RMS torque error, in percent of the peak."""
        return [self.error(stride) for _, (stride, _) in zip(range(count), self.strides(), strict=False)]

    def error(self, stride: Stride) -> float:
        ticks, channel = stride.ticks[:-1], CHANNELS * stride.leg
        missed = ticks["sample"]["truth"]["positions"]["value"] - ticks["command"]["targets"]["value"]
        return 100 * (known_rms(missed[:, channel]) or 0.0) / self.gait.torque.max()

    def stop_at(self, phase_s: float) -> Vector:
        """Stop that far into an assisted stride. Returns the true torque from that tick on."""
        self.errors(1)
        self.runner.run(round(phase_s / self.gait.step) - 1, linger=True)
        self.runner.order(Event.STOP)
        self._armed = False
        return self.runner.run(300, linger=True)["sample"]["truth"]["positions"]["value"][:, 0]

    def go_on_without_loop(self, ticks: int) -> Vector:
        """The driver host alone, as when the loop has died. Returns the true torque."""
        host, plant, torque = self.runner._host, self.device.plant, np.zeros(ticks)
        for tick in range(ticks):
            host.sample.head.time += self.gait.step
            ankle.read(plant, host.sample)
            inspect(host)
            decide(host)
            ankle.apply(plant, bool(host.head.released), host.sample.applied)
            torque[tick] = plant.drives["torque"][0]
        return torque

    def _perform(self, event: Event) -> Records:
        self.runner.order(event, self.gait.plan(self.tables[-1], len(self.tables) - 1, [0], 1.0, CREDIT))
        ticks = self.runner.run(MOST_TICKS)
        if (fault := ticks[-1]["command"]["head"]["fault"])["code"]:
            raise RunError(f"fault: {describe(fault, self.gait.names)}")
        return ticks
