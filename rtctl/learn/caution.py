"""How far below its usual step the learner stays, after a fault, after harm, or for want of contraction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

NARROWING = 0.6
REACH_CUT, REACH_GROWTH = 0.5, 1.25  # after a fault, and after each update since
MOST_CUTS = 10


@dataclass(frozen=True)
class Caution:
    reach: float = 1.0  # the share of the trust region that a step may take
    gain: float = 1.0  # the share of the law's step
    ceiling: float = math.inf  # on the bandwidth, in rad/s

    def after_fault(self, step_share: float) -> "Caution":
        return replace(self, reach=REACH_CUT * min(step_share or 1.0, 1.0))

    def after_update(self) -> "Caution":
        return replace(self, reach=min(1.0, REACH_GROWTH * self.reach))

    def below(self, grown: float, bandwidth: float) -> "Caution":
        """Stop learning below the frequency at which the error has grown."""
        return replace(self, ceiling=NARROWING * float(np.clip(grown, 0.25 * bandwidth, bandwidth)))

    def contracting(self, bandwidth: float, margin: Callable[[float, float], float]) -> "Caution | None":
        """Cuts the gain or the bandwidth, whichever helps more, until `margin(gain, bandwidth)` is at most 1."""
        gain, lowered = self.gain, bandwidth
        for _ in range(MOST_CUTS):
            if margin(gain, lowered) <= 1:
                return replace(self, gain=gain, ceiling=self.ceiling if lowered == bandwidth else lowered)
            gain, lowered = min((gain / 2, lowered), (gain, NARROWING * lowered), key=lambda pair: margin(*pair))
        return None
