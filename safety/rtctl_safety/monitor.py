"""The checks on every sample. The loop and the driver host each run them on a `Monitor` of their own.

Each comparison is written as `not (value <= limit)`, so that a NaN on either side is a fault.
"""

import math
from typing import NamedTuple

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, Vector, blank, record
from rtctl_safety.faults import FAULT, NO_CHANNEL, Fault, latch
from rtctl_safety.limits import Limits
from rtctl_safety.workspace import check_workspace

READING = record(value=REAL, rate=REAL, age=REAL)  # `rate` is NaN unless the device measures it
TARGET = record(value=REAL, rate=REAL)
ESTIMATE = record(
    value=REAL, rate=REAL, known=WHOLE, target_at_change=REAL, stops_at=REAL, grain=REAL, step=REAL, still=REAL
)
MONITOR = record(started=WHOLE, time=REAL, elapsed=REAL, hottest=REAL, fault=FAULT, unarmed_fault=FAULT)

HEAT_TRIP = 0.9  # the rest of the budget is kept for the stop
LIVELY_GRAINS = 16.0  # a healthy reading comes to rest through steps of a few counts
ROUNDING = 2.0**-22  # steps this small, relative to the value, may be those of a 32-bit float


class Monitor(NamedTuple):
    head: Record
    estimates: Records
    heat: Vector  # by command, as a fraction of its budget


def new_monitor(measured: int, commanded: int) -> Monitor:
    return Monitor(blank(MONITOR), np.zeros(measured, ESTIMATE), np.zeros(commanded))


@kernel
def filter_rate(rate: float, measured_rate: float, elapsed: float, time_constant: float) -> float:
    return rate + (measured_rate - rate) * elapsed / (elapsed + time_constant)


@kernel
def observe(limits: Limits, monitor: Monitor, time: float, readings: Records, powered: bool) -> None:
    """Update position and velocity estimates, which stay finite. A bad sensor is a fault if `powered`."""
    head = monitor.head
    fault = head.fault if powered else head.unarmed_fault
    elapsed = time - head.time if head.started else limits.rig.period
    if not (math.isfinite(time) and elapsed > 0.0):
        latch(fault, Fault.CLOCK, NO_CHANNEL, time, head.time)
        head.elapsed = limits.rig.period
        return
    if not elapsed <= limits.rig.watchdog:
        latch(fault, Fault.GAP, NO_CHANNEL, elapsed, limits.rig.watchdog)
    head.started = 1
    head.time = time
    head.elapsed = elapsed
    for channel in range(len(readings)):
        _observe_channel(limits, channel, readings[channel], elapsed, monitor.estimates[channel], fault)


@kernel
def _observe_channel(
    limits: Limits, channel: int, reading: Record, elapsed: float, estimate: Record, fault: Record
) -> None:
    limit = limits.measured[channel]
    if not math.isfinite(reading.value) or math.isinf(reading.rate):
        latch(fault, Fault.BAD_READING, channel, reading.rate if math.isfinite(reading.value) else reading.value, 0.0)
        estimate.known = 0
        return
    if not abs(reading.age) <= limits.rig.watchdog:
        latch(fault, Fault.STALE, channel, reading.age, limits.rig.watchdog)
        estimate.target_at_change = math.nan  # it is known to be old, and that is the better name for it
    change = reading.value - estimate.value if estimate.known else 0.0
    rate = change / elapsed if math.isnan(reading.rate) else reading.rate
    allowed = limit.jump + limit.speed * elapsed
    # A wild velocity reading is a jump too, or the stop would damp it with all the torque there is.
    for step in (change, rate * elapsed):
        if not abs(step) <= allowed:
            latch(fault, Fault.JUMP, channel, step, allowed)
            change = rate = 0.0
    estimate.rate = filter_rate(estimate.rate, rate, elapsed, limits.rig.rate_filter)
    if not math.isfinite(estimate.rate):  # an overflow, which the filter would keep for ever
        latch(fault, Fault.BAD_READING, channel, estimate.rate, 0.0)
        estimate.rate = 0.0
    if reading.value != estimate.value:
        estimate.target_at_change = math.nan
    estimate.value = reading.value
    estimate.known = 1
    if _has_gone_dead(estimate, abs(change), elapsed, limits.rig.watchdog):
        latch(fault, Fault.STALE, channel, estimate.still, limits.rig.watchdog)


