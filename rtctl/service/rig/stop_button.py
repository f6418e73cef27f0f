"""What the participant does with their stop while the rig is unpowered, where a press latches no fault."""

import numpy as np

from rtctl_safety.compiled import Records
from rtctl_safety.limits import Limits, Role
from rtctl_safety.signals import RELEASED_ABOVE, StopTest


class StopButton:
    """The driver host asks for the first test. A later one is asked for here, with `renew_test`."""

    def __init__(self, limits: Limits) -> None:
        self._inputs = np.flatnonzero(limits.signals["role"] == Role.STOP)
        self._test: int = StopTest.PASSED
        self.pressed = False  # other than to test it

    @property
    def is_tested(self) -> bool:
        return self._test == StopTest.PASSED

    def renew_test(self) -> None:
        self._test = StopTest.UNSEEN if len(self._inputs) else StopTest.PASSED

    def watch(self, ticks: Records) -> None:
        for index in self._inputs:
            samples = ticks["sample"]
            values = samples["signals"]["value"][samples["head"]["stop_test"] == StopTest.PASSED, index]
            released = values[np.isfinite(values)] > RELEASED_ABOVE
            while not self.is_tested and len(steps := np.flatnonzero(released == (self._test != StopTest.RELEASED))):
                self._test, released = self._test + 1, released[steps[0] :]
            self.pressed |= self.is_tested and not released.all()
