"""Who answers a run's questions. A question that cannot be asked is a no."""

import threading
from collections.abc import Callable, Sequence

from rtctl.learn.update import Update
from rtctl.logbook.entries import Trial
from rtctl_drivers.driver import Description
from rtctl_safety.errors import InputError


class Operator:
    """One at a terminal, or nobody if there is no `ask`. `armed` answers the question about arming, and no other."""

    def __init__(
        self,
        ask: Callable[[str], bool] | None = None,
        armed: bool = False,
        measure_outcome: Callable[[Trial], Sequence[float]] | None = None,
        asked_in_simulation: bool = False,
    ) -> None:
        self.asked_in_simulation = asked_in_simulation  # whether to arm again after a rest
        self.ask, self._armed, self._measure_outcome = ask, armed, measure_outcome
        self.paused = threading.Event()  # the trial or cycle under way is finished, and no other starts
        self.activity: str | None = None

    def agrees(self, question: str) -> bool:
        return self.ask is not None and self.ask(question)

    def admit(self, device: Description) -> None:
        if not (device.simulated or self._armed or self.agrees("This is real hardware. Arm it and start moving?")):
            raise InputError("real hardware is armed only by an operator: answer yes at a terminal, or pass --armed")

    def outcome(self, trial: Trial, count: int) -> Sequence[float] | None:
        return self._measure_outcome(trial) if self._measure_outcome else None

    def approves(self, trial: Trial, update: Update) -> bool:
        return self.agrees(f"Apply this update? {update.summary}")
