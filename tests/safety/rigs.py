"""Limits for three joints, of which the last and the first are driven.

No two numbers agree, so a mixed-up index shows, and all are exact in binary, so a boundary can be hit exactly.
"""

import math

import numpy as np

from rtctl_safety.compiled import blank
from rtctl_safety.faults import FAULT
from rtctl_safety.limits import LINK, SIGNAL_LIMITS, Quantity, Stop, blank_limits
from rtctl_safety.monitor import ESTIMATE

NAMES = ("hip", "knee", "ankle")
PERIOD, WATCHDOG, REACTION = 1 / 128, 1 / 32, 1 / 16
NOT_FINITE = (math.nan, math.inf, -math.inf)
NO_FAULT = (0, 0, 0.0, 0.0)


def leg(stop=Stop.HOLD):
    limits = blank_limits(3, 2)
    rig, measured, commanded = limits.rig, limits.measured, limits.commanded
    rig.period, rig.watchdog, rig.reaction, rig.rate_filter = PERIOD, WATCHDOG, REACTION, 3 * PERIOD
    rig.stop, rig.stop_time = stop, 0.5
    rig.box_lower, rig.box_upper = (-math.inf,) * 3, (math.inf,) * 3
    measured["lower"], measured["upper"], measured["speed"] = (-1, -2, -3), (2, 3, 4), (4, 5, 6)
    measured["braking"], measured["tracking"] = (8, 16, 32), (1 / 2, 1 / 4, 3 / 4)
    measured["jump"], measured["frozen"] = (1 / 8, 1 / 4, 1 / 16), (1 / 16, 1 / 32, 1 / 8)
    measured["rest_speed"] = (1 / 8, 1 / 16, 1 / 4)
    commanded["quantity"], commanded["channel"] = Quantity.TORQUE, (2, 0)
    commanded["lower"], commanded["upper"] = (-10, -4), (20, 8)
    commanded["rise"], commanded["fall"] = (128, 256), (384, 64)
    commanded["continuous"], commanded["heat"] = (3, 2), (8, 4)
    limits.stop_stiffness[:] = np.array([[1, 2, 30], [40, 3, 4]]) * (stop == Stop.HOLD)
    limits.stop_damping[:] = [[0.5, 0.25, 6], [7, 0.125, 0.75]]
    return limits


def on_a_slide(limits, axis):
    """The knee carries the site along `axis`, in a box from -(1, 2, 3)/8 to (4, 5, 6)/8."""
    limits.rig.box_lower, limits.rig.box_upper = (-1 / 8, -2 / 8, -3 / 8), (4 / 8, 5 / 8, 6 / 8)
    return limits._replace(chain=np.array([(1, 1, 0.0, tuple(np.eye(3)[axis]), (0, 0, 0))], LINK))


def with_signals(limits, *roles):
    """The first may be 1/8 s old, the second 2/8 s, and so on."""
    return limits._replace(signals=np.array([(role, (at + 1) / 8) for at, role in enumerate(roles)], SIGNAL_LIMITS))


def new_fault():
    return blank(FAULT)


def estimates(values=0.0, rates=0.0, channels=3):
    table = np.zeros(channels, ESTIMATE)
    table["value"], table["rate"], table["target_at_change"] = values, rates, math.nan
    return table


def only(channel, value, others=0.0):
    values = np.full(3, others)
    values[channel] = value
    return values


def beyond(value):
    """The next number away from zero."""
    return math.nextafter(value, math.copysign(math.inf, value))


def assert_fault(fault, *expected):
    """Code, channel, value and limit, with NaN equal to itself."""
    np.testing.assert_array_equal(fault.item(), expected)
