"""What must not be learned, and what must be undone."""

import numpy as np
import pytest

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.learn.learner import Learner
from rtctl.learn.observation import Observation
from rtctl.planning.plan.planner import plan_experiment
from rtctl.planning.simulation.rehearsal import Start
from tests.learn.campaigns import fault, learn
from tests.rigs import arm, write_experiment

NOISY = {"driver.friction_variation": 0.1}


@pytest.mark.parametrize("time_s", [0.2, 0.8], ids=["in the motion", "on the way back"])
@pytest.mark.parametrize("trial", [2, 4])
def test_a_push_is_not_learned(tmp_path, trial, time_s):
    run = learn(tmp_path, trial + 3, {"driver.faults": [fault("push", trial, time_s, size=0.5)]})
    assert np.abs(run.tables[trial + 1] - run.tables[trial]).max() < 0.05
    assert run.errors[trial + 1 :].max() < run.errors[0] / 300
    assert "rollback" not in run.kinds


def test_a_bad_start_is_not_learned(tmp_path):
    path = write_experiment(tmp_path, {"learning.law": "norm-optimal"})
    planned = plan_experiment(path, load_experiment(path))
    table, start = planned.baseline, Start(planned.start + 0.05, planned.baseline[0])

    def step(run_from, said_to_be):
        trial = Learner(planned).estimate.rehearse(table, run_from)
        seen = Observation(planned.gate.reference - trial.positions, trial.commands, np.ones(len(table)), said_to_be)
        return Learner(planned).learn(0, 0, lambda _: table, seen).table

    perfect = Start(planned.start, table[0])
    usual = step(perfect, perfect)
    assert np.abs(step(start, start) - usual).max() < 0.01 * np.abs(step(start, perfect) - usual).max()


def test_a_push_in_the_first_trial_is_soon_forgotten(tmp_path):
    run = learn(tmp_path, 6, {"driver.faults": [fault("push", 0, size=1.0)]})
    assert run.errors[-1] < run.errors[0] / 300


@pytest.mark.parametrize("kind", ["saturation", "lost_frames", "stall"])
def test_a_passing_mishap_leaves_the_command_as_good(tmp_path, kind):
    mishap = fault(kind, 5, duration_s=0.05, size=1.0) if kind == "saturation" else fault(kind, 5, duration_s=0.014)
    run = learn(tmp_path, 8, {"driver.faults": [mishap]})
    assert run.errors[5] > 3 * run.errors[4]
    assert run.errors[6:].max() < run.errors[0] / 300


def test_a_new_payload_is_learned_and_costs_no_bandwidth(tmp_path):
    run = learn(tmp_path, 14, {"driver.faults": [fault("payload", 5, 0.0, size=0.3)]})
    assert run.errors[6] > 100 * run.errors[4]
    assert run.errors[-1] < run.errors[6] / 100
    assert run.decisions[-1].figures["bandwidth_hz"] > 0.8 * run.decisions[4].figures["bandwidth_hz"]


def test_a_saturated_drive_gets_no_wind_up(tmp_path):
    peak = rtctl.check(write_experiment(tmp_path))["peak_feedforward"]["shoulder"]
    run = learn(tmp_path, 14, {"limits.torque": 1.15 * peak}, plant=arm(mass=1.5))
    assert np.abs(run.tables).max() == pytest.approx(0.95 * 1.15 * peak)
    assert run.errors[-1] < run.errors[0] / 5
    assert run.errors[10:].max() < 1.1 * run.errors.min()


def test_divergence_is_rolled_back_and_learning_goes_on_below_it(tmp_path):
    keys = {
        "learning.law": "pd",
        "learning.bandwidth_hz": 15,
        "learning.pd.lead_s": 0.01,
        "driver.command_delay_s": 0.02,
    }
    run = learn(tmp_path, 16, keys)
    assert 1 <= run.kinds.count("rollback") <= 3
    first = run.kinds.index("rollback")
    assert np.array_equal(run.tables[first + 1], run.tables[run.errors[:first].argmin()])
    assert run.errors[-5:].max() < run.errors[:first].min()


def test_hundreds_of_trials_with_bumps_and_saturation_do_not_drift(tmp_path):
    rng = np.random.default_rng(0)
    faults = [fault("push", trial, rng.uniform(0, 1), size=rng.normal(0, 1)) for trial in range(8, 200, 7)]
    faults += [fault("saturation", trial, duration_s=0.05, size=1.0) for trial in range(10, 200, 23)]
    run = learn(tmp_path, 200, NOISY | {"rate_hz": 200, "driver.faults": faults})
    clean = np.setdiff1d(range(8, 200), [mishap["trial"] for mishap in faults])
    early, late = (np.sqrt(np.mean(run.errors[part] ** 2)) for part in np.array_split(clean, 2))
    assert late < 1.5 * early < run.errors[0] / 10
    assert np.abs(np.array(run.tables[8:]) - run.tables[8]).max() < 0.1 * np.abs(run.tables[8] - run.tables[0]).max()
    assert run.kinds.count("rollback") <= 1
    assert not {"shrunk", "rejected"} & set(run.kinds)


@pytest.mark.parametrize(
    ("mishap", "to_blame"), [({"kind": "push", "size": 19.0}, True), ({"kind": "nan_position"}, False)]
)
def test_a_command_whose_first_trial_breaks_a_limit_is_not_run_again(tmp_path, mishap, to_blame):
    experiment = write_experiment(tmp_path, {"driver.faults": [fault(trial=1, **mishap)]})
    with pytest.raises(rtctl.RunError, match="fault"):
        rtctl.run(experiment, tmp_path / "book", 3, in_process=True)
    assert rtctl.status(tmp_path / "book")["active_command"] == (0 if to_blame else 1)
    rtctl.run(experiment, tmp_path / "book", 1, in_process=True)
    first, *_, last = (d["figures"]["step_share"] for d in rtctl.status(tmp_path / "book")["decisions"] if d["figures"])
    assert last <= 0.5 * first + 1e-9
