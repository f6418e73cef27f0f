import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.config.examples import example
from rtctl.learn.law import LAWS, Law
from rtctl.learn.learner import Learner
from rtctl.learn.observation import observe_ticks
from rtctl.logbook.segment import read_segment
from rtctl_drivers.messages import pack, unpack
from tests.learn.campaigns import fault, learn
from tests.rigs import arm, swing, write_experiment


@pytest.mark.parametrize(("law", "trials", "cut"), [("adaptive", 4, 300), ("norm-optimal", 7, 30), ("pd", 10, 10)])
def test_each_law_learns(tmp_path, law, trials, cut):
    run = learn(tmp_path, trials, {"learning.law": law}, joints=2)
    assert run.errors[-1] < run.errors[0] / cut
    assert run.kinds[:3] == ["accepted"] * 3
    assert set(run.kinds) <= {"accepted", "kept"}
    assert run.decisions[0].figures["contraction"] < 1
    assert bool(rtctl.status(tmp_path / "book")["models"]) == (law == "adaptive")


def test_learning_can_be_off(tmp_path):
    assert [decision.active for decision in learn(tmp_path, 3, {"learning.law": "off"}).decisions] == [0, 0, 0]


def test_an_unknown_law_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(rtctl.InputError, match=r"no law 'best'.*norm-optimal, off, pd"):
        rtctl.check(write_experiment(tmp_path, {"learning.law": "best"}))


@pytest.mark.parametrize("size", [np.nan, 1e3, 1.9])
def test_a_plugged_in_law_cannot_get_past_the_gate(tmp_path, monkeypatch, size):
    class Reckless(Law):
        def bandwidth(self, estimate):
            return 50.0

        def propose(self, step):
            return step.parent - size

    monkeypatch.setitem(LAWS, "reckless", Reckless)
    (decision,) = learn(tmp_path, 1, {"learning.law": "reckless"}, plant=arm(mass=1.01)).decisions
    assert (decision.kind, decision.active) == ("rejected", 0)


def test_the_contraction_margin_shows_a_law_that_diverges(tmp_path):
    keys = {"learning.law": "pd", "learning.pd.gain": 2.5}
    assert rtctl.check(write_experiment(tmp_path, keys))["contraction"] > 1


def test_gains_that_the_delay_makes_unstable_are_refused(tmp_path):
    with pytest.raises(rtctl.InputError, match="feedback is unstable"):
        rtctl.check(write_experiment(tmp_path, {"model.delay_s": 0.02, "feedback.bandwidth_rad_s": 40}))


def test_predictions_come_true_and_the_operator_sees_them(tmp_path, capsys):
    run = learn(tmp_path, 14, {"learning.max_step": 0.01, "driver.friction_variation": 0.005})
    figures = run.decisions[1].figures
    assert figures["achieved_error"] == pytest.approx(figures["was_predicted"], rel=0.05)
    assert figures["achieved_error"] < 0.9 * run.errors[0]
    assert main(["status", str(tmp_path / "book")]) == 0
    header, first, *rest = lines = capsys.readouterr().out.splitlines()
    assert header.split()[4:7] == ["floor", "learning", "decision"]
    assert first.split()[2:8] == [
        f"{1e3 * run.decisions[0].figures['achieved_error']:.3g}",
        "mrad",
        "-",
        "improving",
        "accepted",
        "→",
    ]
    assert any("settled: the error does not repeat, so more trials will not help" in line for line in rest)
    assert max(map(len, lines)) <= 80


