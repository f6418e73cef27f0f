import numpy as np
import pytest

from rtctl_safety.faults import Fault
from rtctl_safety.limits import Quantity, Stop
from rtctl_safety.oscillation import EFFORT
from rtctl_safety.windup import check_windup
from tests.safety.rigs import NO_FAULT, WATCHDOG, beyond, estimates, leg, new_fault


def verdict(*steps, index=0, limits=None):
    """Each step is a feedback effort, and how long that joint's reading has been still."""
    limits, fault = limits or leg(), new_fault()
    at_change, efforts, measured = np.zeros(2), np.zeros(2, EFFORT), estimates()
    for effort, still in steps:
        efforts["feedback"][index], measured["still"][limits.commanded[index].channel] = effort, still
        check_windup(limits, at_change, efforts, measured, fault)
    return fault.item()


@pytest.mark.parametrize(("index", "channel", "allowed"), [(0, 2, 10), (1, 0, 4)])
@pytest.mark.parametrize("sign", [1, -1])
def test_feedback_may_grow_by_half_the_torque_limit_against_a_still_reading(index, channel, allowed, sign):
    began = (sign, 0)
    assert verdict(began, (sign * (1 + allowed), 1), index=index) == NO_FAULT
    assert verdict(began, (sign * (2 + allowed), 1), index=index) == (Fault.WINDUP, channel, 1 + allowed, allowed)


def test_a_reading_has_one_watchdog_period_to_change():
    assert verdict((15, WATCHDOG)) == NO_FAULT
    assert verdict((15, beyond(WATCHDOG)))[0] == Fault.WINDUP


def test_a_steady_load_is_no_windup_and_a_spike_at_the_last_count_hides_none():
    assert verdict((15, 0), (15, 1), (16, 2)) == NO_FAULT
    assert verdict((15, 0), (1, 1), (16, 2))[0] == Fault.WINDUP


def test_wearables_and_servos_are_left_alone():
    servo = leg()
    servo.commanded["quantity"] = Quantity.POSITION
    assert verdict((15, 1), limits=servo) == verdict((15, 1), limits=leg(Stop.FADE)) == NO_FAULT
