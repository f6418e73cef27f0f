"""A Franka Research 3 in torque mode, through the maker's pylibfranka. The robot owns the clock."""

import contextlib
import ctypes
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pylibfranka
from pydantic import Field, model_validator

from rtctl_drivers.driver import Channel, Description, Driver, DriverConfig, Numbers
from rtctl_drivers.frames import Sample
from rtctl_drivers.realtime import own_priority
from rtctl_drivers.section import Positive, Section, read_section
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

RATE_HZ = 1000.0
# From the robot description that libfranka 0.21 is tested with.
LOWER = (-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196)
UPPER = (2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196)
SPEED = (2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26)
DECELERATION = (6.0, 2.585, 3.5, 4.0, 17.0, 5.5, 17.0)
SPEED_OFFSET = (0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35)
TORQUE = (87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0)
TORQUE_RATE = 1000.0
MAX_STEP = 0.99 * TORQUE_RATE / RATE_HZ  # the robot reports its last torque as a 32-bit float
EARTH = [0.0, 0.0, -9.81]
WEIGHED_POSES = 16  # spread over the joints' ranges, as the arm may be guided anywhere before it is released
STOP_STATES = 2000  # how many to wait for the robot to leave torque control

# Only some of pylibfranka's exceptions derive from its own base class.
_ERRORS = (pylibfranka.FrankaException, RuntimeError)
_MODES = pylibfranka.RobotMode


class FrankaSettings(Section):
    kind: Literal["franka"]
    address: str
    realtime_kernel: bool = True
    # The robot leaves about 300 µs, and reading and writing take a part. Answering in time without the loop also
    # keeps it from stopping by itself after 20 lost packets, before our watchdog would begin the controlled stop.
    answer_within_s: Annotated[float, Field(ge=50e-6, le=500e-6)] = 150e-6
    collision_torque: Annotated[list[Positive], Field(min_length=7, max_length=7)] | None = None
    collision_force: Annotated[list[Positive], Field(min_length=6, max_length=6)] | None = None

    @model_validator(mode="after")
    def _thresholds_go_together(self) -> Self:
        if (self.collision_torque is None) != (self.collision_force is None):
            raise ValueError("takes collision_torque and collision_force together")
        return self


