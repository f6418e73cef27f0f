"""Joints that are compliant and have no sensor. Their deflection follows from how the sensed joints move.

Each is a mode, driven by the force that it would carry if it were locked. That is exact for small deflections of one
joint at the end of a chain; inside a chain, its inertia is taken as constant.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.model.evidence import Evidence, differentiated
from rtctl.planning.model.parameters import Parameters, joint_values, parameters_of, with_parameters
from rtctl.planning.model.regressor import carries
from rtctl_drivers.mechanism import load_mechanism
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

DAMPING_RANGE, MASS_RANGE = 10.0, 2.0  # factors on either side of the file's
LEAST_DAMPING_RATIO = 0.02
GUESSES = 25


def candidate_models(path: Path, nominal: Model) -> tuple[Model, Model]:
    """The file's model, and the same with its unsensed joints locked."""
    own = nominal.mechanism
    mechanism = load_mechanism(path, own.mode, own.options)
    if [
        name for name in mechanism.names if name in own.names
    ] != own.names or mechanism.driven_names != own.driven_names:
        raise InputError(f"{path}: it needs the joints {', '.join(own.names)} in that order, and the model's motors")
    spec = mechanism.spec.copy()
    for name in mechanism.names:
        if name not in own.names:
            if mechanism.model.joint(name).stiffness[0] <= 0:
                raise InputError(f"{path}: {name} has no sensor, so give it the stiffness that you expect")
            spec.delete(spec.joint(name))
    for element in [*spec.keys, *spec.sensors]:
        spec.delete(element)
    locked = replace(own, spec=spec, model=spec.compile(), controls=mechanism.controls)
    return tuple(replace(nominal, mechanism=one, physics=one.model) for one in (mechanism, locked))  # type: ignore[return-value]


class Compliance:
    """Its values: each joint's stiffness, each one's damping, and the mass that they carry. 0 is the file's."""

    def __init__(self, whole: Model, locked: Model, evidence: Sequence[Evidence], stiffness_range: float) -> None:
        names, physics = whole.mechanism.names, whole.physics
        self._whole, self._evidence, self._range = whole, evidence, stiffness_range
        self._sensed = [names.index(name) for name in locked.mechanism.names]
        self._hidden = hidden = [joint for joint in range(len(names)) if joint not in self._sensed]
        self.names, self.size = [names[joint] for joint in hidden], 2 * len(hidden) + 1
        carried = np.logical_or.reduce(carries(physics)[hidden])
        at_the_end = not carried[physics.jnt_bodyid[self._sensed]].any()
        self.held = tuple(np.flatnonzero(carried & at_the_end).tolist())  # what they weigh is one of the values
        heavier = with_parameters(locked, "heavier", self._scaled(parameters_of(locked), 2.0), 0.0, 0.0)
        self._rigid = [heavier.smooth_forces(part.motion) - locked.smooth_forces(part.motion) for part in evidence]
        motions = [self._with_hidden(part.smoothed) for part in evidence]
        self._loads = [whole.smooth_forces(motion)[:, hidden] for motion in motions]
        slopes = [whole.linearise(motion.rows(part.rows)) for motion, part in zip(motions, evidence, strict=True)]
        self._coupling = [[table[:, self._sensed][:, :, hidden] for table in one[2::-1]] for one in slopes]
        self._inertia = np.concatenate([one.mass[:, hidden, hidden] for one in slopes]).mean(axis=0)
        self._spring = physics.jnt_stiffness[hidden]
        self._gravity = np.concatenate([one.stiffness[:, hidden, hidden] for one in slopes]).mean(axis=0) - self._spring
        self._damper = np.maximum(
            physics.dof_damping[hidden], 2 * LEAST_DAMPING_RATIO * np.sqrt(self._spring * self._inertia)
        )

    def guesses(self, values: Vector) -> Iterator[Vector]:
        for joint in range(len(self._hidden)):
            for stiffness in np.linspace(-1, 1, GUESSES):
                yield np.where(np.arange(self.size) == joint, stiffness, values)

    def meaning(self, values: Vector) -> dict[str, float]:
        stiffness, damping, mass = self._physical(values)
        found = {f"{name}.stiffness": mass * value for name, value in zip(self.names, stiffness, strict=True)}
        found |= {f"{name}.damping": mass * value for name, value in zip(self.names, damping, strict=True)}
        return found | {f"{self.names[0]}.carried_mass_factor": mass}

    def forces(self, log: int, values: Vector) -> Matrix:
        """What the sensed joints need beyond the locked model."""
        deflection, mass = self._deflection(log, values).rows(self._evidence[log].rows), self._physical(values)[2]
        swinging = sum(np.matvec(table, part) for table, part in zip(self._coupling[log], deflection, strict=True))
        return (mass - 1) * self._rigid[log] + mass * swinging

    def motion(self, log: int, values: Vector) -> Trajectory:
        """Of all joints, at every row."""
        motion = self._with_hidden(self._evidence[log].smoothed)
        for table, deflection in zip(motion, self._deflection(log, values), strict=True):
            table[:, self._hidden] += deflection
        return motion

    def model(self, locked: Model, values: Vector) -> Model:
        """The fitted `locked` model, with these joints set free."""
        (stiffness, damping, mass), joints = self._physical(values), joint_values(self._whole)
        for name, fitted in joint_values(locked).items():
            joints[name][self._sensed] = fitted
        joints["stiffness"][self._hidden], joints["damping"][self._hidden] = mass * stiffness, mass * damping
        joints["preload"][self._hidden] *= mass * stiffness / self._spring
        joints["armature"][self._hidden] *= mass
        whole = self._scaled(parameters_of(locked), mass)._replace(**joints)
        return with_parameters(self._whole, locked.name, whole, locked.delay, locked.lag)

    def _physical(self, values: Vector) -> tuple[Vector, Vector, float]:
        """Stiffness and damping are for the file's mass."""
        stiffness, damping = values[:-1].reshape(2, -1)
        mass = float(MASS_RANGE ** values[-1]) if self.held else 1.0
        return self._spring * self._range**stiffness, self._damper * DAMPING_RANGE**damping, mass

    def _deflection(self, log: int, values: Vector) -> Trajectory:
        """By the bilinear transform, warped so that the resonance keeps its frequency."""
        (springs, dampers, _), step, loads = self._physical(values), self._evidence[log].step, self._loads[log]
        deflections = np.empty_like(loads)
        for joint, (inertia, damper) in enumerate(zip(self._inertia, dampers, strict=True)):
            stiffness = max(springs[joint] + self._gravity[joint], 0.1 * springs[joint])
            frequency = math.sqrt(stiffness / inertia)
            rate = frequency / math.tan(min(frequency * step / 2, 1.4))
            below = np.array([[1, 1, 1], [-2, 0, 2], [1, -1, 1]]) @ [inertia * rate**2, damper * rate, stiffness]
            load = loads[:, joint]
            deflections[:, joint] = -load[0] / stiffness - lfilter([1, 2, 1], below, load - load[0])
        return differentiated(deflections, step)

    def _scaled(self, values: Parameters, factor: float) -> Parameters:
        factors = np.where(np.isin(np.arange(len(values.mass)), self.held), factor, 1.0)
        return values._replace(mass=values.mass * factors, inertia=values.inertia * factors[:, None, None])

    def _with_hidden(self, motion: Trajectory) -> Trajectory:
        whole = np.zeros((3, len(motion.positions), self._whole.physics.nv))
        whole[0] = self._whole.physics.qpos0
        whole[:, :, self._sensed] = motion
        return Trajectory(*whole)
