"""What dry friction adds to a step. The linear model has none, and a stuck joint ignores the little that it asks."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.filters import lowpass, resample
from rtctl.learn.law import Step
from rtctl_safety.compiled import Matrix, Vector

SLOW = 0.04  # of a joint's top speed
EDGE = 1.0  # of the feedback's time constant
BANDWIDTH = 0.25  # of the learning bandwidth: near rest, friction magnifies the noise in a velocity
SHARE = 0.5  # a stuck joint already bears an unknown part of its friction
SHARPNESSES = (0.03, 6.0)  # the least and the most, in multiples of the slope that MuJoCo's dry friction has at rest
TOLERATED = 0.1  # the part of the added friction that may turn out needless, before it is made softer
RATE = 4.0  # of the sharpness's logarithm, for each unit beyond that


def resting(estimate: ModelEstimate) -> Matrix:
    """By row and joint: 1 where the reference is at rest, and 0 where it moves."""
    cycle = estimate.planned.cycle
    speeds = np.abs(cycle.motion.velocities)
    rows = EDGE / (estimate.feedback_bandwidth * cycle.step)
    return gaussian_filter1d(1.0 * (speeds <= SLOW * speeds.max(axis=0)), rows, axis=0, mode="nearest")


def phases(estimate: ModelEstimate) -> Matrix:
    """Two tables that add up to 1: where a joint is setting off, and where it is stopping. Friction differs in them."""
    cycle = estimate.planned.cycle
    slope = np.gradient(resting(estimate), axis=0)
    stopping = np.where(slope == 0, cycle.motion.velocities * cycle.motion.accelerations < 0, slope > 0)
    return np.array([~stopping, stopping], float)


def friction_for(step: Step, velocities: Matrix, sharpnesses: Matrix | float) -> Matrix:
    """The command for the dry friction that a change of `velocities` will meet.

    Where the reference is slower than the error, a joint may as well stay stuck, and is not pushed.
    """
    model, cycle = step.estimate.model, step.estimate.planned.cycle
    sharpness = (phases(step.estimate) * sharpnesses).sum(axis=0)
    errors = lowpass(step.seen.errors, step.bandwidth, cycle.step)
    before = cycle.motion.velocities - np.gradient(errors, cycle.step, axis=0)
    more = SHARE * (model.dry_friction(sharpness * (before + velocities)) - model.dry_friction(sharpness * before))
    error_speed = step.estimate.feedback_bandwidth * np.sqrt(np.mean(step.errors[cycle.in_motion] ** 2, axis=0))
    more *= np.minimum(np.abs(cycle.motion.velocities) / (error_speed + 1e-300), 1.0)
    smooth = lowpass(more[:, model.driven] / model.servo.gain, BANDWIDTH * step.bandwidth, cycle.step)
    return resample(cycle.times, smooth, cycle.times + model.delay + model.lag)


def needless_part(pushed: Matrix, unexplained: Matrix) -> Vector:
    """By joint. What met friction has moved nothing, and the rest has `pushed` the rig like any other command."""
    return np.clip((pushed * unexplained).sum(axis=0) / ((pushed**2).sum(axis=0) + 1e-300), 0, 1)


def next_sharpness(sharpness: Matrix | float, needless: Matrix) -> Matrix:
    """A ball screw's friction turns round at once, and a linear guide's over micrometres. Only trials tell which."""
    return np.clip(sharpness * np.exp(RATE * (TOLERATED - needless)), *SHARPNESSES)
