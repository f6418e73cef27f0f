"""Intervals, rival structures and the model set."""

import numpy as np
import pytest

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.learn.estimate import ModelEstimate
from rtctl.planning.model.parameters import is_physical
from rtctl.planning.plan.planner import plan_experiment
from tests.rigs import arm, write_experiment
from tests.support import identification_checks
from tests.workflows.identify.logs import PLANT, simulate, write_log


def compare(folder, logs, candidates, more="", model=None, kind="command"):
    experiment = write_experiment(folder, model=model)
    (folder / "inquiry.toml").write_text(f"candidates = [{candidates}]\n{more}")
    paths = [write_log(folder / f"{index}.csv", *log, kind) for index, log in enumerate(logs)]
    return rtctl.identify_model(experiment, logs=paths, inquiry=folder / "inquiry.toml")


def test_intervals_hold_the_truth(tmp_path):
    assert identification_checks.coverage(tmp_path, range(1))


def test_what_the_motion_does_not_excite_is_undetermined(experiment, tmp_path):
    stuck = PLANT.replace('frictionloss="0.15"', 'frictionloss="50" solimpfriction="0.9999 0.9999"').replace(
        'frictionloss="50" solimpfriction="0.9999 0.9999"', 'frictionloss="0.15"', 1
    )
    found = rtctl.identify_model(experiment, logs=write_log(tmp_path / "log.csv", *simulate(stuck, motors=[1, 0])))
    given = {row["parameter"] for row in found["parameters"]}
    assert {"elbow.friction", "elbow.damping", "elbow.armature", "elbow_link.izz"} <= set(found["undetermined"]) - given
    assert "shoulder.friction" in given
    trade = next(one for one in found["undetermined_combinations"] if next(iter(one)) == "shoulder.armature")
    assert trade == pytest.approx({"shoulder.armature": 1, "shoulder_link.iyy": -1})


def test_a_needed_part_wins_and_a_needless_one_does_not(tmp_path):
    logs = [simulate(arm(1, 1.3, 0.15), seed=seed) for seed in range(3)]
    found = compare(
        tmp_path, logs, '{name = "smooth", friction = false}, {name = "rubbing"}, {name = "rich", residual = true}'
    )
    rows = {row["candidate"]: row for row in found["candidates"]}
    assert (found["model"]["name"], found["decided"]) == ("rubbing", False)
    assert "undecided between rubbing and rich" in found["verdict"]
    assert all(
        rows["rubbing"][key] < 0.5 * rows["smooth"][key] for key in ("force_error", "one_step_error", "rollout_error")
    )
    assert rows["smooth"]["pareto"] and rows["rubbing"]["pareto"] and not rows["rubbing"]["numerical"]
    assert max(rows["smooth"]["probability_by_prior_scale"].values()) < 1e-6


def test_a_sparse_residual_finds_the_one_missing_term(tmp_path):
    logs = [simulate(arm(1, 1.3, 0.05), seed=seed) for seed in range(3)]
    logs = [(t, q, u + 0.1 * (v := np.gradient(q, t, axis=0)) * np.abs(v)) for t, q, u in logs]
    found = compare(tmp_path, logs, '{name = "plain"}, {name = "rich", residual = true}')
    assert found["verdict"] == "rich is clearly ahead"
    assert found["residual_terms"] == {"shoulder.drag": pytest.approx(0.1, rel=0.1)}


def test_trials_of_one_participant_are_never_split(tmp_path):
    logs, candidates = (
        [simulate(arm(1, 1.3, 0.15), seed=seed) for seed in range(2)],
        '{name = "a", friction = false}, {}',
    )
    split = 'split = "participant"\ngroups = {{"0.csv" = "P1", "1.csv" = "{}"}}'
    assert compare(tmp_path, logs, candidates, split.format("P2"))["decided"]
    assert "at least 2 participants" in compare(tmp_path, logs, candidates, split.format("P1"))["verdict"]
    with pytest.raises(rtctl.InputError, match="its motion is not known"):
        compare(tmp_path, logs, candidates, 'split = "motion"')


def test_a_spring_that_only_a_coarse_step_needs_is_numerical(tmp_path):
    """A flywheel with exact torques. Second differences at 25 Hz lose more of a fast wave than of a slow one."""
    wheel, times = arm(1).replace('axis="0 1 0"', 'axis="0 0 1"').replace('damping="0.05"', ""), np.arange(200) / 25
    logs = []
    for shift in (0.0, 1.0, 2.0):
        waves = np.sin(times[:, None] * [3, 15] + shift) * [0.6, 0.02]
        logs.append((times, waves.sum(axis=1, keepdims=True), -0.02 * waves @ [[9.0], [225.0]]))
    found = compare(tmp_path, logs, '{name = "bare", springs = false}, {name = "sprung"}', model=wheel, kind="torque")
    assert [row["numerical"] for row in found["candidates"]] == [False, True]
    assert (found["model"]["name"], found["decided"]) == ("bare", False)


def test_the_fitted_file_gives_the_gate_its_model_set(experiment, recorded, tmp_path):
    log, fitted = write_log(tmp_path / "log.csv", *recorded), experiment.with_name("fit.xml")
    rtctl.identify_model(experiment, logs=log, out=fitted)
    write_experiment(experiment.parent, {"model.file": "fit.xml"}, joints=2)
    planned = plan_experiment(experiment, load_experiment(experiment))
    believed, *_, a, b, c = models = ModelEstimate(planned, planned.model).models
    assert len(models) == 6 and all(map(is_physical, models))
    needs = [model.smooth_forces(planned.cycle.motion) for model in (believed, a, b, c)]
    assert np.abs(np.subtract(needs[1:], needs[0])).max() < 0.03 * np.abs(needs[0]).max()  # where the data speak
    assert np.ptp([model.physics.body_mass[1] for model in (a, b, c)]) > 0.05  # and where they do not
    rtctl.identify_model(experiment, logs=log, out=tmp_path / "again.xml")
    assert (tmp_path / "again.xml").read_text().count("rtctl_doubt") == fitted.read_text().count("rtctl_doubt")
