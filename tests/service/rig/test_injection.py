"""Faults from the experiment file, through a whole session: what is recorded, learned and replayed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import kstest

import rtctl
from rtctl import InputError, RunError
from tests.rigs import arm, swing, write_experiment
from tests.support.stepped_rig import SteppedRig, plan, true_motion

SERVO = arm(actuator='<position joint="{}" kp="200" kv="5" ctrlrange="-2 2"/>')
POSITION_MODE = {"mode": "position", "feedback": None, "limits.torque_rate": None}


def with_faults(folder, *faults, keys=None, **files):
    listed = [{"trial": 0, "time_s": 0.2} | fault for fault in faults]
    return write_experiment(folder, {"driver.faults": listed, "learning.law": "pd"} | (keys or {}), **files)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "nan_position"}, "the reading of shoulder was nan"),
        ({"kind": "encoder_jump"}, r"shoulder jumped by 0.5\d* \(limit"),
        ({"kind": "frozen_position"}, "the reading of shoulder is"),
        ({"kind": "lost_frames", "duration_s": 0.1}, r"no command for 0.03\d* s \(limit 0.03 s"),
        ({"kind": "late_frames", "size": 0.05}, "no command"),
        ({"kind": "repeated_frames", "duration_s": 0.1}, "no command"),
        ({"kind": "stall", "duration_s": 0.1}, "shoulder is 0.03"),
        ({"kind": "push", "size": 15.0, "duration_s": 0.3}, "shoulder has a velocity of"),
        ({"kind": "saturation", "size": 0.0, "duration_s": 2.0}, "shoulder has a tracking error"),
        ({"kind": "payload", "size": 200.0}, "shoulder"),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_a_fault_ends_the_run_is_named_replays_exactly_and_clears_on_restart(tmp_path, fault, words):
    fault = fault | {"duration_s": 1.0} if fault["kind"] == "payload" else fault
    experiment, logbook = with_faults(tmp_path, fault, keys={"limits.tracking_error": 0.3}), tmp_path / "book"
    with pytest.raises(RunError, match=words):
        rtctl.run(experiment, logbook, 1, in_process=True)
    status = rtctl.status(logbook)
    (trial,) = status["trials"]
    assert not trial["valid"] and trial["reason"].startswith("fault: ")
    assert status["active_command"] == status["baseline_command"]
    table = rtctl.trial_table(logbook, 0)
    assert table["time_s"][0] < 0 and table["time_s"][-1] >= 0.19  # the ticks before the fault are kept
    assert np.abs(table["shoulder.command"]).max() <= 20
    assert [trial.valid for trial in rtctl.run(experiment, logbook, 1, in_process=True)] == [True]
    assert rtctl.replay_logbook(logbook).identical


@pytest.mark.parametrize("kind", ["nan_position", "encoder_jump", "frozen_position"])
def test_a_servo_with_a_bad_sensor_stays_where_it_was(tmp_path, kind):
    experiment = with_faults(tmp_path, {"kind": kind}, keys=POSITION_MODE, model=SERVO)
    with pytest.raises(RunError, match="the reading of shoulder"):
        rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    targets = rtctl.trial_table(tmp_path / "book", 0)["shoulder.command"]
    assert np.abs(np.diff(targets)).max() <= 4.0 / 500 + 1e-12
    assert rtctl.replay_logbook(tmp_path / "book").identical


@pytest.mark.parametrize("kind", ["lost_frames", "late_frames", "repeated_frames"])
def test_a_short_outage_is_masked(tmp_path, kind):
    (trial,) = rtctl.run(with_faults(tmp_path, {"kind": kind}), tmp_path / "book", 1, in_process=True)
    assert trial.valid and trial.metrics["longest_gap_s"] > 0
    assert rtctl.replay_logbook(tmp_path / "book").identical


def test_after_a_stall_the_phase_is_right_and_the_trial_is_flagged(tmp_path):
    stalled, clean = rtctl.run(with_faults(tmp_path, {"kind": "stall"}), tmp_path / "book", 1, in_process=True)
    assert not stalled.valid and "gap" in stalled.reason and clean.valid
    assert stalled.command == clean.command
    gappy, whole = (rtctl.trial_table(tmp_path / "book", index) for index in (0, 1))
    assert np.diff(gappy["time_s"]).min() > 0.00199 and np.diff(gappy["time_s"]).max() > 0.025
    moving = gappy["stage"] == "motion"
    on_time = np.interp(gappy["time_s"][moving], whole["time_s"], whole["shoulder.reference"])
    assert gappy["shoulder.reference"][moving] == pytest.approx(on_time, abs=1e-9)


def test_a_driver_ten_percent_slow_is_logged_at_real_times_and_not_learned_from(tmp_path):
    skips = [{"kind": "stall", "time_s": time, "duration_s": 1e-4} for time in np.arange(-0.6, 2, 0.022).tolist()]
    with rtctl.Session(with_faults(tmp_path, *skips), tmp_path / "book", in_process=True) as session:
        session.arm()
        trial = session.run_trial()
        assert not trial.valid and "fell behind 500 Hz" in trial.reason
        assert session.learn() is None
    assert np.diff(rtctl.trial_table(tmp_path / "book", 0)["time_s"]).mean() == pytest.approx(0.0022, rel=0.01)


def test_three_invalid_trials_in_a_row_end_the_run(tmp_path):
    experiment = with_faults(tmp_path, *({"kind": "stall", "trial": trial} for trial in range(3)))
    with pytest.raises(RunError, match="3 trials in a row"):
        rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    assert len(rtctl.status(tmp_path / "book")["commands"]) == 1


def test_a_simulation_that_diverges_is_a_device_fault(tmp_path):
    experiment = with_faults(tmp_path, {"kind": "push", "size": 1e30})
    with pytest.raises(RunError, match="device reported a failure"):
        rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    assert rtctl.replay_logbook(tmp_path / "book").identical


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "gremlin"}, "driver.faults.0.kind"),
        ({"kind": "push", "joint": "knee"}, "'knee' is not one of shoulder"),
        ({"kind": "late_frames", "size": 5.0}, "driver.faults.0.size"),
        ({"kind": "payload", "size": -5.0}, "driver.faults.0.size"),
    ],
)
def test_a_fault_that_cannot_be_injected_is_refused(tmp_path, fault, words):
    with pytest.raises(InputError, match=words):
        rtctl.run(with_faults(tmp_path, fault), tmp_path / "book", 1, in_process=True)
    assert not (tmp_path / "book").exists()


def test_the_simulators_noise_is_white_and_normal_and_belongs_to_its_seed(tmp_path):
    planned = plan(write_experiment(tmp_path, {"driver.position_noise": 1e-4}))
    first, twin, other = (SteppedRig(planned, seed) for seed in (0, 0, 1))
    for _ in range(4):
        first.wait(5.0)
        other.wait(5.0)
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(twin.wait, 5.0).result()
    noise, same, different = (
        (rig.ticks["sample"]["readings"]["value"] - true_motion(rig.ticks)[1])[:, 0] / 1e-4
        for rig in (first, twin, other)
    )
    assert (noise == same).all() and kstest(noise, "norm").pvalue > 0.01
    assert np.abs(np.corrcoef([noise[1:], noise[:-1], different[1:]])[0, 1:]).max() < 0.04


@pytest.mark.parametrize("is_dead", [False, True])
@pytest.mark.parametrize("mode", ["torque", "position"])
def test_a_dead_encoder_is_not_learned_from_in_a_motion_too_small_to_trip(tmp_path, mode, is_dead):
    keys, model = ({}, arm()) if mode == "torque" else (POSITION_MODE, SERVO)
    keys = keys | {"driver.encoder_resolution": 0.0015, "driver.position_noise": 0.0}
    keys["driver.faults"] = [{"kind": "frozen_position", "trial": 0, "time_s": 0.0}] * is_dead
    experiment = write_experiment(tmp_path, keys, model=model, motion=swing(size=0.03))
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        trial = session.run_trial()
    assert trial.valid != is_dead and (trial.valid or "shoulder never changed" in trial.reason)