class Franka(Driver):
    """A Franka Research 3 in torque mode."""

    def __init__(self, config: DriverConfig) -> None:
        settings, self._description = _read_settings(config), self.preview(config)
        self.answer_within_s = settings.answer_within_s
        if not settings.address:
            raise InputError("driver.address is empty; give the address of the robot's Control")
        kernel = pylibfranka.RealtimeConfig.kEnforce if settings.realtime_kernel else pylibfranka.RealtimeConfig.kIgnore
        try:
            with own_priority():  # connecting raises the thread to 99, above the loop that it must wait for
                self._robot = pylibfranka.Robot(settings.address, kernel)
            self._model = self._robot.load_model()
            if (torque := settings.collision_torque) and (force := settings.collision_force):
                self._robot.set_collision_behavior(torque, torque, force, force)
            self._state = self._robot.read_once()
            self._description = replace(self._description, gravity=self._weigh_everywhere(config.first_pose))
        except _ERRORS as error:
            raise InputError(f"driver.address: cannot use the robot at {settings.address}: {error}") from error
        self._control: Any = None
        self._lost: Exception | None = None
        self._has_complained = self._has_paused = False
        self._origin: float | None = None
        self._time = 0.0
        self._gravity, self._received, self._sent = np.zeros((3, 7))
        _convert(np.zeros(7), self._gravity, self._received, self._sent)  # so that no tick has to compile

    @classmethod
    def preview(cls, config: DriverConfig) -> Description:
        _read_settings(config)
        names = [channel.name for channel in config.wanted.measured]
        if len(names) != len(TORQUE):
            raise InputError(f"a Franka arm has 7 joints, and the model has {len(names)}: {', '.join(names)}")
        measured = zip(names, LOWER, UPPER, SPEED, DECELERATION, SPEED_OFFSET, strict=True)
        return Description(
            measured=tuple(Channel(name, "position", "rad", *limits) for name, *limits in measured),
            commanded=tuple(
                Channel(name, "torque", "N m", -most, most, TORQUE_RATE)
                for name, most in zip(names, TORQUE, strict=True)
            ),
            rate_hz=RATE_HZ,
            simulated=False,
            unaided="hold",
        )

    def describe(self) -> Description:
        return self._description

    def read(self, sample: Sample) -> bool:
        if self._lost:
            raise ConnectionError(str(self._lost))
        try:
            self._state = state = self._control.readOnce()[0] if self._control else self._robot.read_once()
        except _ERRORS as error:
            self._note(error)
            raise
        sample.readings["value"], sample.readings["rate"] = state.q, state.dq
        sample.head.time = self._clock(state.time.to_sec(), sample)
        if not (self._control or self._has_complained) and state.robot_mode == _MODES.Reflex:
            self._has_complained = True  # the fault is latched, and readings are still of use
            raise RuntimeError(f"the robot has stopped in a reflex: {state.current_errors or state.last_motion_errors}")
        return True

    def write(self, command: Vector) -> None:
        """Leaves in `command` the total torque that the robot was really asked for."""
        if not self._control:
            return
        self._received[:] = self._state.tau_J_d
        if not _convert(command, self._gravity, self._received, self._sent):
            raise RuntimeError("the robot sent a state that is not finite")
        try:
            self._control.writeOnce(pylibfranka.Torques(self._sent.tolist()))
        except _ERRORS as error:
            self._note(error)
            raise
        self._gravity[:] = self._weigh(self._state)  # for the next tick, now that the robot's deadline has been met

    def release(self) -> None:
        self._has_paused = True
        self._control = self._robot.start_torque_control()
        self._state = self._control.readOnce()[0]
        self._sent[:] = self._state.tau_J_d
        self._gravity[:] = self._weigh(self._state)

    def stop(self) -> None:
        """The robot's own controller brakes the arm and holds it."""
        control, self._control = self._control, None
        if not control:
            return
        self._has_paused = True
        try:
            self._finish(control)
        except _ERRORS as error:
            self._lost = self._lost or error
            # Its destructor would talk to the robot, and an exception there aborts the process.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(control))

    def reset(self) -> None:
        self._has_complained = False
        if not self._lost and self._robot.read_once().robot_mode == _MODES.Reflex:
            self._robot.automatic_error_recovery()

    def close(self) -> None:
        del self._robot  # the robot takes one client at a time

    def _weigh(self, state: Any) -> list[float]:
        """The gravity torque that the robot adds, with the tool and load that are set in Desk."""
        if not any(state.O_ddP_O):  # a robot reports the direction of gravity here, but franka-sim does not
            state.O_ddP_O = EARTH
        return self._model.gravity(state)

    def _weigh_everywhere(self, first_pose: list[float]) -> tuple[tuple[Numbers, Numbers], ...]:
        state, weighed = self._robot.read_once(), []
        for pose in (first_pose, *np.random.default_rng(0).uniform(LOWER, UPPER, (WEIGHED_POSES, 7)).tolist()):
            state.q = pose
            weighed.append((tuple(pose), tuple(self._weigh(state))))
        return tuple(weighed)

    def _finish(self, control: Any) -> None:
        if self._lost:
            raise self._lost
        with contextlib.suppress(pylibfranka.CommandException):  # a reflex has already stopped it
            self._robot.stop()
        for _ in range(STOP_STATES):
            if self._robot.read_once().robot_mode != _MODES.Move:
                break
        last = pylibfranka.Torques(self._sent.tolist())
        last.motion_finished = True  # with no motion running, this only frees the library's lock
        control.writeOnce(last)

    def _note(self, error: Exception) -> None:
        """After a network error libfranka has shut the connection, and each further call would wait a second."""
        if isinstance(error, pylibfranka.NetworkException):
            self._lost = error

    def _clock(self, robot_time: float, sample: Sample) -> float:
        """The robot's, less the time that it took to change controllers, in which no plan can advance."""
        if self._origin is None:
            self._origin = robot_time - sample.head.time
        elif self._has_paused:
            self._origin = robot_time - self._time - 1 / RATE_HZ
        self._has_paused, self._time = False, robot_time - self._origin
        return self._time


@kernel
def _convert(total: Vector, gravity: Vector, received: Vector, sent: Vector) -> bool:
    """Take away the gravity that the robot adds, and limit the step. Returns whether all was finite.

    A late packet may or may not have counted, so the step is legal both from what was sent and what was received.
    """
    for joint in range(len(sent)):
        if not np.isfinite(gravity[joint] + received[joint]):
            return False
    for joint in range(len(sent)):
        torque = min(max(total[joint] - gravity[joint], -TORQUE[joint]), TORQUE[joint])
        for before in (sent[joint], received[joint]):
            torque = min(max(torque, before - MAX_STEP), before + MAX_STEP)
        sent[joint], total[joint] = torque, torque + gravity[joint]
    return True


def _read_settings(config: DriverConfig) -> FrankaSettings:
    return read_section(FrankaSettings, config.settings, Path(config.folder), "driver")
