"""How the rig under its feedback answers a small change of the feedforward, delay and lag included."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from rtctl.learn.riccati import simulate
from rtctl.planning.model.dynamics import Model
from rtctl.planning.plan.gains import at_knots, discretise
from rtctl.planning.plan.planner import Planned
from rtctl_safety.compiled import Matrix, Vector

KNOT_S = 0.02
KNOTS_PER_RADIAN = 0.7  # of the bandwidth: over four knots to a period
MIN_KNOTS = 40
TARGET_EFFORT = 0.25  # a step then removes 94 % of a slow error
MAX_KNOT_ENTRIES = 3e7  # bounds the memory of a long motion with many joints


@dataclass(frozen=True)
class ClosedLoop:
    """The open-loop A and B and the gains K, at knots `step` seconds apart."""

    step: float
    a: Matrix
    b: Matrix
    gains: Matrix
    delay: float
    lag: float
    rate_filter: float  # how much later than the position its velocity is known
    servoed: bool  # commands are position targets
    _transitions: dict[float, Matrix] = field(default_factory=dict)

    @staticmethod
    def of(planned: Planned, model: Model, most_knots: int | None = None) -> "ClosedLoop":
        cycle, limits = planned.cycle, planned.limits
        most_knots = most_knots or int(MAX_KNOT_ENTRIES / (5 * len(planned.names)) ** 2)
        spacing = max(1, round(KNOT_S / cycle.step), len(cycle.support) // most_knots)
        a, b = model.linearise(at_knots(cycle.motion, spacing)).state_space()
        rows = np.minimum(np.rint(np.arange(len(a)) * spacing * cycle.step / cycle.gain_step), len(cycle.gains) - 1)
        rate_filter = limits.rig.rate_filter + cycle.step / 2
        return ClosedLoop(
            spacing * cycle.step,
            a,
            b,
            cycle.gains[rows.astype(int)],
            model.delay,
            model.lag,
            rate_filter,
            planned.actuation.is_servoed,
        )

    @property
    def joints(self) -> int:
        return self.a.shape[1] // 2

    @property
    def acceleration(self) -> Matrix:
        """Of each joint, per unit of each command."""
        return self.b[:, self.joints :]

    def bandwidth(self) -> float:
        """The geometric mean of the poles' sizes, in rad/s."""
        stiffness = (self.a - self.b @ self.gains)[:, self.joints :, : self.joints]
        return float(np.exp(np.median(np.linalg.slogdet(stiffness)[1]) / (2 * self.joints)))

    def effort(self, cutoff: float) -> Matrix:
        """What a change of command is measured by, at each knot: the acceleration that it causes, over cutoff².

        A stiff servo would make that forbid even slow changes, so a position target is measured by its size.
        """
        if not self.servoed:
            return self.acceleration / cutoff**2
        size = min((self.bandwidth() / cutoff) ** 2, TARGET_EFFORT)
        return np.tile(size * np.eye(self.joints, self.b.shape[2]), (len(self.a), 1, 1))

    def response(self, frequencies: Vector) -> Matrix:
        """From command to position with the pose frozen: knots by frequencies by joints by commands."""
        s = 1j * frequencies[:, None, None]
        reaching = np.exp(-s * self.delay) / (1 + s * self.lag) * self.b[:, None]
        sensed = np.where(np.arange(2 * self.joints) < self.joints, 1, 1 / (1 + s * self.rate_filter))
        loop = s * np.eye(2 * self.joints) - self.a[:, None] + reaching @ (self.gains[:, None] * sensed)
        return np.linalg.solve(loop, reaching)[:, :, : self.joints]

    def knots(self, rows: int, step: float, bandwidth: float) -> tuple[int, Vector, NDArray[np.int64]]:
        """For a change of command up to `bandwidth`: the rows between knots, each knot's row, and its transition."""
        stride = max(1, min(round(1 / (KNOTS_PER_RADIAN * bandwidth * step)), rows // MIN_KNOTS))
        knots = np.arange(1, math.ceil((rows - 1) / stride) + 1) * stride
        nearest = np.rint(((knots - stride / 2) * step + self.delay) / self.step)
        return stride, knots, np.minimum(nearest, len(self.a) - 1).astype(np.int64)

    def move(self, change: Matrix, step: float, bandwidth: float) -> Matrix:
        """The change of position that a `change` of command causes, up to `bandwidth`."""
        stride, knots, nearest = self.knots(len(change), step, bandwidth)
        at_knots = change[np.minimum(knots, len(change) - 1)]
        changes = np.diff(at_knots, axis=0, prepend=0 * change[:1])
        positions = simulate(self.transitions(stride * step), nearest, changes)[:, : self.joints]
        felt_at = knots * step + self.delay
        return CubicSpline(felt_at, positions)(np.clip(np.arange(len(change)) * step, felt_at[0], felt_at[-1]))

    def transitions(self, step: float) -> Matrix:
        """[A B] over `step`, for the state (position, velocity, lagged command, command) and the command's change.

        The caller shifts the feedforward by the delay. Feedback is delayed to first order, as x - delay x',
        which needs no further states and is accurate wherever the feedback still matters.
        """
        if step not in self._transitions:
            self._transitions[step] = self._discretised(step)
        return self._transitions[step]

    def _discretised(self, step: float) -> Matrix:
        states, inputs = self.b.shape[1:]
        lag = max(self.lag, 0.02 * step)
        lateness = self.delay + np.repeat([0.0, self.rate_filter], self.joints)
        lagged, command = slice(states, states + inputs), slice(states + inputs, None)
        a = np.zeros((len(self.a), states + 2 * inputs, states + 2 * inputs))
        a[:, :states, :states], a[:, :states, lagged] = self.a, self.b
        a[:, lagged] = (self.gains * lateness) @ a[:, :states]
        a[:, lagged, :states] -= self.gains
        a[:, lagged, lagged] -= np.eye(inputs)
        a[:, lagged, command] += np.eye(inputs)
        a[:, lagged] /= lag
        b = np.zeros((len(a), states + 2 * inputs, inputs))
        b[:, command] = np.eye(inputs) / step
        return np.concatenate(discretise(a, b, step), axis=2)

    def growth_rate(self, knot: int) -> float:
        """The real part of the least stable pole at one pose, with the delay as a second-order Padé filter."""
        a, b, gains, joints = self.a[knot], self.b[knot], self.gains[knot], self.joints
        eye, delay, lag = np.eye(b.shape[1]), max(self.delay, 1e-6), max(self.lag, 1e-7)
        ends = np.cumsum([0, 2 * joints, joints, len(eye), len(eye), len(eye)])
        state, rate, first, second, lagged = (slice(*ends[index : index + 2]) for index in range(5))
        loop, asked = np.zeros((ends[-1], ends[-1])), np.zeros((len(eye), ends[-1]))
        asked[:, :joints], asked[:, rate] = -gains[:, :joints], -gains[:, joints:]
        loop[state, state], loop[state, lagged] = a, b
        loop[rate, joints : 2 * joints], loop[rate, rate] = (
            np.eye(joints) / self.rate_filter,
            -np.eye(joints) / self.rate_filter,
        )
        loop[first, second] = eye / delay
        loop[second] = 12 * asked / delay
        loop[second, first], loop[second, second] = -12 * eye / delay, -6 * eye / delay
        loop[lagged] = asked / lag
        loop[lagged, second], loop[lagged, lagged] = -eye / lag, -eye / lag
        return float(np.linalg.eigvals(loop).real.max())
