"""Tells learning from noise and from harm, using nothing but the errors of successive trials."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from rtctl_safety.compiled import Vector

SURPRISE = 2.0  # times the best error or the floor, whichever is larger
WORSE = 1.2  # times the same
GAINED = 0.97  # of the error at the last gain
SLOWED = 0.9  # of the best error: once an update does no better, it matters how much of the error is noise
TRIALS_PER_REPEAT = 8  # at the least, where repeats only serve to measure the floor
PATIENCE = 5  # updates without a gain, before the steps are halved
LEAST_GAIN = 0.25
REMEMBERED = 10  # repeats
SIGNIFICANT = 2.0  # times the power that noise alone would leave in a mean error
WORTHWHILE = 0.1  # of the floor's power


class Finding(Enum):
    REPEATABLE = auto()  # so there is something to learn
    FLOOR_UNKNOWN = auto()
    AT_FLOOR = auto()
    SURPRISE = auto()  # a push, a bad start or harm: running the same command again will tell
    HARM = auto()
    STALLED = auto()
    EXHAUSTED = auto()  # even small steps gain nothing
    RIG_CHANGED = auto()


class Size(NamedTuple):
    """Of an error, as an RMS over the motion."""

    judged: float  # weighted, and without what lies far above the feedback's bandwidth
    measured: float


@dataclass
class Progress:
    command: int | None = None  # of the last sound trial
    sizes: list[Size] = field(default_factory=list)  # of its errors, in the trials since another ran
    deviations: list[Size] = field(default_factory=list)  # of repeats of any command; each estimates the floor
    surprise: Vector | None = None
    best_command: int | None = None
    best_error: float = np.inf
    mark: float = np.inf  # the error at the last gain
    idle: int = 0  # updates since then
    tries: int = 0  # the same, at the present gain
    gain: float = 1.0
    trials: int = 0

    @property
    def floor(self) -> Size | None:
        """The part of the error that does not repeat. Only repeats of one command show it."""
        return _pooled(self.deviations) if self.deviations else None

    @property
    def error(self) -> Size:
        """The usual one of the last command."""
        return _pooled(self.sizes)

    @property
    def is_worse(self) -> bool:
        return self.error.judged > WORSE * self._attainable

    @property
    def _attainable(self) -> float:
        return max(self.best_error, self.floor.judged if self.floor else 0.0)

    def screen(self, command: int, error: Vector) -> Finding | None:
        """Whether the error has leapt. Its length is its judged size."""
        earlier, self.surprise = self.surprise, None
        if np.linalg.norm(error) <= SURPRISE * self._attainable:
            return None
        if earlier is None:
            self.surprise = error
            return Finding.SURPRISE
        if error @ earlier <= (SURPRISE * max(self._attainable, np.linalg.norm(error - earlier) / 2**0.5)) ** 2:
            return None
        return Finding.RIG_CHANGED if command == self.best_command else Finding.HARM

    def judge(self, command: int, size: Size, mean: float, deviation: Size | None) -> Finding:
        """Of a trial that `screen` has passed. `mean` is the judged size of the mean error of its command's repeats."""
        self.trials, best_before = self.trials + 1, self.best_error
        self.sizes = [*self.sizes[1 - REMEMBERED :], size] if command == self.command else [size]
        self.command, error, repeats = command, self.error.judged, len(self.sizes)
        # A rig scatters less as it tracks better, and no floor lies far above the whole error.
        deviations = [*self.deviations, *filter(None, [deviation])][-REMEMBERED:]
        self.deviations = [one for one in deviations if one[0] <= SURPRISE * error]
        if self.floor and mean**2 <= (SIGNIFICANT / repeats + WORTHWHILE) * self.floor.judged**2:
            self.best_command, self.best_error = command, error
            self.mark, self.idle, self.tries, self.gain = error, 0, 0, 1.0
            return Finding.AT_FLOOR
        if self.gain < LEAST_GAIN:
            has_risen = command == self.best_command and repeats > 2 and error > WORSE * self.mark
            return Finding.RIG_CHANGED if has_risen else Finding.EXHAUSTED
        if error <= self._attainable or command == self.best_command:
            self.best_command, self.best_error = command, error
        if error < GAINED * self.mark:
            self.mark, self.idle, self.tries, self.gain = error, 0, 0, min(1.0, 2 * self.gain)
        if repeats == 1 and error > SLOWED * best_before and len(self.deviations) * TRIALS_PER_REPEAT < self.trials:
            return Finding.FLOOR_UNKNOWN
        return Finding.STALLED if self.tries >= PATIENCE else Finding.REPEATABLE

    def count_update(self, count: int = 1) -> None:
        self.idle, self.tries = max(0, self.idle + count), max(0, self.tries + count)

    def halve_steps(self) -> None:
        self.gain, self.tries = self.gain / 2, 0


def _pooled(sizes: list[Size]) -> Size:
    return Size(*np.sqrt(np.mean(np.square(sizes), axis=0)).tolist())