def test_a_resumed_learner_decides_exactly_as_one_that_never_stopped(tmp_path):
    faults = [fault("push", 4), fault("payload", 7)]
    with rtctl.Session(write_experiment(tmp_path, {"driver.faults": faults}), tmp_path / "b", in_process=True) as s:
        s.arm()
        for _ in range(13):
            trial, resumed = s.run_trial(), Learner(s.planned, s.book.fact("learner"))
            seen = observe_ticks(s.planned, read_segment(s.book.folder, s.book.file(trial.file)).ticks)
            update, decision = resumed.learn(trial.index, trial.command, s.book.command, seen), s.learn()
            assert (update.kind, update.figures) == (decision.kind, decision.figures)
            assert update.table is None or np.array_equal(update.table, s.book.command(decision.active))
            resumed.expect(decision.active, False)
            assert pack(unpack(pack(resumed.state()))) == pack(s.book.fact("learner"))
        assert {"kept", "rollback", "accepted"} <= {decision.kind for decision in s.book.decisions()}


def test_a_warm_start_makes_a_new_motion_ten_times_better(tmp_path):
    learn(tmp_path / "first", 2, joints=2)
    other = {"joints": 2, "motion": swing(2, 0.9, -0.6)}
    cold = learn(tmp_path / "cold", 1, **other)
    warm = learn(tmp_path / "warm", 3, options={"warm_start": tmp_path / "first/book"}, **other)
    assert warm.errors[0] < cold.errors[0] / 10
    assert warm.errors[2] < warm.errors[0]
    with pytest.raises(rtctl.InputError, match="another rig"):
        learn(tmp_path / "other", 1, options={"warm_start": tmp_path / "first/book"})
    assert not (tmp_path / "other/book").exists()


@pytest.mark.parametrize(("kp", "kv", "rate_hz"), [(500, 20, 100), (500, 20, 500), (200, 10, 100)])
def test_a_stiff_servo_learns_although_it_hides_the_inertia_from_the_fit(tmp_path, kp, kv, rate_hz):
    keys = {"mode": "position", "rate_hz": rate_hz, "driver.torque_lag_s": 0.0}
    keys |= {"feedback.bandwidth_rad_s": None, "limits.torque_rate": None}
    servo = arm(actuator=f'<position joint="{{}}" kp="{kp}" kv="{kv}" ctrlrange="-2 2"/>')
    run = learn(tmp_path, 3, keys, model=servo, motion=swing(1, 1.0, 0.3))
    assert run.errors[2] < run.errors[0] / 30


def test_position_mode_cuts_the_error_thirty_times_in_bounded_steps(tmp_path):
    trials = rtctl.run(example("servo-arm/reach.toml"), tmp_path, 8, in_process=True)
    assert trials[-1].metrics["true_rms_error"] < trials[0].metrics["true_rms_error"] / 30
    first, second = (rtctl.trial_table(tmp_path, index)["shoulder.feedforward"] for index in (0, 1))
    assert np.abs(second - first).max() == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("method", ["damp", "wait"])
def test_a_rig_with_a_free_joint_comes_to_rest_between_trials(tmp_path, method):
    def rig(mass):
        return arm(2, mass).replace('<motor joint="elbow" ctrlrange="-20 20"/>', "").replace('"0.05"', '"0.2"')

    time, positions = swing(2, 1.5, 0.05)
    keys = {"feedback.bandwidth_rad_s": None, "feedback.position_weight": 100, "homing.method": method}
    run = learn(tmp_path, 3, keys, motion=(time, (positions - 0.3) * [1, 2]), model=rig(1.0), plant=rig(1.2))
    assert run.errors[2] < run.errors[0]
    table = rtctl.trial_table(tmp_path / "book", 2)
    assert np.abs(table["elbow.true_position"][:20]).max() < 2e-3


def test_the_refit_of_a_rig_that_carries_its_own_weight_is_adopted_and_right(tmp_path):
    model, plant = (arm(2, mass).replace("<body ", '<body gravcomp="1" ') for mass in (1.0, 1.5))
    run = learn(tmp_path, 6, joints=2, model=model, plant=plant)
    fit = rtctl.status(tmp_path / "book")["models"][0]
    assert fit["forecast_error"] < 0.005 * fit["forecast_error_before"]
    assert run.errors[5] < run.errors[0] / 5000
