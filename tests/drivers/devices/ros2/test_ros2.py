"""DDS discovers by multicast, so whatever opens the driver runs in a network namespace that has loopback alone."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rtctl
from rtctl import InputError
from rtctl_drivers.devices.ros2.states import States
from tests.drivers.devices.ros2.orders import order
from tests.support.emulators import ros2

pytest.importorskip("cyclonedds", reason="it has no wheel for this computer")
from rtctl_drivers.devices.ros2.driver import Ros2


def test_against_a_real_node_in_a_namespace_of_its_own():
    if reason := ros2.why_not():
        pytest.skip(reason)
    inside = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("inside.py"))]
    run = subprocess.run(ros2.isolated(*inside), capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_example_passes_the_check_without_its_robot():
    assert rtctl.check(ros2.EXAMPLE)


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        ("torque", {"timeout_s": None}, "keeps its last effort command for ever"),
        ("torque", {"after_timeout": None}, "keeps its last effort command for ever"),
        ("torque", {"timeout_s": 0.1}, "should be above limits.watchdog_s"),
        ("velocity", {}, "velocity commands are not supported"),
        ("position", {"command_interface": "velocity"}, "cannot plan velocity commands"),
        ("position", {"command_interface": "effort"}, 'set mode = "torque"'),
        ("position", {"after_timeout": "limp"}, "do not apply to position commands"),
        ("position", {"domain_id": None}, "domain_id is missing"),
        ("position", {"controller": "my controller"}, "controller should be a ROS name"),
        ("position", {"joints": ["base", "elbow"]}, "must be the same joints"),
        ("position", {"names": {"base": "elbow"}}, "two joints the same name"),
        ("position", {"names": {"wrist": "wrist_joint"}}, "wrist is not one of the joints"),
    ],
)
def test_bad_settings_are_refused_without_the_robot(kind, keys, words):
    with pytest.raises(InputError, match=words):
        Ros2.preview(order(kind, **keys))


def message(stamp):
    seconds, info = 1_800_000_000 + int(stamp), SimpleNamespace(publication_handle=1)
    return SimpleNamespace(sec=seconds, nanosec=round(stamp % 1 * 1e9), name=["a"], position=[stamp], sample_info=info)


@pytest.mark.parametrize(("robot_hz", "loop_hz"), [(125, 125), (500, 125), (1000, 250), (250, 100)])
def test_states_come_at_the_loops_rate_and_the_links_jitter_is_not_in_their_times(robot_hz, loop_hz):
    states, random, taken = States("/joint_states", ["a"], 1 / loop_hz), np.random.default_rng(0), []
    stamps = np.arange(4 * robot_hz) / robot_hz
    arrivals = np.maximum.accumulate(50 + stamps + random.exponential(0.003, len(stamps)))
    for stamp, arrival in zip(stamps, arrivals, strict=True):
        state = states.note(message(stamp), arrival)
        assert states.note(message(stamp), arrival) is None
        taken += [(state.time, *state.positions)] if states.is_due() else []
    times, measured = np.array(taken).T
    assert len(taken) == pytest.approx(4 * loop_hz, abs=1) and (np.diff(times) > 0).all()
    assert np.ptp((times - measured)[loop_hz:]) < 0.001
    assert np.diff(measured).max() < 1 / loop_hz + 0.51 / robot_hz
