"""Tells learning from noise and from harm, using nothing but the errors of successive trials."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

SURPRISE = 2.0  # times the best error
ALIKE = 3.0  # times the noise: an error, or what two have in common, that is no chance
ABOVE_ERROR = 2.0  # times the largest recent error: a floor beyond that is out of date
WORSE = 1.2  # times the best error or the floor, whichever is larger
GAINED = 0.97  # of the error at the last gain
SLOWED = 0.9  # of the best error: once an update does no better, it matters how much of the error is noise
EARLY_TRIALS = 8  # in which one repeat measures the floor. Later trials gain less, so repeats grow with their square
FAR_FROM_FLOOR = 10.0  # times the floor: there a trial is better spent on a step
PATIENCE = 5  # updates without a gain, before the steps are halved
LEAST_GAIN = 0.25
REMEMBERED = 10  # repeats
SIGNIFICANT = 4.0  # times the power that noise alone would leave in a mean error: two standard errors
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


class Score(NamedTuple):
    """Of a trial."""

    command: int
    size: Size
    mean: float  # the judged size of the mean error of this command's trials in a row
    repeats: int  # how many those are
    deviation: Size | None  # from the mean of the earlier ones


@dataclass
class Progress:
    command: int | None = None  # of the last sound trial
    sizes: list[Size] = field(default_factory=list)  # of its errors, in the trials since another ran
    deviations: list[Size] = field(default_factory=list)  # of repeats of any command; each estimates the floor
    recent: list[float] = field(default_factory=list)  # judged errors, of any command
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
    def own_floor(self) -> Size | None:
        """From the last command's third trial on. Its first still felt the command before, as through an integrator."""
        own = self.deviations[max(0, len(self.deviations) + 2 - len(self.sizes)) :]
        return _pooled(own) if len(own) > 1 else None

    @property
    def error(self) -> Size:
        """The usual one of the last command."""
        return _pooled(self.sizes)

    @property
    def is_worse(self) -> bool:
        return self.error.judged > WORSE * self._attainable

    @property
    def stays_worse(self) -> bool:
        return min(self.recent[-3:]) > WORSE * self._attainable

    @property
    def is_falling(self) -> bool:
        return len(self.recent) > 2 and all(new < SLOWED * old for old, new in pairwise(self.recent[-3:]))

    @property
    def _attainable(self) -> float:
        return max(self.best_error, self.floor.judged if self.floor else 0.0)

    def has_leapt(self, size: Size) -> bool:
        return size.judged > max(SURPRISE * self.best_error, ALIKE * self.floor.judged if self.floor else 0.0)

    def judge(self, score: Score) -> Finding:
        """An error that has leapt must be the second of two such trials."""
        has_leapt, is_best, best_before = (
            self.has_leapt(score.size),
            score.command == self.best_command,
            self.best_error,
        )
        self._take(score)
        error, noise = self.error.judged, max(one.judged for one in (score.deviation, self.floor, Size(0, 0)) if one)
        if has_leapt and score.mean > max(SURPRISE * best_before, ALIKE * noise):
            return self.start_again() if is_best else Finding.HARM
        if self.floor and score.mean**2 <= (SIGNIFICANT / score.repeats + WORTHWHILE) * self.floor.judged**2:
            self._mark_gain(1.0)
            return Finding.AT_FLOOR
        if self.gain < LEAST_GAIN:
            has_risen = is_best and score.repeats > 2 and error > WORSE * self.mark
            # Its best trial may only have been a lucky one, so the steps begin small.
            return self.start_again(LEAST_GAIN) if has_risen else Finding.EXHAUSTED
        if error < GAINED * self.mark:
            self._mark_gain(min(1.0, 2 * self.gain))
        elif error <= self._attainable or is_best:
            self.best_command, self.best_error = score.command, error
        if error >= SLOWED * best_before and self._needs_repeat(error, score.repeats):
            return Finding.FLOOR_UNKNOWN
        is_stalled = self.tries >= PATIENCE or (self.tries > PATIENCE // 2 and self.stays_worse)
        return Finding.STALLED if is_stalled else Finding.REPEATABLE

    def start_again(self, gain: float = 1.0) -> Finding:
        """From the last command, as the best so far no longer counts."""
        self.sizes, self.trials = self.sizes[-1:], 1
        self._mark_gain(gain)
        return Finding.RIG_CHANGED

    def try_again(self) -> None:
        self.idle, self.tries, self.gain = 0, 0, 1.0

    def note_scatter(self, deviation: Size | None) -> None:
        self.deviations = [*self.deviations, *filter(None, [deviation])][-REMEMBERED:]

    def count_update(self, count: int = 1) -> None:
        self.idle, self.tries = max(0, self.idle + count), max(0, self.tries + count)

    def halve_steps(self) -> None:
        self.gain, self.tries = self.gain / 2, 0

    def _take(self, score: Score) -> None:
        self.sizes = [*self.sizes, score.size][-score.repeats :] if score.command == self.command else [score.size]
        self.command, self.trials, self.recent = (
            score.command,
            self.trials + 1,
            [*self.recent[1 - PATIENCE :], score.size.judged],
        )
        # A rig scatters less as it tracks better, and no floor lies far above the whole error.
        self.note_scatter(score.deviation)
        self.deviations = [one for one in self.deviations if one[0] <= ABOVE_ERROR * max(self.recent)]

    def _needs_repeat(self, error: float, repeats: int) -> bool:
        known, is_near = len(self.deviations), self.floor is not None and error < FAR_FROM_FLOOR * self.floor.judged
        is_due = repeats == 1 and known < min((self.trials / EARLY_TRIALS) ** 2, REMEMBERED)
        # One repeat may be quiet by chance, and a step would then be learned from noise.
        return (is_near and known == 1) or (is_due and (is_near or not known or self.gain < 1))

    def _mark_gain(self, gain: float) -> None:
        self.best_command, self.best_error = self.command, self.error.judged
        self.mark, self.idle, self.tries, self.gain = self.best_error, 0, 0, gain


def _pooled(sizes: list[Size]) -> Size:
    return Size(*np.sqrt(np.mean(np.square(sizes), axis=0)).tolist())
