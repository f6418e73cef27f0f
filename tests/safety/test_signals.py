import numpy as np
import pytest

from rtctl_safety.faults import NO_CHANNEL, Fault
from rtctl_safety.limits import Role
from rtctl_safety.signals import SIGNAL, StopTest, check_signals
from tests.safety.rigs import NO_FAULT, NOT_FINITE, assert_fault, beyond, leg, new_fault, with_signals

NOW, MAX_AGE = 0.5, 2 / 8


def check(role, value=1.0, age=0.0, test=StopTest.PASSED):
    """The signal lies between two that are only logged, and that have never reported."""
    limits, fault = with_signals(leg(), Role.LOGGED, role, Role.LOGGED), new_fault()
    signals = np.array([(0, -np.inf, 0), (value, NOW - age, 0), (0, -np.inf, 0)], SIGNAL)
    return check_signals(limits, signals, NOW, int(test), fault), fault


def test_stored_numbers_keep_their_meaning():
    assert list(StopTest) == [0, 1, 2, 3]


@pytest.mark.parametrize(("role", "code"), [(Role.NEEDED, Fault.SIGNAL_LOST), (Role.STOP, Fault.STOP_SILENT)])
def test_a_signal_that_matters_may_be_neither_old_nor_from_the_future(role, code):
    for age in (0.0, MAX_AGE, -MAX_AGE):
        assert_fault(check(role, age=age)[1], *NO_FAULT)
    for age in (MAX_AGE + 2**-20, -MAX_AGE - 2**-20, *NOT_FINITE):
        assert_fault(check(role, age=age)[1], code, NO_CHANNEL, age, MAX_AGE)


@pytest.mark.parametrize("role", [Role.LOGGED, Role.NEEDED])
def test_a_rig_without_a_stop_input_has_none_to_test(role):
    test, fault = check(role, value=0.0, test=StopTest.UNSEEN)
    assert test == StopTest.PASSED
    assert_fault(fault, *NO_FAULT)


def test_only_a_clear_release_lets_the_rig_move():
    assert_fault(check(Role.STOP, beyond(0.5))[1], *NO_FAULT)
    for value in (0.5, 0.0, -1.0, *NOT_FINITE):
        assert_fault(check(Role.STOP, value)[1], Fault.STOP_PRESSED, NO_CHANNEL, value, 0.5)


def test_the_stop_proves_itself_by_a_release_a_press_and_a_release():
    test, story = StopTest.UNSEEN, []
    for value in (0, 0, 1, 1, 0, 0, 1, 1, 0, 1):
        test, fault = check(Role.STOP, value, test=test)
        story.append(test)
        if value:
            assert_fault(fault, *(NO_FAULT if test == StopTest.PASSED else (Fault.STOP_UNTESTED, NO_CHANNEL, 0, 0)))
    assert story == [0, 0, 1, 1, 2, 2, 3, 3, 3, 3]


@pytest.mark.parametrize("test", StopTest)
def test_neither_silence_nor_a_glitch_counts_toward_the_proof(test):
    assert {check(Role.STOP, value, age=1.0, test=test)[0] for value in (0.0, 1.0)} == {test}
    assert {check(Role.STOP, value, test=test)[0] for value in NOT_FINITE} == {test}
