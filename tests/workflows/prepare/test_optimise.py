import json
import shutil

import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.config.examples import example
from tests.rigs import swing, write_experiment


@pytest.fixture
def copied(tmp_path):
    return lambda rig: shutil.copytree(example(rig), tmp_path / rig) / "swingup.toml"


@pytest.mark.parametrize(
    ("rig", "goal", "options"),
    [("pendulum", [np.pi], {"duration_s": 4}), ("acrobot", [np.pi, 0], {"duration_s": 3, "torque_share": 0.6})],
)
def test_a_swing_up_is_found_and_the_loop_carries_it_out_twice(copied, tmp_path, rig, goal, options):
    path = copied(rig)
    found = rtctl.optimise(path, path.with_name("swingup.csv"), start=[0] * len(goal), goal=goal, **options)
    assert (found["stopped"], found["unfit"]) == ("converged", None)
    for trial in rtctl.run(path, tmp_path / "book", 2, in_process=True):
        table = rtctl.trial_table(tmp_path / "book", trial.index)
        ends = [values[table["stage"] == "brake"][-1] for name, values in table.items() if "true_position" in name]
        assert np.abs(np.angle(np.exp(1j * (np.array(ends) - goal)))).max() < 0.05


def test_the_pendulum_really_is_too_weak_to_be_lifted():
    model = mujoco.MjModel.from_xml_path(str(example("pendulum/model.xml")))
    assert model.body_mass[1] * 9.81 * 0.5 > 1.3 * 2


def test_a_motion_that_is_too_hard_is_mended_within_the_limits(tmp_path):
    keys = {"limits.torque": {"shoulder": 6.0}, "limits.velocity": 2.5}
    path = write_experiment(tmp_path, keys, joints=2, motion=swing(2, 0.8, 0.6))
    with pytest.raises(rtctl.InputError, match="shoulder needs"):
        rtctl.check(path)
    found = rtctl.optimise(path, tmp_path / "mended.csv")
    assert (found["stopped"], found["unfit"]) == ("converged", None)
    assert 0.001 < found["moved_by"]["shoulder"] < 0.3
    checked = rtctl.check(write_experiment(tmp_path, keys | {"reference.file": "mended.csv"}, joints=2))
    assert checked["peak_feedforward"]["shoulder"] < 0.85 * 6
    assert max(checked["peak_velocity"].values()) < 2.5
    steps = json.loads((tmp_path / "mended.csv.steps.json").read_text())
    assert [step["name"] for step in steps] == ["read", "map", "optimise", "write"]
    assert steps[2]["input_sha256"] == steps[1]["output_sha256"]


@pytest.mark.parametrize(
    ("options", "said"),
    [(["--duration-s", "4", "--max-iterations", "2"], "iteration limit"), (["--duration-s", "0.5"], "from its goal")],
)
def test_an_iteration_limit_or_a_goal_out_of_reach_is_a_failure(copied, capsys, options, said):
    path = copied("pendulum")
    out = path.with_name("swingup.csv")
    assert main(["optimise", str(path), "--start", "0", "--goal", "-3.14", "--out", str(out), *options]) == 1
    assert said in capsys.readouterr().out
    assert not out.exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"start": [0], "goal": [1, 2], "duration_s": 1}, "a number for each of shoulder"),
        ({"start": [0], "goal": [2.5], "duration_s": 1}, "puts shoulder at 2.5"),
        ({"start": [np.nan], "goal": [1], "duration_s": 1}, "puts shoulder at nan"),
        ({"start": [0], "goal": [1]}, "a duration"),
        ({"start": [0], "goal": [1], "duration_s": 1e6}, "may last"),
        ({"torque_share": 1.5}, "share of torque"),
    ],
)
def test_a_senseless_request_is_refused(tmp_path, options, said):
    with pytest.raises(rtctl.InputError, match=said):
        rtctl.optimise(write_experiment(tmp_path), tmp_path / "out.csv", **options)


def test_the_reference_is_never_overwritten(tmp_path):
    with pytest.raises(rtctl.InputError, match="one of the inputs"):
        rtctl.optimise(write_experiment(tmp_path), tmp_path / "motion.csv")


@pytest.mark.parametrize(("side", "limit"), [(1, 0.6), (-1, 0.6), (1, 0.5)])
def test_a_motion_past_a_position_limit_is_mended_with_room_to_brake(tmp_path, side, limit):
    time, positions = swing()
    path = write_experiment(tmp_path, {"limits.position": limit}, motion=(time, side * positions))
    found = rtctl.optimise(path, tmp_path / "mended.csv")
    assert (found["stopped"], found["unfit"]) == ("converged", None)
    assert limit - 0.12 < (side * np.loadtxt(tmp_path / "mended.csv", delimiter=",", skiprows=1)[:, 1]).max() < limit


def test_a_goal_that_takes_no_effort_converges(tmp_path):
    found = rtctl.optimise(write_experiment(tmp_path), tmp_path / "out.csv", start=[0], goal=[0], duration_s=1)
    assert (found["stopped"], found["unfit"]) == ("converged", None)
