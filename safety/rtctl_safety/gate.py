"""The gate that every command passes before it may run. It judges arrays, and trusts no one who made them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Matrix, Record, Records, Vector
from rtctl_safety.faults import Fault, describe, latch
from rtctl_safety.limits import Limits
from rtctl_safety.monitor import (
    ESTIMATE,
    TARGET,
    Monitor,
    check_motion,
    check_tracking,
    forget_targets,
    new_monitor,
    spend_heat,
)
from rtctl_safety.norms import rms

SHRINKS = (1.0, 0.5, 0.25, 0.125)
ROUNDING = 1e-9  # of a command's range: `parent + step - parent` is not exactly `step`
WORSENING = 2.0  # an update that some model predicts to multiply the error by this is too bold


class TrustRegion(NamedTuple):
    """How far learning may go, by command."""

    max_step: Vector  # from the parent, at any tick
    max_drift: Vector  # from the baseline
    reserve: float  # the share of each size and rate limit that is left to feedback


class Bounds(NamedTuple):
    """Where a table of commands (ticks by commands) may lie, and how it may change from tick to tick."""

    lower: Matrix
    upper: Matrix
    fall: Matrix
    rise: Matrix


class Rehearsal(NamedTuple):
    """What one model predicts that a command will do (ticks by measured channels)."""

    model: str
    positions: Matrix
    velocities: Matrix
    commands: Matrix  # ticks by commands


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["accepted", "shrunk", "rejected"]
    table: Matrix | None
    scale: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Gate:
    limits: Limits
    trust_region: TrustRegion
    baseline: Matrix
    reference: Matrix  # ticks by measured channels
    names: Sequence[str]  # of the measured channels
    start_s: float  # the time of the first row, for messages
    torques: tuple[int, ...] = ()  # the measured channels that are not positions, for messages

    def room(self) -> Bounds:
        """The limits less the feedback's reserve. Where the baseline itself needs some of that, it may."""
        limit, keep = self.limits.commanded, 1.0 - self.trust_region.reserve
        period = self.limits.rig.period
        baseline = np.clip(self.baseline, limit["lower"], limit["upper"])
        change = np.clip(np.diff(self.baseline, axis=0), -limit["fall"] * period, limit["rise"] * period)
        return Bounds(
            np.minimum(np.maximum(limit["lower"] * keep, limit["lower"]), baseline),
            np.maximum(np.minimum(limit["upper"] * keep, limit["upper"]), baseline),
            np.maximum(limit["fall"] * period * keep, -change),
            np.maximum(limit["rise"] * period * keep, change),
        )

    def bounds(self, parent: Matrix) -> Bounds:
        """Everything that `judge` asks of the table itself, for a learner to solve within."""
        room, trust_region = self.room(), self.trust_region
        return room._replace(
            lower=np.maximum(
                room.lower, np.maximum(parent - trust_region.max_step, self.baseline - trust_region.max_drift)
            ),
            upper=np.minimum(
                room.upper, np.minimum(parent + trust_region.max_step, self.baseline + trust_region.max_drift)
            ),
        )

    def judge(
        self,
        candidate: Matrix,
        parent: Matrix,
        measured: Matrix,
        aim: Matrix,
        rehearse: Callable[[Matrix], Iterable[Rehearsal]],
    ) -> Verdict:
        """Accept the step from `parent`, or the largest part of it that passes, or none of it.

        `measured` is how the parent really moved, and `aim` is where the learner wants the rig to go.
        """
        if reason := self._malformed(candidate) or self._malformed(parent):
            return Verdict("rejected", None, 0.0, (reason,))
        reasons: list[str] = []
        for scale in SHRINKS:
            table = candidate if scale == 1.0 else parent + scale * (candidate - parent)
            reason = (
                self._beyond(table - parent, -self.trust_region.max_step, self.trust_region.max_step, "step")
                or self.check_table(table)
                or self.check_rehearsals(rehearse(table), aim, WORSENING * rms(measured - aim))
            )
            if reason is None:
                return Verdict("shrunk" if reasons else "accepted", table, scale, tuple(reasons))
            reasons.append(f"at {scale:.0%} of the step, {reason}")
        return Verdict("rejected", None, 0.0, tuple(reasons))

    def check_table(self, table: Matrix) -> str | None:
        """Why `table` may not run under these limits. The trust region does not bind a rollback."""
        room, drift = self.room(), self.trust_region.max_drift
        return (
            self._malformed(table)
            or self._beyond(table, room.lower, room.upper, "feedforward")
            or self._beyond(np.diff(table, axis=0), -room.fall, room.rise, "change per tick")
            or self._beyond(table - self.baseline, -drift, drift, "drift from the baseline")
        )

    def check_rehearsals(self, rehearsals: Iterable[Rehearsal], aim: Matrix, max_error: float) -> str | None:
        """Why these rehearsals do not clear a command. Having none clears nothing."""
        reason: str | None = "no model rehearsed it"
        for rehearsal in rehearsals:
            if reason := self._objection(rehearsal, aim, max_error):
                return f"on the {rehearsal.model} model {reason}"
        return reason

    def _objection(self, rehearsal: Rehearsal, aim: Matrix, max_error: float) -> str | None:
        tick, fault = first_fault(self.limits, rehearsal, self.reference)
        if fault.code != Fault.NONE:
            return f"{describe(fault, self.names, self.torques)} at {self._time(tick)}"
        error = rms(rehearsal.positions - aim)
        return None if error <= max_error else f"the error grows to {error:.3g} (limit {max_error:.3g})"

    def _malformed(self, table: Matrix) -> str | None:
        if table.shape != self.baseline.shape:
            return f"the table has shape {table.shape}, not {self.baseline.shape}"
        return None if np.isfinite(table).all() else "the table is not finite"

    def _beyond(self, values: Matrix, lower: Matrix, upper: Matrix, what: str) -> str | None:
        limit = self.limits.commanded
        span = np.minimum(limit["upper"] - limit["lower"], self.trust_region.max_drift)
        slack = ROUNDING * np.nan_to_num(span, posinf=0.0)  # an endless range must not excuse everything
        outside = ~((values >= lower - slack) & (values <= upper + slack))
        if not outside.any():
            return None
        tick, index = np.argwhere(outside)[0]
        value, bound = values[tick, index], np.clip(values, lower, upper)[tick, index]
        name = self.names[limit["channel"][index]]
        return f"the {what} of {name} is {value:.4g} at {self._time(tick)} (limit {bound:.4g})"

    def _time(self, tick: int) -> str:
        return f"{self.start_s + tick * self.limits.rig.period:.3f} s"


