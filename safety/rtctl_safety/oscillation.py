"""Recognises unstable feedback by its own effort, which swings ever wider, or stays wide, with nothing to drive it.

A swing runs from one turning point of a feedback effort to the next. A stable loop also swings when the plan does, as
with a probing signal or a reference that goes to and fro, but then by no more than a small multiple of the plan.
Noise, gear ripple and hunting stay small, and the ringing after a knock dies away.
"""

from typing import NamedTuple

import numpy as np

from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, blank, record
from rtctl_safety.faults import Fault, latch
from rtctl_safety.limits import Limits

WIDE = 0.25  # of the command's range, or of the velocity's
PEAK_GAIN = 3.0  # from feedforward to feedback: a loop that magnifies more has next to no margin
PEAK_SENSITIVITY = 1.5  # from the reference's velocity to its error; a joint that sticks gives 1
COUNTS = 3.0  # of the encoder in one tick: fewer may be its rounding
GROWING, GROWN = 1.1, 8.0  # from one swing to the next, and in all
LASTING, FADED = 8, 0.8  # so many wide swings in a row, none below this share of the first
UNEVEN = 2.0  # the most by which one swing's duration, or its growth, exceeds that of its neighbour
RETREAT, JITTERS = 0.25, 3.0  # a turning point is one once the effort is back by this much of the swing, and the noise
JITTER_TICKS = 32

EFFORT = record(feedforward=REAL, feedback=REAL)
# `fed` and `steered` add up every change of the feedforward and of the reference's velocity, each in its busiest joint.
MOMENT = record(time=REAL, feedback=REAL, rate_error=REAL, fed=REAL, steered=REAL)
NOISE = record(step=REAL, jitter=REAL)  # the mean size of a second difference, which smooth signals hardly have
SWING = record(
    now=MOMENT,
    start=MOMENT,
    peak=MOMENT,  # the farthest that this swing has come
    feedforward=REAL,
    target_rate=REAL,
    in_effort=NOISE,
    in_rate=NOISE,
    last=REAL,  # the size of the last whole swing,
    duration=REAL,
    was_unforced=WHOLE,
    before_last=REAL,
    period=REAL,  # of those two
    grown_from=REAL,
    lasted_from=REAL,
    lasted=WHOLE,
)
WATCH = record(started=WHOLE, time=REAL)


class Watch(NamedTuple):
    head: Record
    swings: Records  # by command


def new_watch(commanded: int) -> Watch:
    return Watch(blank(WATCH), np.zeros(commanded, SWING))


@kernel
def check_oscillation(
    limits: Limits, watch: Watch, time: float, efforts: Records, estimates: Records, targets: Records, fault: Record
) -> None:
    """Clear `watch.head.started` to begin afresh. A second call for the same `time` gives the same verdict."""
    is_new = not watch.head.started or time > watch.head.time
    fed, steered = _plan_changes(limits, watch, efforts, targets)
    for index in range(len(efforts)):
        swing, channel = watch.swings[index], limits.commanded[index].channel
        if is_new:
            now, effort, rate_error = swing.now, efforts[index], targets[channel].rate - estimates[channel].rate
            _note_step(swing.in_effort, effort.feedback - now.feedback)
            _note_step(swing.in_rate, rate_error - now.rate_error)
            swing.feedforward, swing.target_rate = effort.feedforward, targets[channel].rate
            now.time, now.feedback, now.rate_error = time, effort.feedback, rate_error
            now.fed, now.steered = now.fed + fed, now.steered + steered
            if watch.head.started:
                _follow(limits, index, swing, estimates[channel].grain)
            else:
                _begin(swing)
        if _is_unstable(limits, index, swing, estimates[channel].grain):
            latch(fault, Fault.OSCILLATION, channel, 1.0 / swing.period, 0.0)
    watch.head.started, watch.head.time = 1, time


@kernel
def _plan_changes(limits: Limits, watch: Watch, efforts: Records, targets: Records) -> tuple[float, float]:
    """Joints are coupled, so the plan of any one may drive them all. The limits put them on one scale."""
    fed = steered = 0.0
    for index in range(len(efforts)):
        swing, limit = watch.swings[index], limits.commanded[index]
        change = targets[limit.channel].rate - swing.target_rate
        fed = max(fed, abs(efforts[index].feedforward - swing.feedforward) / (limit.upper - limit.lower))
        steered = max(steered, abs(change) / limits.measured[limit.channel].tracking)
    return fed, steered


@kernel
def _note_step(noise: Record, step: float) -> None:
    noise.jitter += (abs(step - noise.step) - noise.jitter) / JITTER_TICKS
    noise.step = step


