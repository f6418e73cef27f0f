"""Plays a command in closed loop on a model, and on the set of models that stands for what is not known."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.stepping import Stepper
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.runner import Runner
from rtctl.realtime.control.plan import Stage
from rtctl_drivers.frames import Frame
from rtctl_drivers.sim.injection import SCHEDULED
from rtctl_drivers.sim.physics import new_body, physics_step
from rtctl_drivers.sim.plant import new_plant
from rtctl_safety.compiled import Matrix, Records, Vector
from rtctl_safety.gate import Rehearsal
from rtctl_safety.limits import Limits
from rtctl_safety.modes import Event

PIECE_TICKS = 400
MET = 1e-3  # of the widest gap between two rehearsals
_SCALED = ("body_mass", "body_subtreemass", "body_inertia", "dof_armature", "dof_frictionloss", "dof_damping")


class Start(NamedTuple):
    """How the rig is held when a trial begins."""

    position: Vector
    command: Vector


def model_set(model: Model, period: float, spread: float) -> list[Model]:
    """The model and its two worst neighbours: light and late has least margin, heavy and early least authority."""
    light = model.variant(f"lighter and later {model.name}", delay=1.25 * model.delay + 0.5 * period)
    heavy = model.variant(f"heavier and earlier {model.name}", delay=0.75 * model.delay)
    for variant, factor in ((light, 1 - spread), (heavy, 1 + spread)):
        for name in _SCALED:
            getattr(variant.physics, name)[:] *= factor
    return [model, light, heavy]


def rehearse(planned: Planned, model: Model, table: Matrix, start: Start) -> Rehearsal:
    return Rehearser(planned, model).play(table, start)


def forecast(name: str, measured: tuple[Matrix, Matrix], before: Rehearsal, after: Rehearsal, step: float) -> Rehearsal:
    """A trial's `measured` positions and commands, plus the simulated difference."""
    positions = measured[0] + after.positions - before.positions
    commands = measured[1] + after.commands - before.commands
    return Rehearsal(name, positions, np.gradient(positions, step, axis=0), commands)


class Rehearser:
    """No limit on motion stops a rehearsal: the gate judges those afterwards. `strength` scales those on torque."""

    def __init__(self, planned: Planned, model: Model, strength: float = 1.0) -> None:
        self._name, self._step, self._limits = model.name, planned.cycle.step, _without_trips(planned.limits)
        for name in () if planned.actuation.is_servoed else ("lower", "upper", "fall", "rise"):
            self._limits.commanded[name] *= strength
        self._plan = planned.cycle.plan(planned.baseline, self._limits)
        self._settling = max(1, round(self._plan.head.settle / self._step))
        self._plan.head.settle = self._settling * self._step
        self._rig = _ModelPlant(model, self._step, planned.names)

    def play(self, table: Matrix, start: Start, usual: Rehearsal | None = None) -> Rehearsal:
        """One row for each of the table's.

        `usual` is the same table from another start. Once the two have met, the rest is taken from it.
        """
        positions, commands = np.full(self._plan.targets.shape, np.nan), np.zeros(table.shape)  # NaN: it diverged
        done, widest = 0, 0.0
        for ticks, playing in self._pieces(table, start):
            rows = slice(done, done := done + int(playing.sum()))
            positions[rows] = ticks["sample"]["readings"]["value"][playing]
            commands[rows] = ticks["command"]["values"]["value"][playing]
            if usual is not None and done:
                gap = np.abs(positions[rows] - usual.positions[rows]).max(initial=0.0)
                widest = max(widest, gap)
                if gap < MET * widest and playing.all():
                    positions[done:], commands[done:] = usual.positions[done:], usual.commands[done:]
                    break
        return Rehearsal(self._name, positions, np.gradient(positions, self._step, axis=0), commands)

    def _pieces(self, table: Matrix, start: Start) -> Iterator[tuple[Records, Vector]]:
        """Ticks, few enough to stay in the processor's cache, and which of them play the table."""
        self._plan.inputs["feedforward"], self._rig.position = table, start.position
        runner = Runner(self._limits, self._rig)
        runner.hold(self._plan, start.command)
        runner.order(Event.RUN, self._plan)
        for left in range(len(table) + self._settling, 0, -PIECE_TICKS):
            ticks = runner.run(min(left, PIECE_TICKS))
            stages = ticks["trace"]["stage"]
            yield ticks, (stages > Stage.SETTLE.value) & (stages < Stage.STOP.value)


def _without_trips(limits: Limits) -> Limits:
    wide = Limits(*(part.copy() for part in limits))
    wide.measured["lower"] = -np.inf
    for name in ("upper", "speed", "tracking", "frozen"):
        wide.measured[name] = np.inf
    wide.commanded["continuous"] = np.inf
    wide.rig.box_lower, wide.rig.box_upper = (-np.inf,) * 3, (np.inf,) * 3
    return wide._replace(chain=wide.chain[:0], signals=wide.signals[:0])


class _ModelPlant:
    def __init__(self, model: Model, period: float, sensed: list[str]) -> None:
        self._sensed = [model.mechanism.names.index(name) for name in sensed]
        self._model, self._period, options = model, period, model.physics.opt
        # Euler's rule takes a servo's damping explicitly, which diverges on a joint that is fitted as light.
        implicit = model.servo.damping.any() and options.integrator == int(mujoco.mjtIntegrator.mjINT_EULER)
        step = max(options.timestep, min(period, 0.001))
        stepper = Stepper(model.physics, step, "CONTACT", "LIMIT", "ISLAND", implicit=bool(implicit))
        self._physics, self._data = stepper.physics, stepper.data
        self.position = self._data.qpos[self._sensed]

    def attach(self, sample: Frame, command: Frame) -> None:
        model, period = self._model, self._period
        mujoco.mj_resetData(self._physics, self._data)
        self._data.qpos[self._sensed] = self.position
        # Holding a command for a period delays it by half of one, and MuJoCo's step gives half of its own back.
        delay = max(0.0, model.delay - (period - physics_step(self._physics, period)) / 2)
        body = new_body(model.mechanism, self._physics, self._data, period, delay, model.lag)
        if body.motors["is_torque"].all():  # the controller's own limits are the tighter ones
            body.motors["lower"], body.motors["upper"] = -np.inf, np.inf
            for name in ("actuator_ctrllimited", "actuator_forcelimited", "jnt_actfrclimited"):
                getattr(self._physics, name)[:] = False
        self.plant = new_plant(body, self._sensed, np.zeros(0, SCHEDULED), period, sample, command)