def first_fault(limits: Limits, motion: Rehearsal, reference: Matrix) -> tuple[int, Record]:
    """The first tick at which the live checks would stop this motion, and their fault."""
    shapes = {motion.positions.shape, motion.velocities.shape, reference.shape}
    ticks = len(reference)
    if shapes != {(ticks, len(limits.measured))} or motion.commands.shape != (ticks, len(limits.commanded)):
        raise ValueError(f"the rehearsal on the {motion.model} model does not cover every tick and channel")
    estimates, targets = np.zeros(reference.shape, ESTIMATE), np.zeros(reference.shape, TARGET)
    estimates["value"], estimates["rate"], targets["value"] = motion.positions, motion.velocities, reference
    monitor = new_monitor(len(limits.measured), len(limits.commanded))
    monitor.head.elapsed = limits.rig.period
    return _scan(limits, monitor, estimates, targets, np.ascontiguousarray(motion.commands)), monitor.head.fault


@kernel
def _scan(limits: Limits, monitor: Monitor, estimates: Records, targets: Records, commands: Matrix) -> int:
    fault = monitor.head.fault
    for tick in range(len(estimates)):
        for index in range(len(limits.commanded)):
            if not math.isfinite(commands[tick, index]):
                latch(fault, Fault.BAD_COMMAND, limits.commanded[index].channel, commands[tick, index], 0.0)
        spend_heat(limits, monitor, commands[tick], True)
        forget_targets(estimates[tick])
        check_motion(limits, estimates[tick], fault)
        check_tracking(limits, estimates[tick], targets[tick], 0.0, fault)
        if fault.code != Fault.NONE:
            return tick
    return len(estimates)
