"""Tells learning from noise and from harm, using nothing but the errors of successive trials."""

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from rtctl_safety.compiled import Vector

SURPRISE = 2.0  # times the best error or the floor, whichever is larger
HARM_FLOORS = 3.0  # a step at full gain stores one floor of noise, and the estimate may be half the truth
FLOOR_TRIALS = 10
MIN_GAIN = 0.1
NEAR_FLOOR = 1.3
STILL_FALLING = 0.5
STALLED_GAIN = 0.6  # steps that gain nothing only store noise
STALLED = 0.98  # the later half of the remembered errors, over the earlier half


class Finding(Enum):
    SOUND = auto()
    SURPRISE = auto()  # a push, a bad start or harm: running the same command again will tell
    HARM = auto()
    RIG_CHANGED = auto()


@dataclass
class Progress:
    """Errors here are vectors whose length is the weighted RMS error."""

    gain: float = 1.0
    best_command: int | None = None
    best_error: float = np.inf
    least_floor: float | None = None  # a divergence inflates the floor, so harm is judged against its lowest value
    misses: list[float] = field(default_factory=list)  # how far each trial was from its prediction, over root 2
    errors: list[float] = field(default_factory=list)
    previous: Vector | None = None  # the direction of the last step, scaled so that its error measures 1 along it
    predicted: Vector | None = None
    surprise: Vector | None = None
    last_aside: float = np.inf  # the size of the error outside the motion

    @property
    def floor(self) -> float | None:
        """The part of the error that does not repeat. While steps are large it also holds the model's error."""
        return float(np.median(self.misses)) if len(self.misses) >= 2 else None

    @property
    def at_floor(self) -> bool:
        floor = self.floor
        return floor is not None and self.gain < 0.7 and bool(np.median(self.errors[-3:]) <= NEAR_FLOOR * floor)

    @property
    def has_stalled(self) -> bool:
        """A limit or the bandwidth can keep the error above the floor."""
        half = FLOOR_TRIALS // 2
        earlier, later = self.errors[:half], self.errors[-half:]
        falls_steadily = later == sorted(later, reverse=True) and later[-1] < STALLED * later[0]
        if len(self.errors) <= FLOOR_TRIALS or falls_steadily:
            return False
        return bool(np.median(later) > STALLED * np.median(earlier))

    @property
    def far_from_floor(self) -> bool:
        return len(self.errors) < 2 or self.errors[-1] < STILL_FALLING * self.errors[-2]

    def judge(self, command: int, error: Vector) -> Finding:
        size, earlier, self.surprise = float(np.linalg.norm(error)), self.surprise, None
        if size > self._ceiling():
            if earlier is None:
                self.surprise = error
                return Finding.SURPRISE
            self.least_floor = min(size, max(self.least_floor or 0.0, float(np.linalg.norm(error - earlier)) / 2**0.5))
            if error @ earlier > max(self._ceiling(), HARM_FLOORS * self.least_floor) ** 2:
                return Finding.RIG_CHANGED if command == self.best_command else Finding.HARM
        if self.predicted is not None and earlier is None:
            self._note_miss(float(np.linalg.norm(error - self.predicted)) / 2**0.5)
        self.errors = [*self.errors[-FLOOR_TRIALS:], size]
        if size < self.best_error:
            self.best_command, self.best_error = command, size
        return Finding.SOUND

    def is_upset_aside(self, aside: float, within: float) -> bool:
        """Whether the error outside the motion has leapt, as after a push on the way back. It counts if it repeats."""
        before, self.last_aside = self.last_aside, aside
        return aside > HARM_FLOORS * max(before, within)

    def adapt_gain(self, error: Vector) -> None:
        """If the error that the last step went for is still there, the step was too small; if mirrored, too large.

        Learning from noise mirrors it, so at the floor the gain falls as 1/k, which is averaging.
        An error that no step can remove lies across the steps, and so has no say.
        """
        if self.previous is not None:
            self.gain = next_gain(self.gain, np.ones(1), np.array([error @ self.previous]))
        if self.has_stalled:
            self.gain = max(MIN_GAIN, STALLED_GAIN * self.gain)

    def note_step(self, error: Vector, removed: Vector) -> None:
        along = float(error @ removed)
        self.previous = removed / along if along > 0 else None

    def _ceiling(self) -> float:
        return SURPRISE * max(self.best_error, self.least_floor or 0.0)

    def _note_miss(self, miss: float) -> None:
        self.misses = [*self.misses[1 - FLOOR_TRIALS :], miss]
        spread = float(np.sqrt(np.mean(np.square(self.misses))))
        self.least_floor = min(self.least_floor or spread, spread)


def next_gain(gain: float, previous: Vector, error: Vector) -> float:
    overlap = error @ previous / (max(error @ error, previous @ previous) + 1e-300)
    return float(np.clip(gain * np.exp(overlap), MIN_GAIN, 1.0))
