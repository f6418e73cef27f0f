"""The driver of the simulated ankle device and of the walker who wears it."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig
from rtctl_drivers.frames import Frame, Sample, command_layout, sample_layout
from rtctl_drivers.section import NonNegative, Positive, Section, read_section
from rtctl_drivers.sim import ankle, gait
from rtctl_drivers.sim.simulator import DEVICE_TIMEOUT
from rtctl_safety.compiled import Vector, blank

SIDES = ("right", "left")
RATE_HZ = 1000.0
Stride = Annotated[int, Field(ge=1, lt=gait.STRIDES)]


class Mishap(Section):
    kind: Literal["stumble", "stop", "missed_event", "doubled_event"]
    stride: Stride
    duration_s: Positive = 3.0  # of a stop


class WearableSettings(Section):
    kind: Literal["sim-ankle"]
    legs: Literal[1, 2] = 1
    stiffness_scale: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    command_delay_s: Annotated[float, Field(ge=0, le=0.1)] = 0.006
    mishaps: list[Mishap] = Field(default_factory=list)
    press_stop_at_s: NonNegative | None = None
    cut_stop_at_s: NonNegative | None = None


class Wearable(Driver):
    """A simulated ankle device, on a simulated person who walks."""

    def __init__(self, config: DriverConfig) -> None:
        self._config = config
        self._settings = read_section(WearableSettings, config.settings, Path(config.folder), "driver")
        self._sides = SIDES[: self._settings.legs]
        known = {f"{side}_heel": leg for leg, side in enumerate(self._sides)} | {"stop_button": ankle.STOP_BUTTON}
        self._signals = {name: known[name] for name in config.wanted.signals if name in known}
        sizes = ankle.CHANNELS * len(self._sides), len(self._sides)
        sample = Frame(sample_layout(*sizes, len(self._signals)))
        self.attach(sample, Frame(command_layout(*sizes)))  # a dry run, so that nothing compiles after arming
        self.read(sample.sample())
        self.stop()

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        return cls(config).describe()

    def describe(self) -> Description:
        kinds: tuple[tuple[str, Literal["torque", "position", "velocity"], str], ...] = (
            ("torque", "torque", "N m"),
            ("ankle", "position", "rad"),
            ("motor_speed", "velocity", "rad/s"),
        )
        measured = tuple(Channel(f"{side}_{name}", kind, unit) for side in self._sides for name, kind, unit in kinds)
        commanded = tuple(Channel(f"{side}_motor", "velocity", "rad/s") for side in self._sides)
        outputs = self._config.wanted.outputs
        return Description(measured, commanded, RATE_HZ, True, "limp", tuple(self._signals), outputs)

    def attach(self, sample: Frame, command: Frame) -> None:
        settings, legs, random = self._settings, len(self._sides), np.random.default_rng(self._config.seed)
        head, walkers, strides = blank(ankle.DEVICE), np.zeros(legs, gait.WALKER), gait.draw_strides(random, legs)
        head.stream, walkers["stream"], walkers["pace"] = random.integers(2**62), random.integers(2**62, size=legs), 1.0
        head.period, head.sane, head.timeout = 1 / RATE_HZ, 1, DEVICE_TIMEOUT * self._config.watchdog_s
        head.stiffness, head.delay_steps = (
            ankle.STIFFNESS * settings.stiffness_scale,
            round(settings.command_delay_s * RATE_HZ),
        )
        head.press_at, head.cut_at = (
            math.inf if at is None else at for at in (settings.press_stop_at_s, settings.cut_stop_at_s)
        )
        for mishap in settings.mishaps:
            field = {"stumble": "stumbles", "stop": "stops_for", "missed_event": "unsensed", "doubled_event": "doubled"}
            whose = slice(None) if mishap.kind in ("stumble", "stop") else 0
            strides[field[mishap.kind]][whose, mishap.stride] = mishap.duration_s if mishap.kind == "stop" else 1
        sections = gait.wander_filter(head.period)
        self.plant = ankle.Ankle(
            head,
            np.zeros(legs, ankle.DRIVE),
            np.zeros((head.delay_steps + 1, legs)),
            walkers,
            strides,
            sections,
            np.zeros((legs, len(sections), 2)),
            np.array(list(self._signals.values()), np.int64),
            sample.row["truth"]["positions"][0].view(np.float64),
        )
        self._released, self._command = False, np.zeros(legs)

    def read(self, sample: Sample) -> bool:
        return ankle.read(self.plant, sample)

    def write(self, command: Vector) -> None:
        ankle.apply(self.plant, self._released, command)

    def stop(self) -> None:
        self._released = False
        self.write(self._command)

    def release(self) -> None:
        self._released = True
