"""Learning from something measured after the trial, such as a landing point.

The outcome moves the aim: a smooth offset from the reference, which the law then learns to track.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BPoly

from rtctl.learn.progress import next_gain
from rtctl.learn.weights import moment, state_at
from rtctl.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError

MAX_OFFSET = 0.5  # of the tracking limit


@dataclass
class Aim:
    state: Vector | None = None  # the offset of the joints' positions and velocities at the instant
    gain: float = 1.0
    miss: Vector | None = None


class Aimer:
    def __init__(self, planned: Planned, aim: Aim) -> None:
        self._planned, self._settings, self.aim = planned, planned.experiment.learning.outcome, aim
        if self._settings is not None:
            if not planned.returns:
                raise InputError("learning.outcome needs a motor on every joint")
            settings = self._settings
            self._moment = moment(
                planned, settings.site, settings.time_s, np.array(settings.sensitivity), "learning.outcome"
            )

    def offset(self) -> Matrix:
        return (
            np.zeros_like(self._planned.cycle.motion.positions)
            if self.aim.state is None
            else self._shape(self.aim.state)
        )

    def require_fitting(self, outcome: Sequence[float] | None) -> None:
        expected = 0 if self._settings is None else len(self._settings.target)
        if (
            np.shape([] if outcome is None else outcome) != (expected,)
            or not np.isfinite([] if outcome is None else outcome).all()
        ):
            raise InputError(f"learning.outcome asks for {expected} finite numbers after each trial, not {outcome}")

    def take(self, outcome: Sequence[float], errors: Matrix) -> float | None:
        """Move the aim, given the smoothed `errors` from the present one. Returns the size of the miss."""
        if self._settings is None:
            return None
        aim, cycle, (row, jacobian) = self.aim, self._planned.cycle, self._moment
        miss = np.array(self._settings.target) - outcome
        # Tracking the present aim better will remove a part of the miss by itself.
        left = miss - jacobian @ state_at(errors, row, cycle.step)
        aim.gain, aim.miss = (aim.gain if aim.miss is None else next_gain(aim.gain, aim.miss, left)), left
        # A velocity offset is worth the position offset that it builds up on the way.
        scale = np.repeat([1.0, 3 / cycle.times[row]], len(errors.T))
        state = aim.gain * scale * np.linalg.lstsq(jacobian * scale, left, rcond=1e-6)[0]
        state += 0.0 if aim.state is None else aim.state
        reach = np.abs(self._shape(state) / (MAX_OFFSET * self._planned.limits.measured["tracking"])).max()
        aim.state = state / max(1.0, reach)
        return float(np.linalg.norm(miss))

    def _shape(self, state: Vector) -> Matrix:
        times, (position, velocity) = self._planned.cycle.times, np.split(state, 2)
        row = self._moment.row
        ends, still = [0.0, times[row], min(2 * times[row], times[-1])], 0 * position
        curve = BPoly.from_derivatives(ends, [[still] * 3, [position, velocity, still], [still] * 3])
        return curve(np.minimum(times, ends[-1]))
