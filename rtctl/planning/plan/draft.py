"""A motion at the loop's rate, and the moves that make a cycle of it."""

import math
from dataclasses import dataclass

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.motion import Motion
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan import moves
from rtctl.planning.plan.actuation import actuation_of
from rtctl.planning.plan.feasibility import COMFORT, Envelope
from rtctl.planning.plan.resample import Curve, widest_of_unit
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

JOIN_SPANS_S = (0.3, 0.5, 0.2, 0.8, 0.1, 1.3, 0.05, 2.0, 3.0)  # in order of preference
AT_REST_END = 0.001  # of a joint's top speed and acceleration: below this, its join takes less of the span
BRIEFEST = 0.05  # of the span
REST_S = 0.15
MIN_MOVE_S = 0.5
BALANCE_S = 0.5  # how long a rig with fewer motors than joints stays at its goal
AT_REST_SHARE = 0.02  # of the motion's top speed
RETURN_SPEED_SHARE = 0.4  # of the velocity limit: the way back is not scored, and a stop on it should be short
MAX_TICKS = 2_000_000


@dataclass(frozen=True)
class Draft:
    """Not yet known to fit its limits."""

    curve: Curve
    motion: Trajectory
    envelope: Envelope
    period: float

    @staticmethod
    def of(experiment: Experiment, model: Model, source: Motion) -> "Draft":
        period = experiment.period
        ticks = np.floor(float(source.time[-1]) / period + 1e-6) + 1
        if not 3 <= ticks <= MAX_TICKS:
            raise InputError(
                f"the motion lasts {source.time[-1]:g} s, or {ticks:.8g} ticks; rtctl takes 3 to {MAX_TICKS}"
            )
        curve = Curve(source.time, source.positions, _units(model), experiment.reference.lowpass_hz, period)
        motion = curve.at(np.arange(ticks) * period)
        return Draft(curve, motion, Envelope(model, actuation_of(model).limits(experiment, model, motion)), period)

    def require_possible(self) -> None:
        """Raises InputError for what no slow-down could mend."""
        self.envelope.require_clearance(self.motion, self.period)
        if not self.envelope.model.mechanism.is_fully_actuated:
            _require_rest(self.envelope.model, self._ends(), self.motion)

    def _ends(self) -> Trajectory:
        return self.curve.at(np.array([0.0, self.curve.duration]))

    def parts(self) -> list[Trajectory]:
        """Approach, motion, brake and, if there is a way back, return. Raises InputError if one breaks a limit."""
        envelope, motion, period = self.envelope, self.motion, self.period
        if reason := envelope.violation(motion, period):
            raise InputError(reason)
        pause, ends = math.ceil(REST_S / period), self._ends()
        if not envelope.model.mechanism.is_fully_actuated:
            balance = moves.rest(ends.positions[1], math.ceil(BALANCE_S / period))
            return [moves.rest(ends.positions[0], pause), motion, balance]
        approach = _join_to_rest(envelope, ends.rows(0), motion, -period, 0.0, pause)
        overhang = self.curve.duration - (len(motion.positions) - 1) * period
        brake = _join_to_rest(envelope, ends.rows(1), motion, period, overhang, 1)
        back = _return(envelope, brake.positions[-1], approach.positions[0], motion, period)
        return [approach, motion, brake, back, moves.rest(approach.positions[0], pause)]


def fitting_move(envelope: Envelope, start: Vector, goal: Vector, speed: Vector, step: float) -> Trajectory:
    """A straight move in joint space, no faster than `speed`, and slower if the limits need it."""
    span = max(MIN_MOVE_S, moves.PEAK_OVER_MEAN_SPEED * float((np.abs(goal - start) / speed).max()))
    for stretch in (1.0, 1.4, 2.0, 3.0, 5.0, 10.0):
        rows = math.ceil(span * stretch / step)
        move = moves.minimum_jerk(start, goal, rows * step, rows + 1)
        if envelope.violation(move, step, COMFORT**2) is None:
            return move
    if reason := envelope.violation(move, step):
        raise InputError(reason)
    return move


def _units(model: Model) -> list[str]:
    return [channel.unit for channel in model.mechanism.measured]


def _join_to_rest(
    envelope: Envelope, end: Trajectory, motion: Trajectory, step: float, overhang: float, pause: int
) -> Trajectory:
    """The rows after the `motion`'s `end` or, with a negative step, those before it, in the order of time.

    A joint that is nearly at rest there stops at once. Drawn out, its move would be a creep that friction holds back.
    """
    shares = (np.abs(now) / (np.abs(all_).max(axis=0) + 1e-300) for now, all_ in zip(end[1:], motion[1:], strict=True))
    brevity = np.clip(np.maximum(*shares) / AT_REST_END, BRIEFEST, 1.0)
    reasons, ranges = [], envelope.limits.measured
    halfway = [(end.positions + ranges[side]) / 2 for side in ("lower", "upper")]  # the rest is for tracking error
    for share in (COMFORT, 1.0):
        for span in JOIN_SPANS_S:
            times = np.sort(np.arange(1, math.ceil(span / abs(step)) + pause + 1) * step - overhang)
            join = moves.run_out(end, times, brevity * math.copysign(span, step))
            reasons.append(envelope.violation(join, abs(step), share, times[0]))
            roomy = np.array_equal(np.clip(join.positions, *halfway), join.positions)
            if reasons[-1] is None and (roomy or share == 1.0):
                return join
    where = "reach its first sample from rest" if step < 0 else "come to rest after its last sample"
    raise InputError(f"there is no room for the motion to {where}: {reasons[len(JOIN_SPANS_S)]}")


def _return(envelope: Envelope, start: Vector, goal: Vector, motion: Trajectory, period: float) -> Trajectory:
    """No faster than the motion itself, which the operator has chosen."""
    model, limits = envelope.model, envelope.limits
    fastest = widest_of_unit(np.abs(motion.velocities).max(axis=0), _units(model)) + 1e-9
    speed, drives = np.minimum(fastest, RETURN_SPEED_SHARE * limits.measured["speed"]), limits.commanded
    holding = envelope.feedforward(moves.minimum_jerk(start, goal, 1e6, 100), 1e4)
    is_too_weak = ((holding < COMFORT * drives["lower"]) | (holding > COMFORT * drives["upper"])).any()
    descent = actuation_of(model).descent(model, limits, start, goal, period) if is_too_weak else None
    if descent is not None and envelope.violation(descent, period) is None:
        brake = _join_to_rest(envelope, descent.rows(-1), descent, period, 0.0, 1)
        return moves.join(descent, brake, fitting_move(envelope, brake.positions[-1], goal, speed, period))
    try:
        return fitting_move(envelope, start, goal, speed, period)
    except InputError as error:
        raise InputError(f"on the straight way back to the start, {error}") from error


def _require_rest(model: Model, ends: Trajectory, motion: Trajectory) -> None:
    moving = np.abs(ends.velocities) > AT_REST_SHARE * np.abs(motion.velocities).max()
    for end, joint in np.argwhere(moving):
        raise InputError(
            f"{model.mechanism.names[joint]} moves at {ends.velocities[end, joint]:.3g} per second at the motion's "
            f"{('start', 'end')[end]}; with fewer motors than joints, a motion must start and end at rest"
        )
