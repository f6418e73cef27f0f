"""A logbook is bound to its experiment: limits may tighten, on record, and nothing else may change."""

import shutil

import pytest

import rtctl
from rtctl import InputError
from tests.rigs import arm, swing, write_experiment

FIRST = {"rate_hz": 200, "learning.law": "pd", "limits.continuous_torque": 10}
BOX = {"site": "tool", "lower": [-1, -1, -1], "upper": [1, 1, 1]}


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    folder = tmp_path_factory.mktemp("begun")
    rtctl.run(write_experiment(folder, FIRST), folder / "book", 1, in_process=True)
    return folder / "book"


@pytest.fixture
def resume(begun, tmp_path):
    """Both the logbook and the experiment have moved."""
    shutil.copytree(begun, tmp_path / "book")

    def run(keys=None, **files):
        rtctl.run(write_experiment(tmp_path, FIRST | (keys or {}), **files), tmp_path / "book", 1, in_process=True)
        return [one["reasons"] for one in rtctl.status(tmp_path / "book")["decisions"] if one["kind"] == "amended"]

    return run


@pytest.mark.parametrize(
    ("keys", "files", "words"),
    [
        ({"feedback.bandwidth_rad_s": 15}, {}, "feedback.bandwidth_rad_s changed"),
        ({"rate_hz": 250}, {}, "rate_hz changed"),
        ({}, {"motion": swing(size=0.3)}, "reference.file changed"),
        ({}, {"model": arm(mass=1.1)}, "model.file changed"),
        ({}, {"plant": arm(mass=1.1)}, "driver.plant changed"),
        ({"limits.velocity": 5.0}, {}, "loosens limits.velocity of shoulder from 4 to 5"),
        ({"limits.torque_rate": None}, {}, "loosens limits.torque_rate"),
        ({"limits.continuous_torque": None}, {}, "loosens limits.continuous_torque"),
        ({"limits.peak_time_s": 3.0}, {}, "loosens limits.peak_time_s"),
        ({"limits.watchdog_s": 0.05}, {}, "loosens limits.watchdog_s"),
        ({"learning.max_step": 0.2}, {}, "loosens learning.max_step"),
    ],
)
def test_a_change_is_refused_by_name(resume, begun, tmp_path, keys, files, words):
    with pytest.raises(InputError, match=words):
        resume(keys, **files)
    assert rtctl.status(tmp_path / "book") == rtctl.status(begun)


@pytest.mark.parametrize(
    "keys",
    [
        {"limits.velocity": 3.5},
        {"limits.torque": 15.0},
        {"limits.torque": 8.0},
        {"limits.torque_rate": [-1500, 2000]},
        {"limits.position": [-1.0, 1.5]},
        {"limits.continuous_torque": 8},
        {"limits.tracking_error": 0.3},
        {"limits.workspace": BOX},
        {"learning.max_step": 0.05},
    ],
    ids=str,
)
def test_a_tighter_limit_is_recorded_once_and_cannot_be_taken_back(resume, tmp_path, keys):
    (reasons,) = resume(keys)
    assert all(reason.startswith(*keys) for reason in reasons)
    assert resume(keys) == [reasons]
    assert rtctl.replay_logbook(tmp_path / "book").identical
    with pytest.raises(InputError, match=next(iter(keys))):
        resume()


def test_the_copied_inputs_resume_the_logbook(resume, tmp_path):
    assert resume() == []
    (trial,) = rtctl.run(tmp_path / "book/inputs/experiment.toml", tmp_path / "book", 1, in_process=True, seed=5)
    assert trial.index == 2


@pytest.mark.parametrize("key", ["reference.speed", "reference.offset"])
def test_a_changed_reference_key_is_named_and_not_the_file(tmp_path, key):
    rtctl.run(write_experiment(tmp_path), tmp_path / "book", 1, in_process=True)
    with pytest.raises(rtctl.InputError, match=f"toml: {key} changed"):
        rtctl.run(write_experiment(tmp_path, {key: 0.5}), tmp_path / "book", 1, in_process=True)
