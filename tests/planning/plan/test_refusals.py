import re

import numpy as np
import pytest

import rtctl
from tests.rigs import arm, swing, write_experiment

TIME = np.linspace(0, 1, 501)
RIPPLED = TIME, 0.3 * np.sin(6 * TIME) + 0.05 * np.sin(40 * TIME)


def refusal(folder, keys=None, **parts):
    with pytest.raises(rtctl.InputError) as caught:
        rtctl.check(write_experiment(folder, keys, **parts))
    return str(caught.value)


def test_a_refusal_names_the_files_the_joint_the_time_and_the_value(tmp_path):
    message = refusal(tmp_path, {"limits.velocity": {"elbow": 0.5}}, joints=2, motion=(TIME, np.c_[TIME, TIME**2]))
    assert "experiment.toml: motion.csv: elbow needs a velocity of 2 rad/s at 1.000 s (limit 0.5 rad/s)" in message
    assert 4 < float(re.search(r"([\d.]+) times slower", message)[1]) < 4.6


@pytest.mark.parametrize(
    ("cause", "keys", "motion"),
    [
        ("velocity of", {"limits.velocity": 1.0}, swing()),
        ("velocity of", {"limits.velocity": 1.0, "reference.speed": 1.5}, swing()),
        ("velocity of", {"limits.velocity": 1.0, "reference.duration_s": 0.5}, swing()),
        ("torque of", {"limits.torque": 1.5}, swing()),
        ("torque rate of", {"limits.torque_rate": 10}, swing()),
        ("velocity of", {"limits.velocity": 0.9, "reference.lowpass_hz": 3}, RIPPLED),
        ("torque of", {"limits.torque": 0.6, "reference.lowpass_hz": 5}, RIPPLED),
        ("would stop at", {}, swing(size=1.69, duration_s=3)),
        ("from rest", {}, (TIME, 1.97 - 2 * TIME)),
    ],
)
def test_the_slow_down_that_is_offered_passes_the_check(tmp_path, cause, keys, motion):
    message = refusal(tmp_path, keys, motion=motion)
    assert cause in message
    key, value = re.search(r"slower would fit \((\S+) = ([\d.]+)\)", message).groups()
    assert rtctl.check(write_experiment(tmp_path, keys | {key: float(value)}, motion=motion))["motion_s"] > 0


def test_a_rough_recording_is_offered_a_low_pass_that_passes_the_check(tmp_path):
    motion = TIME, 0.5 * np.sin(4 * TIME) + 0.004 * np.sin(2 * np.pi * 60 * TIME)
    cutoff = re.search(r"lowpass_hz = (\d+)", refusal(tmp_path, motion=motion))[1]
    found = rtctl.check(write_experiment(tmp_path, {"reference.lowpass_hz": int(cutoff)}, motion=motion))
    assert found["smoothed_by"]["shoulder"] == pytest.approx(0.004, rel=0.3)


@pytest.mark.parametrize(
    ("cause", "keys"),
    [("position of 0.7 rad at 0.300 s", {"limits.position": 0.6}), ("torque of", {"limits.torque": 0.5})],
)
def test_no_slow_down_is_offered_where_none_helps(tmp_path, cause, keys):
    message = refusal(tmp_path, keys)
    assert cause in message
    assert "slower" not in message
    assert ("reference.offset" if "position" in cause else "no slow-down would fit") in message


@pytest.mark.parametrize("span", [[0.3, 1.0], [0.0, 0.7]])
def test_a_motion_on_the_very_end_of_a_range_is_told_what_room_it_lacks(tmp_path, span):
    assert "shoulder is on the end of its range" in refusal(tmp_path, {"limits.position": span})


def test_with_fewer_motors_than_joints_a_motion_must_start_at_rest(tmp_path):
    model = arm(2).replace('<motor joint="shoulder" ctrlrange="-20 20"/>', "")
    keys = {"feedback.bandwidth_rad_s": None, "feedback.position_weight": 10}
    assert "must start and end at rest" in refusal(tmp_path, keys, model=model, motion=(TIME, np.c_[TIME, TIME]))


@pytest.mark.parametrize("duration", [1e-3, 1e5, 1e308])
def test_a_motion_that_is_too_short_or_too_long_is_refused(tmp_path, duration):
    assert "ticks" in refusal(tmp_path, {"reference.duration_s": duration})


@pytest.mark.parametrize(("shift", "advice"), [(2 * np.pi, "one turn less"), (-4 * np.pi, "2 turns more")])
def test_a_motion_on_another_turn_gets_the_offset_that_fits(plan, shift, advice):
    time, positions = swing()
    with pytest.raises(rtctl.InputError, match=advice) as refusal:
        plan(motion=(time, positions + shift))
    offset = float(re.search(r"reference.offset.shoulder = (\S+)\)", str(refusal.value))[1])
    planned = plan({"reference.offset": offset}, motion=(time, positions + shift))
    np.testing.assert_allclose(planned.source.positions, positions, atol=1e-8)


@pytest.mark.parametrize(("size", "shift", "advice"), [(0.4, -3, "offset.shoulder: 0.7 to 4.3"), (4.5, -2, "scale")])
def test_a_motion_that_merely_leaves_the_range_is_not_taken_for_degrees(plan, size, shift, advice):
    time, positions = swing(size=size)
    with pytest.raises(rtctl.InputError, match=advice) as refusal:
        plan(motion=(time, positions + shift))
    assert "deg" not in str(refusal.value).rpartition("motion.csv")[2]


@pytest.mark.parametrize("rows", [5, 25])
def test_readings_that_a_log_repeats_get_the_filter_that_fits_at_full_speed(tmp_path, rows):
    time = np.arange(501) / 250
    motion = time, 0.3 * np.sin(np.pi / 2 * time[np.arange(501) // rows * rows]) ** 2
    cutoff = int(re.search(r"lowpass_hz = (\d+)", refusal(tmp_path, motion=motion))[1])
    found = rtctl.check(write_experiment(tmp_path, {"reference.lowpass_hz": cutoff}, motion=motion))
    assert found["peak_velocity"]["shoulder"] == pytest.approx(0.3 * np.pi / 2, rel=0.1)