@kernel
def _begin(swing: Record) -> None:
    swing.now.fed = swing.now.steered = 0.0
    swing.in_effort.step = swing.in_effort.jitter = swing.in_rate.step = swing.in_rate.jitter = 0.0
    swing.last = swing.before_last = swing.duration = swing.grown_from = 0.0
    swing.lasted = 0
    _copy(swing.start, swing.now)
    _copy(swing.peak, swing.now)


@kernel
def _follow(limits: Limits, index: int, swing: Record, grain: float) -> None:
    start, peak, now, limit = swing.start, swing.peak, swing.now, limits.commanded[index]
    size = peak.feedback - start.feedback
    noise = min(JITTERS * swing.in_effort.jitter, WIDE * (limit.upper - limit.lower))
    if size * (now.feedback - peak.feedback) >= 0.0:
        _copy(peak, now)
    elif abs(now.feedback - peak.feedback) > max(RETREAT * abs(size), noise):
        _turn(limits, index, swing, grain)


@kernel
def _turn(limits: Limits, index: int, swing: Record, grain: float) -> None:
    size, duration = abs(swing.peak.feedback - swing.start.feedback), swing.peak.time - swing.start.time
    span = limits.commanded[index].upper - limits.commanded[index].lower
    in_rhythm = _is_in_time(duration, swing.duration, limits) and _is_in_time(swing.duration, duration, limits)
    if not (in_rhythm and size >= GROWING * swing.last):
        swing.grown_from = size
    swing.was_unforced = _is_unforced(limits, index, swing, grain)
    if not (swing.was_unforced and _is_wide(limits, index, swing)):
        swing.lasted = 0
    # Joints that saturate jostle each other, so swings from limit to limit keep neither their rhythm nor their size.
    elif swing.lasted and (size >= span or (in_rhythm and size >= FADED * swing.lasted_from)):
        swing.lasted += 1
    else:
        swing.lasted, swing.lasted_from = 1, size
    swing.before_last, swing.last = swing.last, size
    swing.period, swing.duration = swing.duration + duration, duration
    _copy(swing.start, swing.peak)
    _copy(swing.peak, swing.now)


@kernel
def _is_unstable(limits: Limits, index: int, swing: Record, grain: float) -> bool:
    """Growth is judged on the swing under way, because by its end a fast instability has grown several times more."""
    size = abs(swing.peak.feedback - swing.start.feedback)
    is_growing = (
        swing.last > swing.grown_from
        and size >= max(GROWN * swing.grown_from, GROWING * swing.last)
        # By a steady factor, which a knock on top of some ripple is not, nor a push that comes and goes.
        and swing.last**2 / UNEVEN <= size * swing.before_last <= UNEVEN * swing.last**2
        and _is_in_time(swing.peak.time - swing.start.time, swing.duration, limits)
    )
    is_own = is_growing and swing.was_unforced != 0 and _is_unforced(limits, index, swing, grain)
    return swing.lasted >= LASTING or (is_own and _is_wide(limits, index, swing))


@kernel
def _is_in_time(duration: float, neighbour: float, limits: Limits) -> bool:
    return duration <= UNEVEN * neighbour + 0.5 * limits.rig.period


@kernel
def _is_wide(limits: Limits, index: int, swing: Record) -> bool:
    limit = limits.commanded[index]
    in_effort = abs(swing.peak.feedback - swing.start.feedback) >= WIDE * (limit.upper - limit.lower)
    in_speed = abs(swing.peak.rate_error - swing.start.rate_error) >= WIDE * 2.0 * limits.measured[limit.channel].speed
    return in_effort or in_speed


@kernel
def _is_unforced(limits: Limits, index: int, swing: Record, grain: float) -> bool:
    """Whether the swing is more than the plan and the sensor can account for."""
    start, peak, limit = swing.start, swing.peak, limits.commanded[index]
    fed = (peak.fed - start.fed) * (limit.upper - limit.lower)
    steered = (peak.steered - start.steered) * limits.measured[limit.channel].tracking
    rounding = COUNTS * grain / (limits.rig.period + limits.rig.rate_filter)
    size = abs(peak.feedback - start.feedback)
    # An oscillation over a few ticks looks like noise, so noise is no excuse for a swing from limit to limit.
    noise = max(rounding, JITTERS * swing.in_rate.jitter) if size < limit.upper - limit.lower else 0.0
    return size > PEAK_GAIN * fed and abs(peak.rate_error - start.rate_error) > max(PEAK_SENSITIVITY * steered, noise)


@kernel
def _copy(moment: Record, other: Record) -> None:
    moment.time, moment.feedback, moment.rate_error = other.time, other.feedback, other.rate_error
    moment.fed, moment.steered = other.fed, other.steered
