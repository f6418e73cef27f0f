"""Turns a logged trial into the equations that a model is fitted to: one per joint and kept row."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import lfilter

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl_safety.compiled import Matrix, Vector

MAX_EQUATIONS = 6000
WIDTHS_S = (0.005, 0.05)  # the least and the most smoothing, as a Gaussian's standard deviation
ACCELERATION_NOISE = 0.01  # of the signal: noise in a regressor shrinks the fitted mass by its square
RESTING_SHARE = 0.9  # of the log
SLIDING_S = 1.0  # a joint that moves for this long is not resting, however long the log idles
EDGE_WIDTHS = 4.5  # a log may begin or end in full motion
NOISE_KEPT = (0.2821, 0.1410, 0.2116)  # of white noise's variance, by a unit Gaussian and its two derivatives
SHARP = 0.3  # of the smoothing
STUCK_SPEED = 0.01  # of the top speed


class Log(NamedTuple):
    """Evenly spaced rows. `trust` is 0 where the data are missing, and 1 where they are sound."""

    step: float
    positions: Matrix
    commands: Matrix
    trust: Vector
    are_forces: bool = False  # `commands` has a column for every joint, and no servo stands between
    measured: bool = False  # by a sensor, so after the drive's delay


@dataclass(frozen=True)
class Evidence:
    """Both sides of the equations pass through the same zero-phase filter, which biases no linear term."""

    log: Log
    width: float  # of that filter, in rows
    smoothed: Trajectory  # every row of the log
    rows: Vector  # which of the log's
    motion: Trajectory
    directions: Matrix  # of dry friction
    usable: Matrix  # rows by joints; a joint that sticks has any friction up to its limit
    sticking: Matrix  # the other rows that are free of gaps, if they were asked for
    resting: Vector  # by joint: it hardly ever slides, so its rows at rest are used instead
    commands: Matrix  # every row of the log
    independence: float  # the share of the rows that are worth an independent measurement
    blur: Matrix | float = 0.0  # what the filter takes from the nonlinear terms

    @property
    def step(self) -> float:
        return self.log.step

    @property
    def moves(self) -> bool:
        travel = np.ptp(self.smoothed.positions, axis=0)
        return bool((travel > np.maximum(10 * encoder_noise(self.log), 1e-7)).any())

    def shaken(self, generator: np.random.Generator) -> "Evidence":
        """With as much noise again as smoothing has left in the motion."""
        noise, seconds = encoder_noise(self.log) / math.sqrt(self.width), self.width * self.step
        tables = [
            table + generator.normal(size=table.shape) * noise * math.sqrt(variance) / seconds**order
            for order, (table, variance) in enumerate(zip(self.motion, NOISE_KEPT, strict=True))
        ]
        return replace(self, motion=Trajectory(*tables))

    def unblurred(self, model: Model) -> "Evidence":
        """The smoothed force of a motion is not quite the force of the smoothed motion. `model` tells by how much."""
        sharp = differentiated(_smooth(self.log.positions, SHARP * self.width), self.step)
        stride = max(1, int(SHARP * self.width))
        forces = model.smooth_forces(sharp.rows(slice(None, None, stride)))
        rest = math.sqrt(1 - SHARP**2) if SHARP * self.width > 0.5 else 1.0  # a narrower filter does nothing
        forces = _smooth(forces, rest * self.width / stride)
        at_rows = CubicSpline(np.arange(len(forces)) * stride, forces)(self.rows)
        return replace(self, blur=at_rows - model.smooth_forces(self.motion))

    def drive_forces(self, model: Model, delay: float, lag: float, rows: Vector | None = None) -> Matrix:
        """What the actuators put on each joint, if commands arrive after `delay` and through `lag`."""
        rows = self.rows if rows is None else rows
        kept = math.exp(-self.step / lag) if lag > 0 else 0.0
        start = self.commands[:1]
        lagged = start + lfilter([1 - kept], [1, -kept], self.commands - start, axis=0)
        # The sampled filter lags by kept / (1 - kept) rows, a little less than the real one.
        places = np.clip(rows - (delay + lag) / self.step + kept / (1 - kept), 0, len(lagged) - 1.001)
        whole, part = places.astype(int), (places % 1)[:, None]
        arriving = lagged[whole] * (1 - part) + lagged[whole + 1] * part
        if self.log.are_forces:
            return arriving
        servo, driven, forces = model.servo, model.driven, np.zeros((len(rows), len(self.resting)))
        positions, velocities = (table[rows][:, driven] for table in self.smoothed[:2])
        forces[:, driven] = servo.gain * arriving - servo.stiffness * positions - servo.damping * velocities
        return forces

    def friction(self, model: Model) -> Matrix:
        sliding = self.directions * model.physics.dof_frictionloss
        return np.where(self.resting, model.dry_friction(self.motion.velocities), sliding)

    def residuals(self, model: Model) -> Matrix:
        needed = model.smooth_forces(self.motion) + self.friction(model) + self.blur
        return self.drive_forces(model, model.delay, model.lag) - needed


def gather(log: Log, most: float = MAX_EQUATIONS, width: float | None = None, sticking: bool = False) -> Evidence:
    """At `most` so many equations. Unless its `width` is given, in rows, the noise decides on the smoothing."""
    width = width or smoothing_rows(log)
    smoothed = differentiated(_smooth(log.positions, width), log.step)
    velocities, count = smoothed.velocities, len(log.positions)
    sharp = np.gradient(_smooth(log.positions, 0.6 * width), log.step, axis=0)
    slow = STUCK_SPEED * np.abs(velocities).max() + 1e-12
    # A quick reversal is kept, as it shows the delay best. A joint that lingers near rest may be stuck.
    lingering = _smooth(1.0 * (np.abs(velocities) < slow), width) > 0.5

    def clear_of(suspect: Matrix) -> Matrix:
        suspect = suspect | (log.trust < 1)[:, None]
        return ~maximum_filter1d(suspect, 2 * math.ceil(3 * width) + 1, axis=0, mode="constant", cval=1)

    resting = (lingering.mean(axis=0) > RESTING_SHARE) & ((~lingering).sum(axis=0) * log.step < SLIDING_S)
    usable = np.where(resting, clear_of(~lingering), clear_of(lingering))
    stride = max(round(width), math.ceil(log.positions.size / most), 1)
    rows = np.arange(math.ceil(EDGE_WIDTHS * width), count - math.ceil(EDGE_WIDTHS * width), stride)
    stuck = clear_of(np.zeros_like(usable)) & ~usable & ~resting & sticking
    rows = rows[(usable | stuck)[rows].any(axis=1)]
    directions = _smooth(np.clip(4 * sharp / slow, -1, 1), width) * ~resting
    independence = min(1.0, stride / (3.5 * width))
    kept = smoothed.rows(rows), directions[rows], usable[rows], stuck[rows]
    return Evidence(log, width, smoothed, rows, *kept, resting, _smooth(log.commands, width), independence)


def encoder_noise(log: Log) -> Vector:
    """By joint, as a standard deviation. A fourth difference of white noise has 70 times its variance."""
    return np.sqrt(np.mean(np.diff(log.positions, 4, axis=0) ** 2, axis=0) / 70)


def differentiated(positions: Matrix, step: float) -> Trajectory:
    accelerations = np.diff(positions, 2, axis=0, prepend=positions[:1], append=positions[-1:]) / step**2
    return Trajectory(positions, np.gradient(positions, step, axis=0), accelerations)


def _smooth(values: Matrix, width: float) -> Matrix:
    return gaussian_filter1d(values, width, axis=0, mode="nearest", truncate=5)


def smoothing_rows(log: Log) -> float:
    """The least smoothing under which the encoder's noise is small beside the accelerations."""
    noise = np.sqrt(np.mean(encoder_noise(log) ** 2))
    least, most = (max(1.0, width / log.step) for width in WIDTHS_S)
    signal = np.sqrt(np.mean(np.diff(_smooth(log.positions, math.sqrt(least * most)), 2, axis=0) ** 2)) + 1e-300
    return float(np.clip((NOISE_KEPT[2] * (noise / (ACCELERATION_NOISE * signal)) ** 2) ** 0.2, least, most))
