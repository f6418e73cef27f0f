"""What a participant has done in this visit and is owed. No I/O; time is an argument."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rtctl.config.people import Protocol
from rtctl.people.clock import Moment


@dataclass(frozen=True)
class Rules:
    """The defaults demand nothing."""

    max_trials: float = math.inf
    max_exposure_s: float = math.inf
    rest_every_trials: float = math.inf
    rest_every_strides: float = math.inf
    rest_s: float = 0.0
    block_rest_s: float = 0.0
    recovery_s: float = 0.0

    @classmethod
    def of(cls, protocol: Protocol, continuous: bool) -> Self:
        return cls(
            protocol.max_trials or math.inf,
            protocol.max_exposure_s or math.inf,
            protocol.rest_every or (1 if protocol.rest_s and not continuous else math.inf),
            (continuous and protocol.rest_every) or math.inf,
            protocol.rest_s,
            protocol.rest_s if protocol.block_rest_s is None else protocol.block_rest_s,
            protocol.recovery_s,
        )

    def strictest(self, other: "Rules") -> "Rules":
        pairs = {name: (value, getattr(other, name)) for name, value in vars(self).items()}
        pauses = ("rest_s", "block_rest_s", "recovery_s")
        return Rules(**{name: max(pair) if name in pauses else min(pair) for name, pair in pairs.items()})


@dataclass(frozen=True)
class Standing:
    rules: Rules = field(default_factory=Rules)  # the strictest that any experiment has brought to this visit
    trials: int = 0
    exposure_s: float = 0.0
    streak: int = 0  # attempts since the last whole rest
    moment: Moment | None = None  # when the last attempt ended, or began if it has not
    running_s: float = 0.0  # how long that attempt is expected to last, until it ends
    ended_block: bool = False
    continuous: bool = False

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        moment = plain["moment"] and Moment(**plain["moment"])
        return replace(cls(**plain), rules=Rules(**plain["rules"]), moment=moment)

    def idle_s(self, now: Moment) -> float:
        """Negative while an attempt may still be running."""
        return math.inf if self.moment is None else now.since(self.moment) - self.running_s

    def under(self, rules: Rules, now: Moment) -> "Standing":
        """With `rules` added to this visit's, or a fresh visit once the participant has recovered."""
        strictest = self.rules.strictest(rules)
        return Standing(rules) if self.idle_s(now) >= strictest.recovery_s else replace(self, rules=strictest)

    @property
    def rest_due_s(self) -> float:
        rules = self.rules
        every = rules.rest_every_strides if self.continuous else rules.rest_every_trials
        return max(rules.rest_s * (self.streak >= every), rules.block_rest_s * self.ended_block)

    def rest_left_s(self, now: Moment) -> float:
        return max(0.0, self.rest_due_s - self.idle_s(now)) if self.rest_due_s else 0.0

    def cap_in_the_way(self, expected_s: float) -> str | None:
        rules = self.rules
        if rules.max_trials == 0:
            return "was deleted during a visit, which leaves no way to keep their caps"
        if self.trials >= rules.max_trials:
            return f"has made {self.trials} attempts in this visit, and the cap is {rules.max_trials:g}"
        if self.exposure_s + expected_s > rules.max_exposure_s:
            return (
                f"has had {self.exposure_s:.1f} s of exposure in this visit, "
                f"and {expected_s:.1f} s more would pass the cap of {rules.max_exposure_s:g} s"
            )
        return None

    def begun(self, now: Moment, expected_s: float, ends_block: bool, continuous: bool) -> "Standing":
        streak = 1 if self.idle_s(now) >= self.rules.rest_s > 0 else self.streak + 1
        exposure = self.exposure_s + expected_s
        return Standing(self.rules, self.trials + 1, exposure, streak, now, expected_s, ends_block, continuous)

    def ended(self, now: Moment, actual_s: float, ends_block: bool) -> "Standing":
        exposure = self.exposure_s - self.running_s + actual_s
        return replace(self, exposure_s=exposure, moment=now, running_s=0.0, ended_block=ends_block)

    def summary(self, now: Moment) -> dict[str, Any]:
        return {
            "rest_left_s": self.rest_left_s(now),
            "trials": self.trials,
            "max_trials": None if math.isinf(self.rules.max_trials) else self.rules.max_trials,
            "exposure_s": self.exposure_s,
            "max_exposure_s": None if math.isinf(self.rules.max_exposure_s) else self.rules.max_exposure_s,
            "visit_ends_in_s": max(0.0, self.rules.recovery_s - self.idle_s(now)),
        }
