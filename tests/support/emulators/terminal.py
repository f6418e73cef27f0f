"""Emulated actuators at the far end of a pseudo-terminal, with MuJoCo behind them."""

import os
import select
import threading
import time
import tty
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, Self

import mujoco

STEP_S = 0.001
EXTRA_MASS, FRICTION = 0.2, 0.01  # shares of the model's masses and torque limits, which the controller is not told


class Actuator(Protocol):
    """It knows only its own angle, which is `direction * joint + zero`."""

    angle: float
    speed: float

    def torque(self, now: float) -> float: ...


class Terminal(ABC):
    def __init__(self, model: Path, joints: Mapping[str, Any], actuators: Mapping[str, Actuator]) -> None:
        """`joints` is the experiment's `driver.joints`, here for how each actuator is mounted."""
        self.model = mujoco.MjModel.from_xml_path(str(model))
        self.model.opt.timestep = STEP_S
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)
        self.model.body_mass *= 1 + EXTRA_MASS
        self.model.dof_frictionloss[self.model.actuator_trnid[:, 0]] += FRICTION * self.model.actuator_forcerange[:, 1]
        self.data = mujoco.MjData(self.model)
        self._mounts = [
            (actuators[name], self.model.joint(name).id, joint.get("direction", 1), joint.get("zero", 0.0))
            for name, joint in joints.items()
        ]
        began = time.monotonic()
        self.clock: Callable[[], float] = lambda: time.monotonic() - began
        self.spoil: Callable[[bytes], bytes] = bytes  # what becomes of each reply on its way
        self.is_deaf = False
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port, self._is_plugged = os.ttyname(self._slave), True
        self._lock, self._done = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.pull_adapter()

    @property
    def thread_id(self) -> int:
        return self._thread.native_id or 0

    def cut_cable(self) -> None:
        self.is_deaf = True

    def pull_adapter(self) -> None:
        """The port itself goes, as when a USB plug comes out."""
        self._done.set()
        self._thread.join()
        if self._is_plugged:
            self._is_plugged = False
            os.close(self._master)
            os.close(self._slave)

    def catch_up(self) -> None:
        """Move the plant on to the present, then answer whatever has been sent."""
        with self._lock:
            self._sense()
            while self.data.time < self.clock() - STEP_S / 2:
                torques = [0.0] * self.model.nv
                for actuator, index, direction, _ in self._mounts:
                    torques[index] += direction * actuator.torque(self.data.time)
                self.data.qfrc_applied[:] = torques
                mujoco.mj_step(self.model, self.data)
                self._sense()
            while self._is_plugged and select.select([self._master], [], [], 0)[0]:
                received = os.read(self._master, 4096)
                if not self.is_deaf:
                    self.hear(received)

    @abstractmethod
    def hear(self, received: bytes) -> None: ...

    def say(self, reply: bytes) -> None:
        if select.select([], [self._master], [], 0)[1]:
            os.write(self._master, self.spoil(reply))

    def _sense(self) -> None:
        for actuator, index, direction, zero in self._mounts:
            actuator.angle = direction * float(self.data.qpos[index]) + zero
            actuator.speed = direction * float(self.data.qvel[index])

    def _serve(self) -> None:
        while not self._done.is_set():
            select.select([self._master], [], [], 2 * STEP_S)
            self.catch_up()
