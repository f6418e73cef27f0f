"""The part of pylibfranka's interface that the driver uses, around an arm whose weight the robot carries.

As libfranka's documents say, a step over 1 N m from the last torque received, or 20 lost packets, is a reflex.
So is a speed above the limit for that position, which is written here as in its rate_limiting.h.
The address is a folder: a file `reflex` in it is a reflex that outlasts the connection, and a file `load` has the
mass of a tool that is set in Desk.
"""

import enum
import os
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np

from rtctl.config.examples import example

START = (0.0, -0.1, 0.0, -1.9, 0.0, 1.9, 0.0)
TOP_SPEED = np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26])
OFFSET, SLOPE = np.array([0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35]), np.array([12.0, 5.17, 7.0, 8.0, 34.0, 11.0, 34.0])
UPPER = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196])
LOWER = np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196])
RobotMode = enum.Enum("RobotMode", "Idle Move Reflex")
RealtimeConfig = enum.Enum("RealtimeConfig", "kEnforce kIgnore")


class FrankaException(Exception):
    pass


class CommandException(RuntimeError):
    pass


class ControlException(RuntimeError):
    pass


class NetworkException(RuntimeError):
    pass


def is_too_fast(q, dq):
    up, down = (np.clip(np.sqrt(np.maximum(0, SLOPE * gap)) - OFFSET, 0, TOP_SPEED) for gap in (UPPER - q, q - LOWER))
    return bool(((dq > up) | (dq < -down)).any())


def Torques(torques):
    return SimpleNamespace(tau_J=torques, motion_finished=False)


class Robot:
    period = 1e-3

    def __init__(self, address, config):
        self._reflex = Path(address, "reflex")
        if not Path(address).is_dir():
            raise NetworkException("libfranka: Connection timeout")
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(99))
        self._model = mujoco.MjModel.from_xml_path(str(example("franka/model.xml")))
        if (load := Path(address, "load")).exists():
            self._model.body("link7").mass += float(load.read_text())
            mujoco.mj_setConst(self._model, mujoco.MjData(self._model))
        self.data, self._still = mujoco.MjData(self._model), mujoco.MjData(self._model)
        self.data.qpos[:] = START
        self.mode = RobotMode.Reflex if self._reflex.exists() else RobotMode.Idle
        self.received, self.ticks, self.lost, self._due = np.zeros(7), 5000, 0, 0.0
        self.fate, self._late, self.is_unplugged = lambda: "prompt", None, False

    def load_model(self):
        return self

    def gravity(self, state):
        self._still.qpos[:], self._model.opt.gravity[:] = state.q, state.O_ddP_O
        mujoco.mj_forward(self._model, self._still)
        self._model.opt.gravity[:] = 0
        return self._still.qfrc_bias.tolist()

    def read_once(self):
        if self.is_unplugged:
            raise NetworkException("libfranka: UDP receive: Timeout")
        self._due = max(self._due + self.period, time.monotonic())
        time.sleep(max(0.0, self._due - time.monotonic()))
        self.ticks += 1
        if self.mode == RobotMode.Move:
            self._move()
        state = {"q": self.data.qpos, "dq": self.data.qvel, "tau_J_d": self.received}
        errors = self._reflex.read_text() if self.mode == RobotMode.Reflex else ""
        reply = SimpleNamespace(
            **{name: values.astype(np.float32).tolist() for name, values in state.items()},
            time=SimpleNamespace(to_sec=lambda ticks=self.ticks: ticks / 1000),
            O_ddP_O=[0.0, 0.0, -9.81],
            robot_mode=self.mode,
            current_errors=errors,
            last_motion_errors=errors,
        )
        late, self._late = self._late, None
        if late is not None:
            self._receive(late)
        return reply

    def start_torque_control(self):
        if self.mode != RobotMode.Idle:
            raise CommandException("libfranka: Move command rejected: command not possible in the current mode")
        self.mode, self.lost, self.ticks = RobotMode.Move, 0, self.ticks + 100  # a slow change of controller
        return self

    def readOnce(self):
        state = self.read_once()
        if self.mode != RobotMode.Move:
            raise ControlException(f"libfranka: Move command aborted: motion aborted by reflex! {state.current_errors}")
        return state, None

    def writeOnce(self, command):
        if not command.motion_finished and self.mode == RobotMode.Move:
            fate = self.fate()
            if fate == "prompt":
                self._receive(command.tau_J)
            elif fate == "late":
                self._late = command.tau_J

    def stop(self):
        if self.mode == RobotMode.Reflex:
            raise CommandException("libfranka: Stop Move command aborted: motion aborted by reflex!")
        self._halt(RobotMode.Idle)

    def automatic_error_recovery(self):
        self._reflex.unlink()
        self.mode = RobotMode.Idle

    def trip(self, error):
        self._reflex.write_text(error)
        self._halt(RobotMode.Reflex)

    def _halt(self, mode):
        self.mode, self.data.qvel, self.received, self._late = mode, 0, np.zeros(7), None

    def _receive(self, torques):
        if np.abs(torques - self.received).max() > 1:
            self.trip("controller_torque_discontinuity")
        else:
            self.received, self.lost = np.array(torques), 0

    def _move(self):
        self._model.opt.gravity[:], self.data.ctrl[:] = 0, self.received
        mujoco.mj_step(self._model, self.data)
        self.lost += 1
        if self.lost > 20:
            self.trip("communication_constraints_violation")
        if is_too_fast(self.data.qpos, self.data.qvel):
            self.trip("joint_velocity_violation")
