import pytest

import rtctl
from rtctl.cli import main
from rtctl.service.tasks.cycles import feedback
from tests.rigs import write_experiment
from tests.service.tasks.cycles.walks import walk


def test_the_same_settings_change_nothing(learned):
    found = rtctl.what_if(learned, {"learning.max_step": 0.1})
    assert found["recomputed"]["commands"]["joints"][0]["peak_change"] == 0
    assert [row["what_if_peak_step"] - row["logged_peak_step"] for row in found["recomputed"]["decisions"]] == [0] * 3


def test_other_gains_are_predicted_as_a_real_run_finds_them(learned, tmp_path):
    keys = {"feedback.bandwidth_rad_s": 35}
    found = rtctl.what_if(learned, keys, trial=0)
    (trial,) = rtctl.run(write_experiment(tmp_path, keys), tmp_path / "book", 1, in_process=True)
    (joint,) = found["simulated"]["joints"]
    assert joint["simulated_rms_error"] == pytest.approx(trial.rms_error, rel=0.05)
    assert joint["simulated_rms_error"] < joint["logged_rms_error"] / 2
    assert found["recomputed"]["commands"]["joints"][0]["rms_change"] > 0.1


def test_tighter_limits_show_the_trip_and_the_smaller_steps(learned):
    found = rtctl.what_if(learned, {"limits.tracking_error": 0.005, "learning.max_step": 0.001}, trial=0)["recomputed"]
    assert found["commands"]["fault"][0] is None and "shoulder" in found["commands"]["fault"][1]
    assert found["decisions"][0]["what_if_peak_step"] <= 0.02 + 1e-9 < found["decisions"][0]["logged_peak_step"]


@pytest.mark.parametrize("change", ["rate_hz=100", "learning.lwa=pd", "learning", "limits.velocity=-1", "limits=3"])
def test_a_change_that_cannot_be_replayed_is_refused(learned, change):
    assert main(["what-if", str(learned), "--set", change]) == 2


def test_open_loop_shows_the_error_that_feedback_and_then_learning_hide(learned):
    first, last = (rtctl.open_loop(learned, trial) for trial in (0, 2))
    nominal, fitted = last["errors"]
    assert nominal["rollout"] > 100 * nominal["logged_tracking"]
    assert all(fitted[kind] < nominal[kind] / 4 for kind in ("closed_loop", "one_step", "rollout", "rollout_finer"))
    hiders = [next(row for row in found["effort"] if row["phase"] == "motion") for found in (first, last)]
    assert [row["model_error_hidden_by"] for row in hiders] == ["feedback", "learning"]


def test_a_right_model_hides_nothing(tmp_path):
    experiment = write_experiment(
        tmp_path, {"driver.plant": "model.xml", "driver.torque_lag_s": 0, "model.delay_s": 0.003}
    )
    rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    found = rtctl.open_loop(tmp_path / "book", model=tmp_path / "model.xml")
    assert found["errors"][0]["rollout"] < 0.005
    assert not any(row["model_error_hidden_by"] for row in found["effort"] if row["phase"] == "motion")


@pytest.mark.parametrize(
    "command", ["what-if --set learning.law=pd", "open-loop", "receipt", "metrics --impact 0.1 0.2"]
)
def test_the_commands_print(learned, capsys, command):
    name, *options = command.split()
    for more in ([], ["--json"]):
        assert main([name, str(learned), *options, *more]) == 0
        assert ("ending" if name == "receipt" else "shoulder") in capsys.readouterr().out


def test_the_same_feedback_keeps_its_recorded_gains_though_planning_has_changed(tmp_path, monkeypatch):
    walk(tmp_path, 1)
    monkeypatch.setattr(feedback, "MOTOR_STD", 2 * feedback.MOTOR_STD)
    found = rtctl.what_if(tmp_path / "book", {"limits.tracking_error": 19})
    assert found["recomputed"]["commands"]["joints"][0]["peak_change"] == 0
