"""Whether a motion fits the limits, and if not, where it breaks them and how much slower it would fit."""

import math
from dataclasses import dataclass

import numpy as np

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.actuation import actuation_of
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError
from rtctl_safety.faults import Fault, describe
from rtctl_safety.gate import Rehearsal, first_fault
from rtctl_safety.limits import Limits

COMFORT = 0.9  # of each limit: what is suggested or chosen here must leave room for feedback
MAX_SLOWDOWN = 100.0
SLOWDOWN_STEP = 1.01
TOUCHING = 1e-6  # of a joint's range
MIN_FRICTION_TURN_S = 0.003


@dataclass(frozen=True)
class Envelope:
    model: Model
    limits: Limits

    def feedforward(self, motion: Trajectory, step: float) -> Matrix:
        """Rows are `step` seconds apart."""
        return actuation_of(self.model).feedforward(self.model, motion, self.friction_rows(step))

    def friction_rows(self, step: float) -> int:
        """Enough for dry friction to turn round within a quarter of the rate limit."""
        commanded = self.limits.commanded
        swing = 2 * self.model.physics.dof_frictionloss[self.model.driven] / self.model.servo.gain
        seconds = (swing / (0.25 * np.minimum(commanded["rise"], commanded["fall"]))).max()
        return math.ceil(max(seconds, MIN_FRICTION_TURN_S) / step)

    def require_clearance(self, motion: Trajectory, step: float) -> None:
        """On the very end of its range, a joint would stop the rig with the least error or noise."""
        for joint, limit in enumerate(self.limits.measured):
            positions, channel = motion.positions[:, joint], self.model.mechanism.measured[joint]
            for row, end in ((positions.argmin(), limit.lower), (positions.argmax(), limit.upper)):
                if abs(positions[row] - end) < TOUCHING * (limit.upper - limit.lower) < math.inf:
                    raise InputError(
                        f"{channel.name} is on the end of its range, {end:g} {channel.unit}, at {row * step:.3f} s, "
                        "which leaves no room for tracking error or braking; keep it clear with reference.offset "
                        "or reference.scale, or widen the range if the joint has more"
                    )

    def violation(self, motion: Trajectory, step: float, share: float = 1.0, start_s: float = 0.0) -> str | None:
        """The worst breach of `share` of a limit, in words. Position limits always count in full."""
        measured, commanded = self.limits.measured, self.limits.commanded
        commands = self.feedforward(motion, step)
        joints, drives = self.model.mechanism.measured, self.model.mechanism.commanded
        kind, size_share = drives[0].kind, 1.0 if actuation_of(self.model).is_servoed else share
        rates = np.diff(commands, axis=0, prepend=commands[:1]) / step
        checks = (
            ("position", "", joints, motion.positions, measured["lower"], measured["upper"], 1.0),
            ("velocity", "/s", joints, motion.velocities, -measured["speed"], measured["speed"], share),
            (kind, "", drives, commands, commanded["lower"], commanded["upper"], size_share),
            (f"{kind} rate", "/s", drives, rates, -commanded["fall"], commanded["rise"], share),
        )
        for what, per_second, channels, values, lower, upper, part in checks:
            bounded = np.clip(values, lower * part, upper * part)
            excess = np.abs(values - bounded) / np.maximum(np.abs(bounded), 1e-9)
            row, index = np.unravel_index(excess.argmax(), excess.shape)
            if not excess[row, index] <= 0:
                name, unit = channels[index].name, channels[index].unit + per_second
                return (
                    f"{name} needs a {what} of {values[row, index]:.4g} {unit} at {start_s + row * step:.3f} s "
                    f"(limit {bounded[row, index]:.4g} {unit})"
                )
        limits = self.limits._replace(rig=self.limits.rig.copy())
        limits.rig.period = step
        played = Rehearsal("", motion.positions, motion.velocities / share, commands / share)
        tick, fault = first_fault(limits, played, motion.positions)
        if fault.code == Fault.NONE:
            return None
        return f"{describe(fault, self.model.mechanism.names)} at {start_s + tick * step:.3f} s"

    def slowdown(self, motion: Trajectory, step: float) -> float | None:
        """The least factor, to within 1 %, by which stretching time makes the motion fit with some room."""

        def fits(factor: float, share: float) -> bool:
            return self.violation(motion.slowed(factor), step * factor, share) is None

        for share in (COMFORT, 1.0):
            low, high = 1.0, 2.0
            while high < MAX_SLOWDOWN and not fits(high, share):
                low, high = high, 2 * high
            if high < MAX_SLOWDOWN:
                while high / low > SLOWDOWN_STEP:
                    middle = math.sqrt(low * high)
                    low, high = (low, middle) if fits(middle, share) else (middle, high)
                return high
        return None
