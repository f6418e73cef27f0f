"""What learning says of itself, and that a good result stays good."""

import numpy as np
import pytest

import rtctl
from rtctl.config.prefixes import with_prefix
from rtctl.learn.law import LAWS, Law
from rtctl.logbook.book import Logbook
from tests.learn.campaigns import fault, learn
from tests.rigs import arm, write_experiment
from tests.support.learning_cases import run_case

NOISY = {"driver.position_noise": 2e-5}


@pytest.mark.parametrize("seed", [1, 2, 3, 10, 12, 14, 16, 19])
def test_random_plants_with_real_faults_are_learned(tmp_path, seed):
    case = run_case(seed, tmp_path, repeats=3)
    assert case.is_cut
    assert not case.ended_worse
    assert not case.is_wrongly_settled


def test_at_the_floor_the_best_command_is_held_until_the_rig_changes(tmp_path):
    run = learn(tmp_path, 34, NOISY | {"driver.faults": [fault("payload", 26, 0.0, size=0.05)]})
    held = run.decisions[25]
    assert (held.figures["learning"], held.figures["best_command"]) == ("settled", held.active)
    assert run.kinds[16:26].count("kept") >= 8
    assert held.figures["noise_floor"] == pytest.approx(2e-5, rel=0.15)
    assert run.decisions[26].figures["learning"] == "rising"
    assert "the rig has changed" in run.decisions[27].reasons[0]
    assert run.errors[-1] < run.errors[27] / 30


def test_the_floor_is_unknown_until_a_command_has_run_twice(tmp_path):
    learn(tmp_path, 3, NOISY)
    status = rtctl.status(tmp_path / "book")
    assert (status["learning"], status["noise_floor"], status["best_command"]) == ("improving", None, 2)


def test_a_limit_that_keeps_the_error_is_named_and_is_no_floor(tmp_path):
    run = learn(tmp_path, 12, NOISY | {"learning.max_drift": 0.005})
    status = rtctl.status(tmp_path / "book")
    assert status["learning"] == "stuck"
    assert "shoulder is held at learning.max_drift" in status["learning_reason"]
    assert "settled" not in {decision.figures["learning"] for decision in run.decisions}


class Creeping(Law):
    """It adds a little harm at each step, and counts its steps."""

    def bandwidth(self, estimate):
        return 50.0

    def propose(self, step):
        self.state["steps"] = self.state.get("steps", 0) + 1
        return step.parent - 0.004 * step.gain


def test_slow_growth_is_undone_and_a_laws_state_outlives_a_run(tmp_path, monkeypatch):
    monkeypatch.setitem(LAWS, "creeping", Creeping)
    runs = [learn(tmp_path, 15, {"learning.law": "creeping"}) for _ in range(2)]
    errors, status = np.concatenate([run.errors for run in runs]), rtctl.status(tmp_path / "book")
    assert errors.max() < 1.5 * errors[0]
    assert (status["learning"], status["active_command"], status["best_command"]) == ("stuck", 0, 0)
    with Logbook.open(tmp_path / "book") as book:
        assert book.fact("learner")["law"]["steps"] == len(status["commands"]) - 1 > runs[0].kinds.count("accepted")


def test_a_margin_above_one_is_acted_on(tmp_path):
    run = learn(tmp_path, 6, {"learning.law": "pd", "learning.pd.gain": 2.5})
    assert run.decisions[0].figures["contraction"] <= 1
    assert "the contraction margin was" in run.decisions[0].reasons[0]
    assert run.errors[-1] < run.errors[0] / 3


def test_the_policy_is_of_the_best_command_that_has_run(tmp_path):
    run = learn(tmp_path, 3)
    assert rtctl.export_policy(tmp_path / "book", tmp_path / "policy.npz") == 2
    assert np.array_equal(np.load(tmp_path / "policy.npz")["feedforward"], run.tables[2])
    rtctl.rollback(tmp_path / "book")
    learn(tmp_path, 1)
    assert rtctl.export_policy(tmp_path / "book", tmp_path / "policy.npz") == 2


def test_a_rollback_also_undoes_what_was_learned_since(tmp_path):
    first = learn(tmp_path, 4)
    rtctl.rollback(tmp_path / "book")
    again = learn(tmp_path, 2)
    assert "refitted" in again.decisions[0].reasons[0]
    assert again.errors[1] == pytest.approx(first.errors[1], rel=0.2)


def test_a_plant_that_is_the_model_gets_no_fit(tmp_path):
    light = arm(2, 0.1).replace('"0.05"', '"3"')
    learn(tmp_path, 3, NOISY | {"driver.torque_lag_s": 0.0}, joints=2, model=light, plant=light)
    assert all(model["delay_s"] + model["lag_s"] < 0.01 for model in rtctl.status(tmp_path / "book")["models"])


def test_a_stored_fit_that_calls_the_loop_unstable_is_dropped(tmp_path):
    run = learn(tmp_path, 2)
    with Logbook.open(tmp_path / "book", write=True) as book, book.transaction():
        book.set_facts(learner={"modeller": {"stored": book.models()[0][2] | {"delay": 0.2}, "refits_left": 0}})
    trials = rtctl.run(write_experiment(tmp_path), tmp_path / "book", 3, in_process=True)
    assert trials[-1].rms_error < run.errors[0] / 100


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(0.0151, "rad", "15.1 mrad"), (9.996e-7, "m", "1 µm"), (0.0, "m", "0 m"), (2e-4, "m, rad", "200 µm/µrad")],
)
def test_a_quantity_takes_the_prefix_that_suits_it(value, unit, text):
    assert with_prefix(value, unit) == text


@pytest.mark.parametrize("pushes", [{10: 1.0, 11: -1.0}, {10: 1.0, 11: 0.2}, {1: 0.5}], ids=str)
def test_pushes_are_neither_learned_nor_taken_for_the_floor(tmp_path, pushes):
    faults = [fault("push", trial, size=size) for trial, size in pushes.items()]
    run = learn(tmp_path, 16, NOISY | {"driver.faults": faults})
    assert run.errors[max(pushes) + 3 :].max() < run.errors[0] / 200
    for error, decision in zip(run.errors, run.decisions, strict=True):
        assert decision.figures["learning"] != "settled" or max(error, decision.figures["noise_floor"]) < 6e-5


def test_learning_that_a_bound_has_stopped_goes_on_after_a_promotion(tmp_path):
    keys = {"learning.max_drift": 0.005}
    stuck = learn(tmp_path, 30, keys)
    assert stuck.kinds[-2:] == ["kept", "kept"]
    with rtctl.Session(write_experiment(tmp_path, keys), tmp_path / "book", in_process=True) as session:
        session.promote()
    assert learn(tmp_path, 3, keys).errors[-1] < 0.7 * stuck.errors[-1]
    assert rtctl.replay_logbook(tmp_path / "book").identical
