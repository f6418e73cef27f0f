"""The mean of the trials that one command has run in a row. A step from it stores less noise than one from the last."""

import math
from dataclasses import dataclass, field

import numpy as np

from rtctl.learn.observation import Observation
from rtctl.learn.progress import REMEMBERED
from rtctl.planning.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector


@dataclass
class Repeats:
    command: int | None = None
    count: int = 0
    means: list[Matrix] = field(default_factory=list)  # errors, the start's position and command, other feedback, miss
    trust: Vector = field(default_factory=lambda: np.zeros(0))  # by row: in how many trials it was free of gaps

    @property
    def miss(self) -> Vector:
        return self.means[-1]

    def mean(self, commands: Matrix) -> Observation:
        errors, position, command, other_feedback, _ = self.means
        return Observation(errors, commands, np.minimum(self.trust, 1.0), Start(position, command), other_feedback)

    def deviation(self, seen: Observation, miss: Vector) -> tuple[Matrix, Vector]:
        """Of another trial of this command from the mean, scaled so that it is as large as one trial's noise."""
        scale = 1 / math.sqrt(1 + 1 / self.count)
        trust = np.minimum(seen.trust, self.trust)[:, None]
        return scale * trust * (seen.errors - self.means[0]), scale * (miss - self.miss)

    def add(self, command: int, seen: Observation, miss: Vector) -> None:
        parts = [seen.errors, *seen.start, np.asarray(seen.other_feedback, float), miss]
        if command != self.command:
            self.command, self.count, self.means, self.trust = command, 1, parts, seen.trust
            return
        self.count, self.trust = min(self.count + 1, REMEMBERED), np.minimum(self.trust + seen.trust, REMEMBERED)
        shares = [(seen.trust / np.maximum(self.trust, 1))[:, None], *[1 / self.count] * (len(parts) - 1)]
        self.means = [mean + share * (part - mean) for mean, share, part in zip(self.means, shares, parts, strict=True)]
