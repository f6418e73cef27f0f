"""Learning from something measured after the trial, such as a landing point.

The outcome moves the aim: a smooth offset from the reference, which the law then learns to track.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import BPoly

from rtctl.learn.filters import lowpass
from rtctl.learn.step_size import next_gain
from rtctl.learn.weights import moment, state_at
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.norms import rms

MAX_OFFSET = 0.5  # of the tracking limit
VELOCITY_BAND = 0.25  # of the bandwidth, as a velocity magnifies noise
MISS_WEIGHT = 3.0  # beside the tracking error, which is only a means to the outcome


@dataclass
class Aim:
    state: Vector | None = None  # the offset of the joints' positions and velocities at the instant
    gain: float = 1.0
    miss: Vector | None = None
    by_command: list[tuple[int, Vector | None]] = field(default_factory=list)  # the state that each was made for


class Aimer:
    def __init__(self, planned: Planned, aim: Aim) -> None:
        self._planned, self._settings, self.aim = planned, planned.experiment.learning.outcome, aim
        if self._settings is not None:
            if not planned.is_fully_actuated:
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

    @property
    def hindrance(self) -> str | None:
        if self.aim.state is None or self._reach(self.aim.state) < 1 - 1e-9:
            return None
        return "the outcome needs the motion bent by more than half of limits.tracking_error"

    def follow(self, command: int) -> None:
        """A command that has run before brings its own aim back. A new one was made for the present aim."""
        if self._settings is not None:
            known = dict(self.aim.by_command or [(0, None)])
            self.aim.state = known.setdefault(command, self.aim.state)
            self.aim.by_command = list(known.items())

    def miss(self, outcome: Sequence[float] | None) -> Vector:
        return np.zeros(0) if self._settings is None else np.array(self._settings.target) - outcome

    def as_error(self, miss: Vector) -> Vector:
        """A miss counts as much as the bend of the motion that would mend it."""
        if self._settings is None:
            return miss
        bend = self._shape(self._state_for(miss))[self._planned.cycle.in_motion]
        return MISS_WEIGHT * miss * rms(bend) / (np.linalg.norm(miss) + 1e-300)

    def move(self, miss: Vector, errors: Matrix, bandwidth: float) -> None:
        """Move the aim, given the `errors` from the present one. Above `bandwidth`, in rad/s, they are noise."""
        if self._settings is None:
            return
        aim, cycle, (row, jacobian) = self.aim, self._planned.cycle, self._moment
        # Tracking the present aim better will remove a part of the miss by itself.
        left = miss - jacobian @ state_at(lowpass(errors, VELOCITY_BAND * bandwidth, cycle.step), row, cycle.step)
        aim.gain, aim.miss = (aim.gain if aim.miss is None else next_gain(aim.gain, aim.miss, left)), left
        state = aim.gain * self._state_for(left) + (0.0 if aim.state is None else aim.state)
        aim.state = state / max(1.0, self._reach(state))

    def _reach(self, state: Vector) -> float:
        return float(np.abs(self._shape(state) / (MAX_OFFSET * self._planned.limits.measured["tracking"])).max())

    def _state_for(self, miss: Vector) -> Vector:
        """A velocity offset is worth the position offset that it builds up on the way."""
        row, jacobian = self._moment
        scale = np.repeat([1.0, 3 / self._planned.cycle.times[row]], jacobian.shape[1] // 2)
        return scale * np.linalg.lstsq(jacobian * scale, miss, rcond=1e-6)[0]

    def _shape(self, state: Vector) -> Matrix:
        times, (position, velocity) = self._planned.cycle.times, np.split(state, 2)
        row = self._moment.row
        ends, still = [0.0, times[row], min(2 * times[row], times[-1])], 0 * position
        curve = BPoly.from_derivatives(ends, [[still] * 3, [position, velocity, still], [still] * 3])
        return curve(np.minimum(times, ends[-1]))
