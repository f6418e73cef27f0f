"""Inverse dynamics and linearisation along a motion."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import uniform_filter1d

from rtctl_drivers.mechanism import Mechanism
from rtctl_native.kernels import kernel
from rtctl_native.mujoco_calls import address, mujoco_function
from rtctl_safety.compiled import Matrix, Vector

_mj_inverse = mujoco_function("mj_inverse")

NUDGE = 1e-6


class Trajectory(NamedTuple):
    """Rows by joints."""

    positions: Matrix
    velocities: Matrix
    accelerations: Matrix

    def rows(self, index: Any) -> "Trajectory":
        return Trajectory(*(table[index] for table in self))

    def slowed(self, factor: float) -> "Trajectory":
        return Trajectory(self.positions, self.velocities / factor, self.accelerations / factor**2)


class Linearisation(NamedTuple):
    """mass δq'' + damping δq' + stiffness δq = drive δcommand, at each row. A servo's own gains are in it."""

    mass: Matrix
    damping: Matrix
    stiffness: Matrix
    drive: Matrix  # joints by commands; the same at every row

    def state_space(self) -> tuple[Matrix, Matrix]:
        """A and B in continuous time, for the state (positions, velocities)."""
        rows, joints = self.mass.shape[:2]
        inverse = np.linalg.inv(self.mass)
        a, b = np.zeros((rows, 2 * joints, 2 * joints)), np.zeros((rows, 2 * joints, self.drive.shape[1]))
        a[:, :joints, joints:] = np.eye(joints)
        a[:, joints:, :joints], a[:, joints:, joints:] = -inverse @ self.stiffness, -inverse @ self.damping
        b[:, joints:] = inverse @ self.drive
        return a, b


class Servo(NamedTuple):
    """An actuator's force is gain * command - stiffness * position - damping * velocity."""

    gain: Vector
    stiffness: Vector
    damping: Vector


@dataclass(frozen=True)
class Model:
    """A named model of the rig. A command acts `delay` after its sample, through a first-order `lag`."""

    name: str
    mechanism: Mechanism
    physics: Any  # an MjModel: the mechanism's, or a variant of it
    delay: float
    lag: float = 0.0

    @property
    def driven(self) -> list[int]:
        return list(self.mechanism.driven)

    @cached_property
    def smooth(self) -> tuple[Any, Any]:
        """A copy without dry friction, limits and contacts, whose kinks ruin finite differences."""
        model = copy.copy(self.physics)
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT | mujoco.mjtDisableBit.mjDSBL_SENSOR)
        model.opt.enableflags = 0
        model.opt.integrator = int(mujoco.mjtIntegrator.mjINT_EULER)
        return model, mujoco.MjData(model)

    @cached_property
    def servo(self) -> Servo:
        model = self.physics
        actuators = [list(model.actuator_ctrladr).index(control) for control in self.mechanism.controls]
        biased = model.actuator_biastype[actuators, None] != int(mujoco.mjtBias.mjBIAS_NONE)
        return Servo(model.actuator_gainprm[actuators, 0], *(-model.actuator_biasprm[actuators, 1:3] * biased).T)

    def variant(self, name: str, **changes: Any) -> "Model":
        """A model whose `physics` may be changed before its first use."""
        return replace(self, name=name, physics=copy.copy(self.physics), **changes)

    def smooth_forces(self, motion: Trajectory) -> Matrix:
        """What each joint needs for `motion`, dry friction aside."""
        model, data = self.smooth
        tables = [np.ascontiguousarray(table, float) for table in motion]
        forces = np.empty_like(tables[0])
        state = (data.qpos, data.qvel, data.qacc)
        _inverse(address(model), address(data), state, data.qfrc_inverse, Trajectory(*tables), forces)
        return forces

    def gravity(self, positions: Matrix) -> Matrix:
        """What the driven joints need to stand still: gravity and springs."""
        still = np.zeros_like(positions)
        return self.smooth_forces(Trajectory(positions, still, still))[:, self.driven]

    def commands(self, motion: Trajectory, friction_rows: int) -> Matrix:
        """What to command for `motion`. Dry friction turns round over `friction_rows`, as no drive can step."""
        friction = uniform_filter1d(self.dry_friction(motion.velocities), friction_rows | 1, axis=0, mode="nearest")
        forces = (self.smooth_forces(motion) + friction)[:, self.driven]
        positions, velocities = motion.positions[:, self.driven], motion.velocities[:, self.driven]
        return (forces + self.servo.stiffness * positions + self.servo.damping * velocities) / self.servo.gain

    @cached_property
    def creep_damping(self) -> Vector:
        """MuJoCo's dry friction is a damper of this stiffness, until it reaches its limit at a very low speed."""
        physics = self.physics
        least, most = physics.dof_solimp[:, 0], physics.dof_solimp[:, 1]
        return least / (1 - least) * 2 / (most * np.abs(physics.dof_solref[:, 0])) / physics.dof_invweight0

    def dry_friction(self, velocities: Matrix) -> Matrix:
        return np.clip(self.creep_damping * velocities, -self.physics.dof_frictionloss, self.physics.dof_frictionloss)

    def linearise(self, motion: Trajectory) -> Linearisation:
        model, data = self.smooth
        rows, joints = motion.positions.shape
        slopes = np.empty((3, rows, joints, joints))
        for row in range(rows):
            data.qpos[:], data.qvel[:], data.qacc[:] = (table[row] for table in motion)
            mujoco.mjd_inverseFD(model, data, NUDGE, False, *slopes[:, row], None, None, None, None)
        stiffness, damping, mass = np.ascontiguousarray(slopes.swapaxes(2, 3))  # MuJoCo gives them transposed
        stiffness[:, self.driven, self.driven] += self.servo.stiffness
        damping[:, self.driven, self.driven] += self.servo.damping
        return Linearisation(mass, damping, stiffness, np.eye(joints)[:, self.driven] * self.servo.gain)

    def driven_inertia(self, positions: Matrix) -> Matrix:
        """The inertia that the motors feel while the other joints swing freely, at each row."""
        still = np.zeros_like(positions)
        inverse = np.linalg.inv(self.linearise(Trajectory(positions, still, still)).mass)
        return np.linalg.inv(inverse[:, self.driven][:, :, self.driven])


@kernel
def _inverse(
    model: int,
    data: int,
    state: tuple[Vector, Vector, Vector],
    result: Vector,
    motion: Trajectory,
    forces: Matrix,
) -> None:
    for row in range(len(forces)):
        for joint in range(len(result)):
            for order in range(3):
                state[order][joint] = motion[order][row, joint]
        _mj_inverse(model, data)
        for joint in range(len(result)):
            forces[row, joint] = result[joint]