@kernel
def _has_gone_dead(estimate: Record, change: float, elapsed: float, patience: float) -> bool:
    """Whether a reading that moved or jittered by many counts now repeats itself. This needs no moving target."""
    estimate.still += elapsed
    if change > 0.0:
        estimate.grain = min(estimate.grain, change) if estimate.grain else change
        estimate.step, estimate.still = max(change, 0.5 * estimate.step), 0.0
    lively = estimate.step > LIVELY_GRAINS * estimate.grain + ROUNDING * (1.0 + abs(estimate.value))
    return lively and estimate.still > patience


@kernel
def stopping_position(position: float, velocity: float, reaction: float, braking: float) -> float:
    """Where a joint comes to rest if it coasts for `reaction` seconds and then brakes."""
    return position + velocity * (reaction + abs(velocity) / (2.0 * braking))


@kernel
def check_motion(limits: Limits, estimates: Records, fault: Record) -> None:
    """Velocity, and the joint ranges and workspace both here and where a stop would end."""
    for channel in range(len(estimates)):
        estimate, limit = estimates[channel], limits.measured[channel]
        if not abs(estimate.rate) <= limit.speed:
            latch(fault, Fault.VELOCITY, channel, estimate.rate, limit.speed)
        stops_at = stopping_position(estimate.value, estimate.rate, limits.rig.reaction, limit.braking)
        estimate.stops_at = stops_at
        for position in (estimate.value, stops_at):
            if not position >= limit.lower:
                latch(fault, Fault.POSITION, channel, position, limit.lower)
            if not position <= limit.upper:
                latch(fault, Fault.POSITION, channel, position, limit.upper)
    check_workspace(limits, estimates, fault)


@kernel
def check_tracking(limits: Limits, estimates: Records, targets: Records, age: float, fault: Record) -> None:
    """Tracking error and frozen sensors, against targets that were set `age` seconds ago."""
    for channel in range(len(estimates)):
        estimate, limit = estimates[channel], limits.measured[channel]
        target = targets[channel].value + targets[channel].rate * age
        if not abs(target - estimate.value) <= limit.tracking:
            latch(fault, Fault.TRACKING, channel, target - estimate.value, limit.tracking)
        # A coarse encoder at rest also repeats itself, so only a moving target tells the two apart.
        if math.isnan(estimate.target_at_change):
            estimate.target_at_change = target
        elif not abs(target - estimate.target_at_change) <= limit.frozen:
            latch(fault, Fault.FROZEN, channel, target - estimate.target_at_change, limit.frozen)


@kernel
def forget_targets(estimates: Records) -> None:
    for channel in range(len(estimates)):
        estimates[channel].target_at_change = math.nan


@kernel
def spend_heat(limits: Limits, monitor: Monitor, applied: Vector, powered: bool) -> None:
    """Integrate I²t over the last interval. The budget refills only below the continuous rating."""
    monitor.head.hottest = 0.0
    for command in range(len(applied)):
        limit = limits.commanded[command]
        if limit.continuous == math.inf:
            continue
        excess = applied[command] ** 2 - limit.continuous**2
        spent = monitor.heat[command] + excess * monitor.head.elapsed / limit.heat
        if not math.isfinite(spent):  # unknown heat counts as all of it, and can still cool
            spent = max(monitor.heat[command], 1.0)
        monitor.heat[command] = max(spent, 0.0)
        monitor.head.hottest = max(monitor.head.hottest, spent)
        if powered and not spent < HEAT_TRIP:
            latch(monitor.head.fault, Fault.HEAT, limit.channel, spent, HEAT_TRIP)
