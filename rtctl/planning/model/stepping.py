"""Steps a model with MuJoCo, outside the control loop. With the loop, the simulator's plant does it."""

import copy
from typing import Any

import mujoco
import numpy as np

from rtctl_safety.compiled import Matrix, Vector


class Stepper:
    """Has its own copy of `physics`. `disabled` are MuJoCo's flags, such as "CONTACT"."""

    def __init__(self, physics: Any, step: float, *disabled: str, implicit: bool = False) -> None:
        self.physics = copy.copy(physics)
        self.physics.opt.timestep = step
        self.physics.opt.disableflags |= sum(int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}")) for name in disabled)
        if implicit:
            self.physics.opt.integrator = int(mujoco.mjtIntegrator.mjINT_IMPLICITFAST)
        self.data = mujoco.MjData(self.physics)
        self._warnings = self.data.warning.number  # each look-up costs as much as a step

    def play(self, inputs: Matrix, into: Vector) -> bool:
        """One step for each row, which goes `into` an array of `data`. It stops, with False, once it diverges."""
        for row in inputs:
            into[:] = row
            mujoco.mj_step(self.physics, self.data)
            if np.count_nonzero(self._warnings):
                return False
        return True
