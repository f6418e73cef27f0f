"""What a session needs of the thing that it runs."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from rtctl.logbook.entries import Decision, Trial
from rtctl.service.rig.live import Live
from rtctl.service.study.base_study import BaseStudy
from rtctl.service.study.decider import Approval
from rtctl.service.study.excitation import Excitation
from rtctl_drivers.driver import Description
from rtctl_safety.compiled import Record


class Task(ABC):
    """A session calls the first five methods in their order here, and writes nothing before the last of them."""

    # If so, the rig stays armed between trials and through rests, and there is time to ask about an update.
    # If not, `advance` returns with the rig stopped, and a person is in it.
    holds_between_trials: ClassVar[bool]
    most_invalid_in_a_row: ClassVar[int | None] = None
    study: BaseStudy

    @abstractmethod
    def __init__(self, experiment: Path, logbook: Path) -> None:
        """Open the study."""

    def plan(self, warm_start: Path | None) -> None:
        """The slow part, during which the rig's processes start."""
        self.study.plan(warm_start)

    @abstractmethod
    def require_fit(self, device: Description, lockstep: bool) -> None:
        """Raises InputError unless the task may run on this device."""

    def require_armable(self, tick: Record) -> None:  # noqa: B027
        """Raises InputError unless the rig can be armed as it stands."""

    def attach(self, live: Live) -> None:
        self._live = live

    @classmethod
    @abstractmethod
    def check(cls, experiment: Path) -> dict[str, Any]:
        """Validate and plan, with no device opened. Returns what `rtctl check --json` prints."""

    @abstractmethod
    def describe_feedback(self) -> tuple[str, float | None, list[str]]:
        """For the receipt: the law, the delay that it assumes, and this task's own checks before arming."""

    @property
    @abstractmethod
    def has_person(self) -> bool: ...

    @property
    def outcome_size(self) -> int:
        """How many numbers the operator measures after each trial."""
        return 0

    @abstractmethod
    def booked_s(self) -> float:
        """The most exposure that the next attempt can take."""

    @abstractmethod
    def arm(self) -> None:
        """Take the disabled rig to where it holds, ready to begin. Real hardware is commissioned on the way."""

    @abstractmethod
    def commission(self) -> dict[str, Any]:
        """Check the disabled rig at low torque, and stop it again."""

    @abstractmethod
    def advance(self, wanted: int, paused: threading.Event, excitation: Excitation | None) -> list[Trial]:
        """Run the holding rig up to its next gap, for at most `wanted` valid trials. Returns them and the invalid."""

    def learn_from(self, trial: Trial, outcome: Sequence[float] | None, approve: Approval | None) -> Decision | None:
        """For a task that leaves its trials undecided."""
        return None

    @abstractmethod
    def follow(self, decision: Decision) -> None:
        """Go on from an operator's rollback or promotion, exactly as a resumed run would."""

    def park(self) -> None:  # noqa: B027
        """The last move of a run that has ended well."""

    def recover(self) -> None:  # noqa: B027
        """Enter what is in the run's files and not among its trials, after the recording has failed."""
