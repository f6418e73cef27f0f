"""Plans an experiment's cycle, or refuses it with the reason."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.model.dynamics import Model, Trajectory
from rtctl.motion import JointSpec, Motion, load_motion
from rtctl.plan import moves
from rtctl.plan.cycle import Cycle
from rtctl.plan.feasibility import COMFORT, Envelope
from rtctl.plan.gains import at_knots, design_gains, knot_spacing
from rtctl.plan.limits import build_limits, build_policy
from rtctl.plan.resample import Curve
from rtctl_drivers.driver import Description
from rtctl_drivers.handshake import with_limits
from rtctl_drivers.mechanism import load_mechanism
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about
from rtctl_safety.gate import Gate, Policy
from rtctl_safety.limits import Limits

JOIN_SPANS_S = (0.3, 0.5, 0.2, 0.8, 0.1, 1.3, 0.05, 2.0, 3.0)  # in order of preference
REST_S = 0.15
MIN_MOVE_S = 0.5
BALANCE_S = 0.5  # how long a rig with fewer motors than joints stays at its goal
AT_REST_SHARE = 0.02  # of the motion's top speed
RETURN_SPEED_SHARE = 0.4  # of the velocity limit: the way back is not scored, and a stop on it should be short
MAX_TICKS = 2_000_000
ASSUMED_DELAY_TICKS = 2


@dataclass(frozen=True)
class Planned:
    """An experiment that is ready to run."""

    path: Path
    experiment: Experiment
    model: Model
    source: Motion
    limits: Limits
    policy: Policy
    cycle: Cycle
    baseline: Matrix

    @property
    def names(self) -> list[str]:
        return self.model.mechanism.names

    @property
    def returns(self) -> bool:
        """Whether the cycle ends where it starts."""
        return is_fully_driven(self.model)

    @property
    def start(self) -> Vector:
        return self.cycle.motion.positions[0]

    @cached_property
    def nominal(self) -> Matrix:
        """The model's own feedforward, which is the baseline unless a better one has taken its place."""
        return Envelope(self.model, self.limits).feedforward(self.cycle.motion, self.cycle.step)

    @cached_property
    def gate(self) -> Gate:
        cycle = self.cycle
        return Gate(self.limits, self.policy, self.baseline, cycle.motion.positions, self.names, -cycle.motion_start)

    @property
    def wanted(self) -> Description:
        """What a driver must be, for this experiment to run on it."""
        mechanism = self.model.mechanism
        bare = Description(mechanism.measured, mechanism.commanded, self.experiment.rate_hz, False, "limp")
        return with_limits(bare, self.limits)


def is_fully_driven(model: Model) -> bool:
    return len(model.driven) == len(model.mechanism.measured)


def believed_model(experiment: Experiment) -> Model:
    mechanism = load_mechanism(experiment.model.file, experiment.mode)
    if mechanism.model.neq:
        raise InputError(f"{experiment.model.file}: it has equality constraints, and rtctl takes only open chains")
    delay = experiment.model.delay_s
    return Model(
        "nominal",
        mechanism,
        mechanism.model,
        ASSUMED_DELAY_TICKS * experiment.period if delay is None else delay,
    )


def plan_experiment(path: Path, experiment: Experiment) -> Planned:
    model, period = believed_model(experiment), experiment.period
    joints = [
        JointSpec(joint.name, "m" if joint.unit == "m" else "rad", joint.lower, joint.upper)
        for joint in model.mechanism.measured
    ]
    source = load_motion(experiment.reference, joints)
    with about(path):
        ticks = int(source.time[-1] / period + 1e-6) + 1
        if not 3 <= ticks <= MAX_TICKS:
            raise InputError(f"the motion lasts {source.time[-1]:g} s, or {ticks} ticks; rtctl takes 3 to {MAX_TICKS}")
        curve = Curve(source.time, source.positions, experiment.reference.lowpass_hz, period)
        motion = curve.at(np.arange(ticks) * period)
        envelope = Envelope(model, build_limits(experiment, model, motion))
        _require_fit(experiment, envelope, motion)
        cycle = _surround(experiment, envelope, curve, motion)
        policy = build_policy(experiment, model, envelope.limits)
    baseline = envelope.feedforward(cycle.motion, period)
    return Planned(path, experiment, model, source, envelope.limits, policy, cycle, baseline)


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


