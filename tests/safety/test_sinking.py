import itertools

import numpy as np
import pytest

from rtctl_safety.faults import Fault
from rtctl_safety.limits import Quantity, Stop
from rtctl_safety.monitor import TARGET
from rtctl_safety.sinking import check_sinking
from tests.safety.rigs import NO_FAULT, beyond, estimates, leg, new_fault

STRENGTH = {(0, 1): 20, (0, -1): 10, (1, 1): 8, (1, -1): 4}  # by command and the direction that is up
ALLOWED = (0.4 / 4, 0.4 / 2)
CASES = list(itertools.product((0, 1), (1, -1)))


def driven(stop=Stop.HOLD):
    limits = leg(stop)
    limits.commanded["channel"] = (1, 0)
    return limits


def verdict(index, up, depth=1.0, strain=1.0, load=0.5, limits=None, joints=2, at=0.0):
    limits, strength, fault = limits or driven(), STRENGTH[index, up], new_fault()
    targets, commands, support = np.zeros(joints, TARGET), np.zeros(2), np.zeros(2)
    targets["value"] = at
    targets["value"][1 - index] += up * depth
    commands[index], support[index] = up * strain * strength, up * load * strength
    check_sinking(limits, estimates(at, channels=joints), targets, commands, support, fault)
    return fault.item()


@pytest.mark.parametrize(("index", "up"), CASES)
def test_a_joint_sinks_only_when_it_is_low_loaded_and_straining(index, up):
    allowed = ALLOWED[index]
    assert verdict(index, up, at=0.5) == (Fault.SINKING, 1 - index, 1.0, allowed)
    for name, boundary in (("depth", allowed), ("strain", 0.8), ("load", 0.01)):
        assert verdict(index, up, **{name: boundary}) == NO_FAULT
        assert verdict(index, up, **{name: beyond(beyond(boundary))})[0] == Fault.SINKING


@pytest.mark.parametrize(("index", "up"), CASES)
def test_being_too_high_or_pulling_down_is_not_sinking(index, up):
    assert verdict(index, up, depth=-1.0) == verdict(index, up, strain=-1.0) == NO_FAULT


def test_wearables_servos_and_rigs_with_free_joints_are_left_alone():
    servo = driven()
    servo.commanded["quantity"] = Quantity.POSITION
    for limits in (servo, driven(Stop.FADE), driven(Stop.DAMP)):
        assert verdict(0, 1, limits=limits) == NO_FAULT
    assert verdict(0, 1, joints=3) == NO_FAULT
