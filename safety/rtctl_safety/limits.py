"""A rig's limits, as plain data that the loop and the driver host both enforce. SI units and radians."""

import math
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, blank, record


class Quantity(IntEnum):
    POSITION = 0
    VELOCITY = 1
    TORQUE = 2  # a force, on a slide joint


class Stop(IntEnum):
    HOLD = 0  # brake and hold: an arm must not fall
    DAMP = 1
    FADE = 2  # to zero: a wearable must not lock


class Role(IntEnum):
    """Of a side signal."""

    LOGGED = 0
    NEEDED = 1  # the rig stops if it goes silent
    STOP = 2  # the participant's


POINT = record(x=REAL, y=REAL, z=REAL)

RIG_LIMITS = record(
    period=REAL,
    watchdog=REAL,  # the longest that a command, a sample or a reading may be missing
    rate_filter=REAL,  # time constant of the velocity estimate
    reaction=REAL,  # how long a joint may keep its speed before a stop slows it, watchdog included
    stop=WHOLE,
    stop_time=REAL,  # a stop that has not come to rest by then is left to the device; also a fade's length
    site=POINT,  # where the guarded site is when every joint of the chain is at its `zero`
    box_lower=POINT,
    box_upper=POINT,
)

MEASURED_LIMITS = record(
    lower=REAL,
    upper=REAL,
    speed=REAL,
    braking=REAL,  # the deceleration that a stop can count on
    tracking=REAL,
    jump=REAL,  # a change between two samples, beyond what `speed` explains, that only a bad sensor gives
    frozen=REAL,  # how far the reference may move while the reading does not change at all
    rest_speed=REAL,
)

COMMAND_LIMITS = record(
    quantity=WHOLE,
    channel=WHOLE,  # the measured channel that this command acts on
    lower=REAL,
    upper=REAL,
    rise=REAL,  # per second
    fall=REAL,
    continuous=REAL,  # what can be held for ever
    heat=REAL,  # the budget for the integral of command² - continuous²
)

SIGNAL_LIMITS = record(role=WHOLE, max_age=REAL)
LINK = record(channel=WHOLE, slides=WHOLE, zero=REAL, axis=POINT, anchor=POINT)


class Limits(NamedTuple):
    rig: Record
    measured: Records
    commanded: Records
    stop_stiffness: Matrix  # commands by measured channels
    stop_damping: Matrix
    chain: Records  # the joints that move the guarded site, from the site toward the base
    signals: Records


def blank_limits(measured: int, commanded: int) -> Limits:
    """All zero, which allows nothing."""
    gains = np.zeros((commanded, measured)), np.zeros((commanded, measured))
    tables = np.zeros(measured, MEASURED_LIMITS), np.zeros(commanded, COMMAND_LIMITS)
    return Limits(blank(RIG_LIMITS), *tables, *gains, np.zeros(0, LINK), np.zeros(0, SIGNAL_LIMITS))


def find_flaw(limits: Limits) -> str | None:
    """Why these limits cannot be enforced, if they cannot. Every test is one that a NaN fails."""
    flaws = chain(_layout_flaws(limits), _rig_flaws(limits), _channel_flaws(limits), _workspace_flaws(limits))
    return next(flaws, None)


def _layout_flaws(limits: Limits) -> Iterator[str]:
    """Compiled code indexes the limits unchecked. Later tests rely on these having passed."""
    for part, model in zip(limits, blank_limits(0, 0), strict=True):
        if type(part) is not type(model) or (part.dtype, part.ndim) != (model.dtype, model.ndim):
            yield "the limits have another layout"
    for gain in (limits.stop_stiffness, limits.stop_damping):
        if gain.shape != (len(limits.commanded), len(limits.measured)) or not np.isfinite(gain).all():
            yield "the stop's gains are not finite, or have the wrong shape"
    for table in (limits.commanded, limits.chain):
        if not np.isin(table["channel"], range(len(limits.measured))).all():
            yield "a command or a link names a channel that does not exist"


def _rig_flaws(limits: Limits) -> Iterator[str]:
    rig = limits.rig
    for name in ("period", "watchdog", "rate_filter", "reaction", "stop_time"):
        if not 0 < rig[name] < np.inf:
            yield f"{name} is not a positive time"
    if not rig.period <= rig.watchdog <= rig.reaction:
        yield "the watchdog is shorter than a period, or longer than the reaction time that includes it"
    if rig.stop not in list(Stop):
        yield "the kind of stop is unknown"
    for signal in limits.signals:
        if signal.role not in list(Role) or not 0 < signal.max_age < np.inf:
            yield "a signal's role is unknown, or its age limit is not a positive time"
    if np.count_nonzero(limits.signals["role"] == Role.STOP) > 1:
        yield "there is more than one stop input"


def _channel_flaws(limits: Limits) -> Iterator[str]:
    measured, commanded = limits.measured, limits.commanded
    for table, positive in (
        (measured, ("speed", "braking", "tracking", "jump", "frozen", "rest_speed")),
        (commanded, ("rise", "fall", "continuous", "heat")),
    ):
        if not (table["lower"] < table["upper"]).all():
            yield "a lower limit is not below its upper limit"
        yield from (f"{name} is not positive" for name in positive if not (table[name] > 0).all())
    for limit, stiffness, damping in zip(commanded, limits.stop_stiffness, limits.stop_damping, strict=True):
        if limit.quantity not in list(Quantity):
            yield "a command's quantity is unknown"
        if limit.quantity != Quantity.POSITION and not -np.inf < limit.lower <= 0 <= limit.upper < np.inf:
            yield "a torque or velocity command's range is endless, or leaves out zero"
        if min(stiffness[limit.channel], damping[limit.channel]) < 0:
            yield "the stop's gains would push a joint on, not hold it back"


def _workspace_flaws(limits: Limits) -> Iterator[str]:
    rig = limits.rig
    if not np.less(rig.box_lower.item(), rig.box_upper.item()).all():
        yield "the workspace's lower corner is not below its upper corner"
    if not np.isfinite(rig.site.item()).all():
        yield "the guarded site is not finite"
    for link in limits.chain:
        if not (np.isfinite([link.zero, *link.anchor.item()]).all() and np.isclose(math.hypot(*link.axis.item()), 1)):
            yield "a link is not finite, or its axis is not a unit vector"