def _require_fit(experiment: Experiment, envelope: Envelope, motion: Trajectory) -> None:
    reason = envelope.violation(motion, experiment.period)
    if reason is None:
        return
    reference, factor = experiment.reference, envelope.slowdown(motion, experiment.period)
    if factor is None:
        advice = "no slow-down would fit"
    elif reference.duration_s:
        advice = f"{factor:g} times slower would fit (reference.duration_s = {reference.duration_s * factor:.4g})"
    else:
        advice = f"{factor:g} times slower would fit (reference.speed = {(reference.speed or 1) / factor:.3g})"
    raise InputError(f"in {reference.file.name}, {reason}; {advice}")


def _surround(experiment: Experiment, envelope: Envelope, curve: Curve, motion: Trajectory) -> Cycle:
    period, model = experiment.period, envelope.model
    pause = math.ceil(REST_S / period)
    ends = curve.at(np.array([0.0, curve.duration]))
    if is_fully_driven(model):
        approach = _join_to_rest(envelope, ends.rows(0), -period, 0.0, pause)
        overhang = curve.duration - (len(motion.positions) - 1) * period
        brake = _join_to_rest(envelope, ends.rows(1), period, overhang, 1)
        back = _return(envelope, brake.positions[-1], approach.positions[0], motion, period)
        tail = [brake, back, moves.rest(approach.positions[0], pause)]
    else:
        _require_rest(model, ends, motion)
        approach = moves.rest(ends.positions[0], pause)
        tail = [moves.rest(ends.positions[1], math.ceil(BALANCE_S / period))]
    whole, spacing = moves.join(approach, motion, *tail), knot_spacing(period)
    gains = design_gains(experiment, model, at_knots(whole, spacing), spacing)
    start = len(approach.positions) * period
    return_start = start + (len(motion.positions) + len(tail[0].positions)) * period
    support = model.gravity(whole.positions)
    return Cycle(period, whole, support, gains, spacing * period, start, start + curve.duration, return_start)


def _join_to_rest(envelope: Envelope, end: Trajectory, step: float, overhang: float, pause: int) -> Trajectory:
    """The rows after the motion's `end` or, with a negative step, those before it, in the order of time."""
    reasons = []
    for share in (COMFORT, 1.0):
        for span in JOIN_SPANS_S:
            times = np.sort(np.arange(1, math.ceil(span / abs(step)) + pause + 1) * step - overhang)
            join = moves.run_out(end, times, math.copysign(span, step))
            reasons.append(envelope.violation(join, abs(step), share, times[0]))
            if reasons[-1] is None:
                return join
    where = "reach its first sample from rest" if step < 0 else "come to rest after its last sample"
    raise InputError(f"there is no room for the motion to {where}: {reasons[len(JOIN_SPANS_S)]}; slow it or crop it")


def _return(envelope: Envelope, start: Vector, goal: Vector, motion: Trajectory, period: float) -> Trajectory:
    """No faster than the motion itself, which the operator has chosen."""
    units = np.array([channel.unit for channel in envelope.model.mechanism.measured])
    speeds = np.abs(motion.velocities).max(axis=0)
    fastest = np.array([speeds[units == unit].max() for unit in units]) + 1e-9
    allowed = RETURN_SPEED_SHARE * envelope.limits.measured["speed"]
    try:
        return fitting_move(envelope, start, goal, np.minimum(fastest, allowed), period)
    except InputError as error:
        raise InputError(f"on the straight way back to the start, {error}; end the motion nearer its start") from error


def _require_rest(model: Model, ends: Trajectory, motion: Trajectory) -> None:
    moving = np.abs(ends.velocities) > AT_REST_SHARE * np.abs(motion.velocities).max()
    for end, joint in np.argwhere(moving):
        raise InputError(
            f"{model.mechanism.names[joint]} moves at {ends.velocities[end, joint]:.3g} per second at the motion's "
            f"{('start', 'end')[end]}; with fewer motors than joints, a motion must start and end at rest"
        )
