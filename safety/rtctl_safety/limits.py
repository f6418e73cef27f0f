"""A rig's limits, as plain data that the loop and the driver host both enforce. SI units and radians."""

from enum import IntEnum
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

LINK = record(channel=WHOLE, slides=WHOLE, zero=REAL, axis=POINT, anchor=POINT)


class Limits(NamedTuple):
    rig: Record
    measured: Records
    commanded: Records
    stop_stiffness: Matrix  # commands by measured channels
    stop_damping: Matrix
    chain: Records  # the joints that move the guarded site, from the site toward the base


def blank_limits(measured: int, commanded: int) -> Limits:
    """All zero, which allows nothing."""
    gains = np.zeros((commanded, measured)), np.zeros((commanded, measured))
    tables = np.zeros(measured, MEASURED_LIMITS), np.zeros(commanded, COMMAND_LIMITS)
    return Limits(blank(RIG_LIMITS), *tables, *gains, np.zeros(0, LINK))


def find_flaw(limits: Limits) -> str | None:
    """Why these limits cannot be enforced, if they cannot. Compiled code indexes them unchecked."""
    rig, measured, commanded = limits.rig, limits.measured, limits.commanded
    layouts = (rig.dtype, measured.dtype, commanded.dtype, limits.chain.dtype)
    if layouts != (RIG_LIMITS, MEASURED_LIMITS, COMMAND_LIMITS, LINK):
        return "the limits have another layout"
    gains = (limits.stop_stiffness, limits.stop_damping)
    if any(gain.shape != (len(commanded), len(measured)) or not np.isfinite(gain).all() for gain in gains):
        return "the stop's gains are not finite, or have the wrong shape"
    channels = np.concatenate([commanded["channel"], limits.chain["channel"]])
    if not np.isin(channels, range(len(measured))).all():
        return "a command or a link names a channel that does not exist"
    for name in ("period", "watchdog", "rate_filter", "reaction", "stop_time"):
        if not 0 < rig[name] < np.inf:
            return f"{name} is not a positive time"
    for table in (measured, commanded):
        if not (table["lower"] < table["upper"]).all():
            return "a lower limit is not below its upper limit"
    positive = {name: measured[name] for name in ("speed", "braking", "tracking", "jump", "frozen")}
    positive |= {name: commanded[name] for name in ("rise", "fall", "continuous", "heat")}
    return next((f"{name} is not positive" for name, row in positive.items() if not (row > 0).all()), None)
