"""Designed trials on the simulated forearm."""

import math

import numpy as np
import pytest

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.evidence.analysis.summary import summary
from rtctl.logbook.book import Logbook
from rtctl.planning.plan.planner import plan_experiment
from rtctl.service.study.excitation import Excitation
from rtctl.workflows.identify.excitation import Exciter, on_cycle
from tests.rigs import arm, swing, write_experiment
from tests.support.identification_checks import play, trials_needed
from tests.support.identification_rigs import wrist


@pytest.mark.parametrize("truth", ["locked", "free"])
def test_routine_motion_leaves_the_wrist_open_and_designed_trials_decide(tmp_path, truth):
    experiment = wrist(tmp_path / "rig", truth)
    inquiry, book = experiment.with_name("locked-or-free.toml"), play(experiment, 2, 0)
    assert rtctl.identify_model(experiment, logbook=book, inquiry=inquiry)["verdict"].startswith("undecided")
    found = rtctl.investigate(experiment, inquiry, book, out=tmp_path / "fit.xml", in_process=True)
    assert found["stopped"] == f"{truth} is clearly ahead"
    assert ('name="wrist"' in (tmp_path / "fit.xml").read_text()) == (truth == "free")
    assert rtctl.status(book)["active_command"] == 0
    if truth == "free":
        assert next(
            row["value"] for row in found["parameters"] if row["parameter"] == "wrist.stiffness"
        ) == pytest.approx(18, rel=0.1)
        rtctl.report(book, tmp_path / "report.html")
        assert "free is clearly ahead" in (tmp_path / "report.html").read_text()
        inquiry.write_text(inquiry.read_text().replace("max_trials = 6", "max_trials = 7"))
        with pytest.raises(rtctl.InputError, match="another rule"):
            rtctl.investigate(experiment, inquiry, book, in_process=True)


def test_designed_trials_soon_reach_a_precision(tmp_path):
    assert 1 <= trials_needed(wrist(tmp_path / "rig", "locked"), 0, designed=True) <= 4


def test_learning_goes_on_after_a_sweep_that_shows_the_plant(tmp_path):
    keys = {"driver.command_delay_s": 0.004, "driver.torque_lag_s": 0}
    plant = arm(1).replace('axis="0 1 0"', 'axis="0 0 1"').replace('armature="0.02"', 'armature="0.05"')
    experiment, book = write_experiment(tmp_path, keys, model=plant, motion=swing(1, 2.0)), tmp_path / "book"
    rtctl.run(experiment, book, 1, in_process=True)
    active = rtctl.status(book)["active_command"]
    assert rtctl.design(experiment, book, goal="sweep", run=1, in_process=True)["trials"] == [1]
    rows = [row for row in rtctl.identify_model(experiment, logbook=book)["response"] if 5 < row["frequency_hz"] < 20]
    rates = math.tau * np.array([row["frequency_hz"] for row in rows])
    expected = np.exp(-0.004j * rates) / (0.05j * rates - 0.0502 * rates**2)
    assert [row["gain"] * np.exp(1j * row["phase_rad"]) for row in rows] == pytest.approx(expected, rel=0.1)
    assert min(row["coherence"] for row in rows) > 0.9
    assert rtctl.run(experiment, book, 1, in_process=True)[0].command == active
    assert rtctl.replay_logbook(book).identical


@pytest.mark.parametrize("goal", ["d", "e"])
def test_a_design_adds_information_within_the_trust_region(tmp_path, goal):
    experiment = write_experiment(tmp_path)
    found = rtctl.design(experiment, play(experiment, 1, 0), goal=goal, out=tmp_path / "excited.csv")
    assert found["criterion_gain"] > 1 and 0 < found["peak"]["shoulder"] <= 1.0 + 1e-9
    assert "shoulder.stiffness" not in rtctl.identify_model(experiment, logbook=tmp_path / "book")["undetermined"]
    assert len(rtctl.status(tmp_path / "book")["trials"]) == 1
    assert "shoulder.feedforward" in (tmp_path / "excited.csv").read_text()


def test_one_model_of_the_set_is_enough_to_hold_an_excitation_back(tmp_path):
    experiment = write_experiment(tmp_path, {"limits.velocity": 6.0}, plant=arm(1))
    planned = plan_experiment(experiment, load_experiment(experiment))
    with Logbook.open(play(experiment, 1, 0)) as book:
        routine = on_cycle(planned, book, book.trial(0))
    outcomes = []
    for others in ([], [planned.model.variant("sluggish", delay=0.08)]):
        exciter = Exciter(planned, routine, [planned.model, *others], 0.2)
        outcomes.append(exciter.judge(exciter.sweep(0)))
    assert outcomes[0].outcome == "accepted"
    assert "on the sluggish model" in outcomes[1].reasons[0]


