"""Feedback gains along a motion."""

import itertools
import math

import numpy as np
from scipy.linalg import expm

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.limits import usual_bandwidth
from rtctl.planning.plan.linearise import linearise_along
from rtctl.realtime.control.tvlqr import Regulator, tvlqr
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError

KNOT_S = 0.01  # gains change little in this time
SERIES_TOLERANCE = 1e-10
BLOCK_ENTRIES = 12_000  # so that what is worked on stays in the processor's cache


def knot_spacing(period: float) -> int:
    return max(1, round(KNOT_S / period))


def at_knots(motion: Trajectory, spacing: int) -> Trajectory:
    """Every `spacing`th row; the last row stands in for a knot beyond the end."""
    rows = len(motion.positions)
    return motion.rows(np.minimum(np.arange(0, rows - 1 + spacing, spacing), rows - 1))


def discretise(a: Matrix, b: Matrix, step: float) -> tuple[Matrix, Matrix]:
    """Exactly, for an input held over each step."""
    moved, pushed, block = np.empty(a.shape), np.empty(b.shape), max(1, BLOCK_ENTRIES // a.shape[1] ** 2)
    for start in range(0, len(a), block):
        rows = slice(start, start + block)
        moved[rows], pushed[rows] = _discretise_block(a[rows], b[rows], step)
    return moved, pushed


def _discretise_block(a: Matrix, b: Matrix, step: float) -> tuple[Matrix, Matrix]:
    states, inputs = b.shape[-2:]
    scaled = a * step
    square = scaled @ scaled
    size = math.sqrt(states * max(square.max(), -square.min()))  # the powers grow no faster than this one's
    if size < 1.0:
        mean = _mean_exponential(scaled, square, size)
        return _plus_identity(scaled @ mean, 1.0), mean @ (b * step)
    joined = np.zeros((len(a), states + inputs, states + inputs))
    joined[:, :states, :states], joined[:, :states, states:] = a, b
    moved = expm(joined * step)[:, :states]
    return moved[:, :, :states], moved[:, :, states:]


def _mean_exponential(matrix: Matrix, square: Matrix, size: float) -> Matrix:
    """The sum of X^k / (k + 1)!. Over a tick it needs few terms, and is several times faster than `expm`."""
    terms = next(k for k in itertools.count(3) if size**k / math.factorial(k + 1) < SERIES_TOLERANCE)
    total = square / math.factorial(terms)
    total += matrix / math.factorial(terms - 1)
    for power in range(terms - 3, 0, -1):
        total = matrix @ _plus_identity(total, 1 / math.factorial(power + 1))
    return _plus_identity(total, 1.0)


def _plus_identity(matrices: Matrix, factor: float) -> Matrix:
    np.einsum("kii->ki", matrices)[:] += factor
    return matrices


def design_gains(experiment: Experiment, model: Model, knots: Trajectory, spacing: int) -> Matrix:
    """Knots by commands by states, for knots that are `spacing` ticks apart."""
    joints = knots.positions.shape[1]
    exact = not model.mechanism.is_fully_actuated  # the gains then magnify any shortcut in the dynamics
    a, b = (model.linearise(knots) if exact else linearise_along(model, knots)).state_space()
    q, r = _weights(experiment, model, b[:, joints:])
    try:
        gains = tvlqr(Regulator(*discretise(a, b, experiment.period), q, r, spacing), exact)
    except (np.linalg.LinAlgError, ValueError):
        gains = np.array(np.nan)
    if not np.isfinite(gains).all():
        raise InputError("no feedback can hold the motion's last pose with these motors and feedback weights")
    return gains


def _weights(experiment: Experiment, model: Model, acceleration: Matrix) -> tuple[Matrix, Matrix]:
    feedback, names = experiment.feedback, model.mechanism.names
    if not feedback.has_weights:
        bandwidth = feedback.bandwidth_rad_s or usual_bandwidth(experiment)
        return np.diag(np.repeat([bandwidth**4, 0.0], len(names))), acceleration.swapaxes(1, 2) @ acceleration
    position = per_joint(feedback.position_weight, names, "feedback.position_weight", 1.0)
    velocity = per_joint(feedback.velocity_weight, names, "feedback.velocity_weight", 0.0)
    effort = per_joint(feedback.effort_weight, model.mechanism.driven_names, "feedback.effort_weight", 1.0)
    return np.diag(np.array(position + velocity, float)), np.tile(
        np.diag(np.array(effort, float)), (len(acceleration), 1, 1)
    )
