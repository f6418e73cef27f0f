"""The simulator's driver."""

import copy
from pathlib import Path

import mujoco
import numpy as np

from rtctl_drivers.driver import Description, Driver, DriverConfig, Unaided
from rtctl_drivers.frames import Frame, Sample, command_layout, sample_layout
from rtctl_drivers.mechanism import load_mechanism
from rtctl_drivers.section import per_joint, read_section
from rtctl_drivers.sim import physics, plant
from rtctl_drivers.sim.effects import joint_effects
from rtctl_drivers.sim.injection import schedule
from rtctl_drivers.sim.person import Cue
from rtctl_drivers.sim.settings import SimSettings
from rtctl_native.pinning import pin
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

DEVICE_TIMEOUT = 2.0  # watchdog periods: the device steps in only when its host has failed to


class Simulator(Driver):
    """A simulated rig, from any MuJoCo model."""

    def __init__(self, config: DriverConfig) -> None:
        self._config = config
        self._settings = settings = read_section(SimSettings, config.settings, Path(config.folder), "driver")
        wanted = config.wanted
        self._mechanism = load_mechanism(
            settings.plant, "torque" if wanted.commanded[0].kind == "torque" else "position", settings.model
        )
        names = [channel.name for channel in wanted.measured]
        for name in names:
            if name not in self._mechanism.names:
                raise InputError(
                    f"{settings.plant}: the plant has no joint {name}, only {', '.join(self._mechanism.names)}"
                )
        self._mechanism = self._mechanism.driving([channel.name for channel in wanted.commanded])
        if not self._mechanism.commanded:
            raise InputError(f"{settings.plant}: the plant drives none of the model's joints")
        self._sensed = [self._mechanism.names.index(name) for name in names]
        self._faults = schedule(settings.faults, self._mechanism, names)
        self._pose = per_joint(settings.start_position, names, "driver.start_position", config.first_pose)
        self._cues = [name for name in wanted.signals if name.upper() in Cue.__members__]
        self._compile()

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        return cls(config).describe()

    def describe(self) -> Description:
        commanded = self._mechanism.commanded
        powerless: Unaided = "brake" if self._settings.brake else "limp"
        return Description(
            measured=tuple(self._mechanism.measured[joint] for joint in self._sensed),
            commanded=commanded,
            rate_hz=self._config.wanted.rate_hz,
            simulated=True,
            unaided=powerless if commanded[0].kind == "torque" else "hold",
            signals=tuple(self._cues),
            outputs=self._config.wanted.outputs,
        )

    def attach(self, sample: Frame, command: Frame) -> None:
        settings, period = self._settings, 1 / self._config.wanted.rate_hz
        self.model = copy.copy(self._mechanism.model)
        self.data = mujoco.MjData(self.model)
        self.data.qpos[self._sensed] = self._pose
        names = [self._mechanism.names[joint] for joint in self._sensed]
        effects = joint_effects(settings, self._mechanism, names, self.data.qpos)
        delays = settings.command_delay_s, settings.torque_lag_s
        body = physics.new_body(self._mechanism, self.model, self.data, period, *delays, effects)
        body.head.has_brake = settings.brake
        body.head.timeout = DEVICE_TIMEOUT * self._config.watchdog_s
        self.plant = plant.new_plant(body, self._sensed, self._faults.copy(), period, sample, command)
        cues = np.array([Cue[name.upper()] for name in self._cues], np.int64)
        self.plant = self.plant._replace(cues=cues, events=np.array(settings.events_s, float))
        self.plant.resolutions[:] = [effects[joint]["encoder_resolution"] for joint in self._sensed]
        head = self.plant.head
        head.start_jitter, head.tempo_variation = settings.start_jitter_s, settings.tempo_variation
        head.pace_noise = settings.pace_noise_s
        head.noise, head.variation = settings.position_noise, settings.friction_variation
        head.seed = np.random.SeedSequence(self._config.seed).generate_state(1)[0]
        self._sane, self._pinned, self._pinned_body = head.base["sane"], pin(self.plant), pin(body)
        self.stop()

    def _compile(self) -> None:
        """A dry run on frames of its own, so that nothing compiles after arming."""
        sizes = len(self._sensed), len(self._mechanism.driven)
        sample = Frame(sample_layout(*sizes, len(self._cues)))
        self.attach(sample, Frame(command_layout(*sizes)))
        self.read(sample.sample())
        self.intercept()
        self.write(sample.values("applied"))

    def read(self, sample: Sample) -> bool:
        fresh = plant.read(self._pinned, sample)
        if not self._sane[0]:
            raise RuntimeError("the simulation diverged")
        return fresh

    def intercept(self) -> None:
        plant.intercept(self._pinned)

    def write(self, command: Vector) -> None:
        physics.write(self._pinned_body, command)

    def stop(self) -> None:
        physics.set_brake(self.plant.body, False)

    def release(self) -> None:
        physics.set_brake(self.plant.body, True)
