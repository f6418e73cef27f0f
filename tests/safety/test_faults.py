import itertools

import numpy as np
import pytest

from rtctl_safety.faults import FAULT, NO_CHANNEL, Fault, adopt, blinds_feedback, clear, describe, latch
from tests.safety.rigs import NAMES, NO_FAULT, new_fault

# Logbooks and drivers in other languages hold these numbers.
CODES = {
    "NONE": 0, "SHUTDOWN": 10, "RECORDER_BEHIND": 11, "START_POSE": 12, "HEAT": 13, "NO_PACE": 14, "SIGNAL_LOST": 15,
    "STOP_UNTESTED": 40, "STOP_SILENT": 41, "STOP_PRESSED": 42,
    "WATCHDOG": 20, "GAP": 21, "BAD_COMMAND": 22, "TRACKING": 30, "VELOCITY": 31, "WORKSPACE": 32, "POSITION": 33,
    "SINKING": 34, "OSCILLATION": 35, "STOP_FAILED": 16,
    "STALE": 50, "FROZEN": 51, "JUMP": 52, "BAD_READING": 53, "CLOCK": 54, "DEVICE": 60, "DRIVER_SILENT": 61,
    "WINDUP": 55,
}  # fmt: skip
OF_A_JOINT = ("START_POSE", "TRACKING", "VELOCITY", "POSITION", "SINKING", "STALE", "FROZEN", "JUMP", "WINDUP")


def words(code, channel=1, value=7.25, limit=3.5):
    return describe(np.array([(code, channel, value, limit)], FAULT)[0], NAMES)


def test_stored_numbers_keep_their_meaning():
    assert {fault.name: fault for fault in Fault} == CODES
    assert NO_CHANNEL == -1


def test_the_latch_keeps_the_worst_fault_and_the_first_among_equals():
    for first, second in itertools.product(list(Fault)[1:], Fault):
        fault = new_fault()
        latch(fault, first.value, 1, 2.0, 3.0)
        latch(fault, second.value, 4, 5.0, 6.0)
        assert fault.item() == max((first, 1, 2, 3), (second, 4, 5, 6), key=lambda row: row[0])


def test_a_fault_is_adopted_whole_and_stays_until_it_is_cleared():
    fault = new_fault()
    adopt(fault, np.array([(Fault.JUMP, 2, 3, 4)], FAULT)[0])
    adopt(fault, new_fault())
    assert fault.item() == (Fault.JUMP, 2, 3, 4)
    clear(fault)
    assert fault.item() == NO_FAULT


def test_only_faults_of_sensing_blind_the_feedback():
    blinding = {name for name, code in CODES.items() if blinds_feedback(code)}
    assert blinding == {"STALE", "FROZEN", "JUMP", "BAD_READING", "CLOCK", "WINDUP", "DEVICE", "DRIVER_SILENT"}


def test_every_fault_has_words_of_its_own():
    said = {words(code) for code in Fault}
    assert len(said) == len(Fault)
    assert not any("unknown" in text for text in said)


@pytest.mark.parametrize("name", OF_A_JOINT)
def test_a_fault_names_joint_value_and_limit(name):
    assert all(part in words(Fault[name]) for part in ("knee", "7.25", "(limit 3.5"))


def test_a_workspace_fault_names_the_axis():
    assert "z = 7.25 m" in words(Fault.WORKSPACE, channel=2)


def test_a_fault_from_a_foreign_driver_can_still_be_told():
    assert words(99) == "the driver reported unknown fault 99"
    assert "channel 9" in words(Fault.JUMP, channel=9)
    assert "channel -1" in words(Fault.JUMP, channel=-1)


@pytest.mark.parametrize("code", [Fault.POSITION, Fault.VELOCITY])
def test_only_a_channel_that_measures_torque_is_described_in_newton_metres(code):
    faults = np.array([(code, 0, 7.25, 3.5), (code, 1, 7.25, 3.5)], FAULT)
    assert ["N m" in describe(fault, NAMES, torques=[1]) for fault in faults] == [False, True]
