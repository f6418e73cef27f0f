"""Simulates a model from knot to knot, and differentiates that.

A state is (positions, velocities, torques), and an input is the torques' change up to the next knot.
"""

from typing import NamedTuple

import numpy as np

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.stepping import Stepper
from rtctl_drivers.frames import copy_into
from rtctl_native.kernels import solver
from rtctl_native.mujoco_calls import address, mujoco_function
from rtctl_safety.compiled import Matrix, Vector

_mj_step = mujoco_function("mj_step")

NUDGE = 1e-6


class Engine(NamedTuple):
    model: int
    data: int
    qpos: Vector
    qvel: Vector
    ctrl: Vector
    substeps: int


class Box(NamedTuple):
    """Bounds on the torques, then on their changes."""

    lower: Vector
    upper: Vector


class Shot(NamedTuple):
    states: Matrix  # at each knot
    inputs: Matrix


class Shooter:
    def __init__(self, model: Model, step: float, substeps: int) -> None:
        self._stepper = Stepper(model.smooth[0], step / substeps, "AUTORESET", implicit=True)
        physics, data = self._stepper.physics, self._stepper.data
        self.engine = Engine(address(physics), address(data), data.qpos, data.qvel, data.ctrl, substeps)


@solver
def shoot(engine: Engine, around: Shot, gains: Matrix, box: Box, path: Matrix) -> Shot:
    """Follow `around` from its first state, with feedback and within the box. `path` gets every substep's pose."""
    shot, motors = Shot(around.states.copy(), around.inputs.copy()), around.inputs.shape[1]
    for knot in range(len(shot.inputs)):
        state, change = shot.states[knot], shot.inputs[knot]
        for motor in range(motors):
            for index in range(len(state)):
                change[motor] -= gains[knot, motor, index] * (state[index] - around.states[knot, index])
            torque = state[len(state) - motors + motor]
            least, most = (
                max(box.lower[motor] - torque, box.lower[motors + motor]),
                min(box.upper[motor] - torque, box.upper[motors + motor]),
            )
            change[motor] = min(max(change[motor], least), most)
        _advance(engine, state, change, shot.states[knot + 1], path[knot * engine.substeps :])
    return shot


@solver
def differentiate(engine: Engine, shot: Shot) -> Matrix:
    """[A B] at each knot, by forward differences."""
    knots, states, motors = len(shot.inputs), shot.states.shape[1], shot.inputs.shape[1]
    slopes, after = np.empty((knots, states, states + motors)), np.empty(states)
    nudged, unused = np.empty(states + motors), np.empty((engine.substeps, len(engine.qpos)))
    for knot in range(knots):
        for column in range(states + motors):
            copy_into(nudged, copy_into(nudged, 0, shot.states[knot]), shot.inputs[knot])
            nudged[column] += NUDGE
            _advance(engine, nudged[:states], nudged[states:], after, unused)
            for row in range(states):
                slopes[knot, row, column] = (after[row] - shot.states[knot + 1, row]) / NUDGE
    return slopes


@solver
def _advance(engine: Engine, state: Vector, change: Vector, after: Vector, path: Matrix) -> None:
    joints = len(engine.qpos)
    copy_into(engine.qpos, 0, state[:joints])
    copy_into(engine.qvel, 0, state[joints : 2 * joints])
    for substep in range(engine.substeps):
        copy_into(path[substep], 0, engine.qpos)
        for motor in range(len(change)):
            engine.ctrl[motor] = state[2 * joints + motor] + change[motor] * substep / engine.substeps
        _mj_step(engine.model, engine.data)
    place = copy_into(after, copy_into(after, 0, engine.qpos), engine.qvel)
    for motor in range(len(change)):
        after[place + motor] = state[place + motor] + change[motor]