def test_a_session_refuses_an_excitation_beyond_the_trust_region(tmp_path):
    with rtctl.Session(write_experiment(tmp_path), tmp_path / "book", in_process=True) as session:
        session.arm()
        with pytest.raises(rtctl.InputError, match=r"learning\.max_step"):
            session.run_trial(Excitation(session.planned.baseline + 2.1, 0, "designed"))
        assert session.book.next_trial() == 0


def test_a_participants_cap_ends_an_inquiry_and_its_findings_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    experiment = write_experiment(tmp_path, {"participant.id": "P1", "protocol.max_trials": 2})
    (tmp_path / "inquiry.toml").write_text('stop.half_width = {"shoulder.friction" = 1e-9}')
    with pytest.raises(rtctl.RunError, match="P1"):
        rtctl.investigate(experiment, tmp_path / "inquiry.toml", tmp_path / "book", in_process=True)
    with Logbook.open(tmp_path / "book") as book:
        assert [row["designed"] for row in book.fact("identification")["rounds"]] == [0, 1]
        assert book.next_trial() == 2


FLOPPY = arm(1, 0.7).replace(
    "<site",
    '<body pos="0 0 -0.3"><joint name="wrist" axis="0 1 0" stiffness="1.2" damping="0.01"/>'
    '<geom pos="0 0 -0.1" size="0.03" mass="0.2" contype="0" conaffinity="0"/></body><site',
)


@pytest.mark.parametrize(
    ("plant", "keys", "finding"),
    [
        (FLOPPY, {}, "missing physics"),
        (arm(1, 1.2, 0.1), {"learning.bandwidth_hz": 1, "learning.law": "norm-optimal"}, "coarse command basis"),
        (None, {}, None),
    ],
    ids=["floppy", "coarse", "sound"],
)
def test_the_watch_tells_missing_physics_from_a_coarse_basis_once_it_lasts(tmp_path, plant, keys, finding):
    experiment, book = write_experiment(tmp_path, keys, plant=plant), tmp_path / "book"
    rtctl.run(experiment, book, 2, in_process=True)
    assert rtctl.identify_model(experiment, logbook=book)["watch"]["finding"] is None
    rtctl.run(experiment, book, 4, in_process=True)
    assert rtctl.identify_model(experiment, logbook=book)["watch"]["finding"] == finding


def test_excited_trials_do_not_count_as_tracking(tmp_path):
    experiment, plain, excited = write_experiment(tmp_path), tmp_path / "plain", tmp_path / "excited"
    for book in (plain, excited):
        rtctl.run(experiment, book, 2, in_process=True)
    rtctl.design(experiment, excited, goal="sweep", run=1, in_process=True)
    assert summary(excited)["final_rms_error"] == summary(plain)["final_rms_error"]
    for book in (plain, excited):
        rtctl.run(experiment, book, 1, in_process=True)
    pairs = rtctl.compare(plain, excited)["rows"]
    assert [(pair["trial"], pair["candidate_trial"]) for pair in pairs] == [(0, 0), (1, 1), (2, 3)]


def test_nothing_is_added_to_a_command_that_was_rolled_back(tmp_path):
    experiment, book = write_experiment(tmp_path), tmp_path / "book"
    rtctl.run(experiment, book, 2, in_process=True)
    assert rtctl.design(experiment, book, goal="sweep")["parent"] == 1
    rtctl.rollback(book)
    assert rtctl.design(experiment, book, goal="sweep")["parent"] == 0


def test_an_excitation_that_broke_a_limit_halves_the_next(tmp_path, monkeypatch):
    experiment, book = write_experiment(tmp_path, {"limits.velocity": 3.2}, plant=arm(1)), tmp_path / "book"
    play(experiment, 1, 0)
    (tmp_path / "inquiry.toml").write_text('design = {goal = "sweep", amplitude = 0.02}')
    before = rtctl.design(experiment, book, inquiry=tmp_path / "inquiry.toml")["peak"]["shoulder"]
    monkeypatch.setattr("rtctl.service.tasks.trials.task.require_safe", lambda *_: None)  # as if its models were wrong
    with pytest.raises(rtctl.RunError, match="fault"), rtctl.Session(experiment, book, in_process=True) as session:
        session.arm()
        table = session.planned.baseline
        session.run_trial(
            Excitation(table + 8 * np.sin(np.linspace(0, 12 * np.pi, len(table)))[:, None], 0, "designed")
        )
    after = rtctl.design(experiment, book, inquiry=tmp_path / "inquiry.toml")["peak"]["shoulder"]
    assert after == pytest.approx(before / 2)
