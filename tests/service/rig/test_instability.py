"""Unstable feedback and saturated drives, in closed loop."""

import re
from contextlib import suppress

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl.logbook.segment import Segment
from rtctl.logbook.tickfile import read_ticks
from rtctl_drivers.frames import Drive
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event
from tests.rigs import arm, swing, write_experiment
from tests.service.rig.test_stops import LIMP
from tests.support.stepped_rig import true_motion

TOO_STIFF = {"feedback.bandwidth_rad_s": 80, "driver.command_delay_s": 0.012, "limits.velocity": 30}


def ticks_of(book):
    return np.concatenate([Segment.of(read_ticks(file)).ticks for file in sorted(book.glob("*/*.mcap"))])


def test_a_run_ends_with_the_joint_and_the_frequency_named_and_replays(tmp_path):
    with pytest.raises(RunError, match="unstable: shoulder oscillates at") as error:
        rtctl.run(write_experiment(tmp_path, TOO_STIFF), tmp_path / "book", 1, in_process=True)
    ticks = ticks_of(tmp_path / "book")
    driven = ticks[ticks["sample"]["head"]["drive"] == Drive.DRIVING][-100:]
    spectrum = np.abs(np.fft.rfft(np.diff(true_motion(driven)[1][:, 0]), 5000))
    assert float(re.search(r"at (\S+) Hz", str(error.value))[1]) == pytest.approx(spectrum.argmax() / 10, rel=0.15)
    assert Drive.STOPPING not in ticks["sample"]["head"]["drive"]  # the brake took it at once
    assert rtctl.replay_logbook(tmp_path / "book").identical


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["stage-middle", "stage-high"])
def test_a_stage_that_is_not_collocated_stops_within_a_millimetre(shared, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(shared / "rigs/outside"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with pytest.raises(RunError, match=r"joint1 oscillates at (2[6-9]|3[0-3])\b"):
        rtctl.run(shared / f"rigs/outside/{name}.toml", tmp_path / "book", 1, lockstep=True)
    assert np.abs(true_motion(ticks_of(tmp_path / "book"))[1]).max() < 1e-3


@pytest.mark.parametrize("stop_bandwidth", [20, 80, 160])
def test_a_rig_without_a_brake_is_held_softly_enough_to_calm_down(armed, stop_bandwidth):
    rig = armed(TOO_STIFF | LIMP | {"feedback.bandwidth_rad_s": 20, "stop.bandwidth_rad_s": stop_bandwidth})
    rig.scale_gains(8.0)
    rig.wait(4.0)
    _, positions, torques = true_motion(rig.wait(0.5))
    assert rig.fault == Fault.OSCILLATION and rig.is_released
    assert np.abs(positions - 0.3).max() < 0.1 and np.ptp(torques) < 0.05


def test_a_stop_whose_own_feedback_is_unstable_goes_to_the_brake(armed):
    keys = TOO_STIFF | {"feedback.bandwidth_rad_s": 20, "stop.bandwidth_rad_s": 90, "stop.time_s": 5}
    rig = armed(keys | {"limits.tracking_error": 2.0})
    rig.begin_trial()
    rig.wait(0.6)
    rig.runner.order(Event.STOP)
    rig.wait(0.5)
    assert not rig.is_released


@pytest.mark.parametrize("hz", [3, 10, 30, 150])
@pytest.mark.parametrize("growth", [0.0, 8.0], ids=["steady", "swelling"])
def test_a_feedforward_that_shakes_the_rig_is_not_taken_for_instability(armed, hz, growth):
    """The gains are close to unstable, so the feedback answers with wide swings of its own."""
    rig = armed({"feedback.bandwidth_rad_s": 70, "limits.velocity": 30}, motion=swing(duration_s=2.0))
    cycle = rig.planned.cycle
    probe = 7.0 * np.sin(2 * np.pi * hz * cycle.times) * np.minimum(1, np.exp(growth * hz / 10 * (cycle.times - 1)))
    rig.runner.order(Event.RUN, cycle.plan(rig.planned.baseline + probe[:, None], rig.planned.limits, 0))
    feedback = rig.finish()["efforts"]["feedback"]
    assert not rig.fault and (hz > 10 or np.ptp(feedback) > 10)


def test_friction_that_reverses_with_a_shaking_reference_is_not_either(armed):
    time = np.linspace(0, 2, 401)
    motion = time, 0.3 + 0.02 * (np.sin(np.pi * time / 2) ** 4 * np.sin(2 * np.pi * 4 * time))[:, None]
    rig = armed({"limits.torque": 3.0, "feedback.bandwidth_rad_s": 40}, motion=motion, plant=arm(friction=1.0))
    rig.begin_trial()
    assert np.ptp(rig.finish()["efforts"]["feedback"]) > 1.5 and not rig.fault


@pytest.mark.parametrize(("seconds", "valid"), [(0.05, True), (0.5, False)])
def test_lasting_saturation_makes_a_trial_invalid(tmp_path, seconds, valid):
    push = {"kind": "push", "trial": 0, "time_s": 0.2, "size": 3.5, "duration_s": seconds}
    keys = {"limits.torque": 2.5, "limits.velocity": 30, "feedback.bandwidth_rad_s": 60, "driver.faults": [push]}
    experiment = write_experiment(tmp_path, keys | {"limits.tracking_error": 3}, motion=swing(duration_s=1.0, size=0.1))
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        trial = session.run_trial()
    assert trial.metrics["limited_ticks"] > 5 and trial.valid == valid
    assert valid or "the drive of shoulder was saturated for" in trial.reason


@pytest.mark.parametrize("mishap", ["saturated", "oscillates"])
def test_a_new_command_that_saturates_or_shakes_the_rig_gives_way_to_the_last(tmp_path, mishap):
    push = {"kind": "push", "trial": 1, "time_s": 0.2, "size": 3.5, "duration_s": 0.5}
    keys = {"limits.torque": 2.5, "limits.velocity": 30, "feedback.bandwidth_rad_s": 60, "limits.tracking_error": 3}
    late = {"kind": "late_frames", "trial": 1, "time_s": 0.0, "size": 0.016, "duration_s": 1.0}
    keys["driver.faults"] = [push if mishap == "saturated" else late]
    experiment = write_experiment(tmp_path, keys, motion=swing(duration_s=1.0, size=0.1))
    with suppress(RunError):
        rtctl.run(experiment, tmp_path / "book", 2, in_process=True)
    status = rtctl.status(tmp_path / "book")
    assert status["trials"][1]["command"] == 1 and mishap in status["trials"][1]["reason"]
    assert [(one["trial"], one["active"]) for one in status["decisions"] if one["kind"] == "rollback"] == [(1, 0)]
    assert rtctl.replay_logbook(tmp_path / "book").identical
