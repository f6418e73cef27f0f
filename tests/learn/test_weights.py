"""With a drive too weak for the motion, errors cannot all go, and the weights say which do."""

import numpy as np
import pytest

import rtctl
from tests.learn.campaigns import learn
from tests.rigs import arm, write_experiment

WEAK = {"learning.max_drift": {"shoulder": 0.04, "elbow": 0.5}}
RELEASE = {"site": "tool", "time_s": 0.2}


def errors_after(folder, keys):
    learn(folder, 4, WEAK | keys, joints=2)
    table = rtctl.trial_table(folder / "book", 3)
    true, wanted = (
        np.column_stack([table[f"{joint}.{kind}"] for joint in ("shoulder", "elbow")])
        for kind in ("true_position", "reference")
    )
    return table["time_s"], true - wanted, tool(true) - tool(wanted)


def tool(angles):
    return -0.3 * np.column_stack([part(angles.cumsum(axis=1)).sum(axis=1) for part in (np.sin, np.cos)])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return errors_after(tmp_path_factory.mktemp("plain"), {})


def test_a_heavier_joint_gets_the_smaller_error(tmp_path, plain):
    _, errors, _ = errors_after(tmp_path, {"learning.joint_weight": {"shoulder": 1000}})
    assert np.linalg.norm(errors[:, 0]) < 0.8 * np.linalg.norm(plain[1][:, 0])


def test_a_heavier_window_gets_the_smaller_error(tmp_path, plain):
    time, errors, _ = errors_after(
        tmp_path, {"learning.windows": [{"start_s": 0.1, "end_s": 0.25, "weight": {"elbow": 1000}}]}
    )
    window = (time >= 0.1) & (time <= 0.25)
    assert np.linalg.norm(errors[window, 1]) < 0.2 * np.linalg.norm(plain[1][window, 1])
    assert np.linalg.norm(errors[time > 0.35, 1]) > 0.5 * np.linalg.norm(plain[1][time > 0.35, 1])


@pytest.mark.parametrize("order", [0, 1])
def test_an_instant_gets_the_smaller_error_at_its_site(tmp_path, plain, order):
    weights = {"position_weight": 1000 * (1 - order), "velocity_weight": 10 * order}
    time, _, errors = errors_after(tmp_path, {"learning.instants": [RELEASE | weights]})
    row = np.abs(time - 0.2).argmin()
    found, before = (np.linalg.norm(np.diff(values, order, axis=0)[row]) for values in (errors, plain[2]))
    assert found < 0.3 * before


def test_a_landing_point_is_learned_from_a_rough_sensitivity(tmp_path):
    def landing(table):
        row = np.abs(table["time_s"] - 0.2).argmin()
        x = -0.3 * np.sin(table["shoulder.true_position"])
        return [x[row] + 0.13 * (x[row + 1] - x[row - 1]) / 0.004]

    outcome = RELEASE | {"target": [-0.27], "sensitivity": [[1, 0, 0, 0.1, 0, 0]]}
    run = learn(tmp_path, 8, {"learning.outcome": outcome}, outcome=landing)
    misses = [decision.figures["outcome_error"] for decision in run.decisions]
    assert misses[0] > 0.01
    assert misses[-1] < misses[0] / 100
    assert set(run.kinds) <= {"accepted", "kept"}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"learning.instants": [RELEASE | {"site": "hand"}]}, "no site 'hand'; it has tool"),
        ({"learning.instants": [RELEASE | {"time_s": 9}]}, "after the motion's end"),
        ({"learning.joint_weight": {"knee": 1}}, "knee"),
    ],
)
def test_a_weight_on_nothing_is_refused(tmp_path, keys, cause):
    with pytest.raises(rtctl.InputError, match=cause):
        rtctl.check(write_experiment(tmp_path, keys, model=arm()))
