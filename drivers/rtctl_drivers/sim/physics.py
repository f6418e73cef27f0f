"""The simulated device: dead time, torque lag, a holding brake, drivetrains and MuJoCo's step."""

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from rtctl_drivers.mechanism import Mechanism
from rtctl_drivers.sim.drivetrain import Drivetrains, engage, follow
from rtctl_drivers.sim.effects import Effects, new_drivetrains
from rtctl_native.kernels import kernel, kernel_part
from rtctl_native.mujoco_calls import address, mujoco_function
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, Vector, blank, record

_mj_step = mujoco_function("mj_step")

BRAKE_STRENGTH = 2.0  # of the motor's limit: it must win against a motor at full torque
BRAKE_IMPEDANCE = 0.9999  # MuJoCo's usual dry friction is soft, and a brake like that would creep
CATCH_UP_S = 0.25  # the most that one call simulates, so that a slow plant cannot take a core for ever

BODY = record(
    model=WHOLE,
    data=WHOLE,
    step=REAL,
    steps=WHOLE,
    delay_steps=REAL,
    decay=REAL,  # of the lag, over one step
    mean_decay=REAL,  # averaged over that step
    has_brake=WHOLE,
    released=WHOLE,
    timeout=REAL,  # the device stops by itself when nothing is written for this long
    written_at=REAL,
)
MOTOR = record(
    joint=WHOLE,
    control=WHOLE,
    is_torque=WHOLE,
    command=REAL,
    lagged=REAL,
    lower=REAL,
    upper=REAL,
    brake=REAL,
    cap=REAL,
)


class Body(NamedTuple):
    head: Record
    motors: Records
    drivetrains: Drivetrains
    history: Matrix  # a ring of the commands at the latest steps
    friction: Vector  # with the brake off
    impedance: Matrix
    # Views of MuJoCo's own memory.
    qpos: Vector
    qvel: Vector
    ctrl: Vector
    qfrc_applied: Vector
    dof_frictionloss: Vector
    dof_solimp: Matrix
    dof_damping: Vector
    body_mass: Vector
    warnings: NDArray[np.int32]


def physics_step(model: Any, period: float) -> float:
    """The longest step that divides the period and is no longer than the model's own."""
    return period / math.ceil(period / model.opt.timestep - 1e-9)


def new_body(
    mechanism: Mechanism,
    model: Any,
    data: Any,
    period: float,
    delay: float,
    lag: float,
    effects: list[Effects] | None = None,
) -> Body:
    """`model` is the mechanism's, or a variant of it; the caller keeps it and `data` alive. It starts at `qpos`."""
    step = model.opt.timestep = physics_step(model, period)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET | mujoco.mjtDisableBit.mjDSBL_SENSOR)
    head = blank(BODY)
    head.model, head.data, head.step, head.delay_steps = address(model), address(data), step, delay / step
    head.decay = math.exp(-step / lag) if lag else 0.0
    head.mean_decay = lag / step * (1 - head.decay)
    head.timeout = math.inf
    motors = np.zeros(len(mechanism.driven), MOTOR)
    motors["joint"], motors["control"], motors["cap"] = mechanism.driven, mechanism.controls, math.inf
    for motor, channel in zip(motors, mechanism.commanded, strict=True):
        motor.is_torque, motor.lower, motor.upper = channel.kind == "torque", channel.lower, channel.upper
        motor.command = motor.lagged = 0.0 if motor.is_torque else data.qpos[motor.joint]
        motor.brake = BRAKE_STRENGTH * max(-channel.lower, channel.upper) if motor.is_torque else 0.0
    motors["brake"] = np.minimum(motors["brake"], 1e6)  # an unlimited motor still needs a finite brake
    data.act[:] = data.qpos[model.actuator_trnid[model.actuator_actnum > 0, 0]]
    history = np.tile(motors["command"], (int(head.delay_steps) + 2, 1))
    drivetrains = new_drivetrains(mechanism, model, data, effects)
    own = model.dof_frictionloss.copy(), model.dof_solimp[:, :2].copy()
    state = data.qpos, data.qvel, data.ctrl, data.qfrc_applied
    parameters = model.dof_frictionloss, model.dof_solimp, model.dof_damping, model.body_mass
    return Body(head, motors, drivetrains, history, *own, *state, *parameters, data.warning.number)


@kernel
def set_brake(body: Body, released: bool) -> None:
    body.head.released = released
    for joint in range(len(body.friction)):
        body.dof_frictionloss[joint] = body.friction[joint]
        body.dof_solimp[joint, 0], body.dof_solimp[joint, 1] = (
            body.impedance[joint, 0],
            body.impedance[joint, 1],
        )
    if body.head.has_brake and not released:
        for index in range(len(body.motors)):
            motor = body.motors[index]
            if motor.is_torque:
                body.dof_frictionloss[motor.joint] += motor.brake
                body.dof_solimp[motor.joint, 0] = body.dof_solimp[motor.joint, 1] = BRAKE_IMPEDANCE


@kernel
def write(body: Body, command: Vector) -> None:
    body.head.written_at = body.head.steps * body.head.step
    for index in range(len(command)):
        # While stopped, the host writes the measured position. A loaded servo that followed it would sink for ever.
        if body.head.released or body.motors[index].is_torque:
            body.motors[index].command = command[index]


@kernel
def advance(body: Body, time: float) -> bool:
    """Simulate the whole steps up to `time`. Returns whether the physics still makes sense."""
    head = body.head
    last = min(int(time / head.step + 1e-6), head.steps + int(CATCH_UP_S / head.step) + 1)
    while head.steps < last:
        if head.released and head.steps * head.step - head.written_at > head.timeout:
            _time_out(body)
        _drive_motors(body)
        engage(body.drivetrains, head.step)
        _mj_step(head.model, head.data)
        if len(body.drivetrains.rows):
            follow(body.drivetrains, head.model, head.data, head.step, head.released != 0)
        head.steps += 1
    warnings = 0
    for kind in range(len(body.warnings)):
        warnings += body.warnings[kind]
    return warnings == 0


@kernel_part
def _time_out(body: Body) -> None:
    set_brake(body, False)
    for index in range(len(body.motors)):
        if body.motors[index].is_torque:
            body.motors[index].command = 0.0


@kernel_part
def _drive_motors(body: Body) -> None:
    head, size = body.head, len(body.history)
    whole = int(head.delay_steps)
    fraction = head.delay_steps - whole
    for index in range(len(body.motors)):
        motor = body.motors[index]
        body.history[head.steps % size, index] = motor.command
        newer, older = (
            body.history[(head.steps - whole) % size],
            body.history[(head.steps - whole - 1) % size],
        )
        arriving = newer[index] + fraction * (older[index] - newer[index])
        mean = arriving + (motor.lagged - arriving) * head.mean_decay
        motor.lagged = arriving + (motor.lagged - arriving) * head.decay
        lower, upper = max(motor.lower, -motor.cap), min(motor.upper, motor.cap)
        body.ctrl[motor.control] = lower if mean < lower else upper if mean > upper else mean
