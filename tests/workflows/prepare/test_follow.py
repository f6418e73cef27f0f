import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.config.examples import example
from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from rtctl.service.study.identity import bind_trials
from tests.rigs import write_experiment, write_motion

ARM7, POSTURE = example("arm7/swing.toml"), [0, -0.1, 0, -1.9, 0, 1.9, 0]
TIME = np.linspace(0, 2, 101)
CIRCLE = 0.1 * np.column_stack([np.cos(np.pi * TIME), np.sin(np.pi * TIME), 0.3 * TIME])


def joints_of(out):
    return np.loadtxt(out, delimiter=",", skiprows=1)[:, 1:]


def tool_path(model_file, out):
    model = mujoco.MjModel.from_xml_path(str(model_file))
    data, places = mujoco.MjData(model), []
    for data.qpos[:] in joints_of(out):
        mujoco.mj_kinematics(model, data)
        places.append(data.site("tool").xpos.copy())
    return np.array(places)


def test_the_tool_follows_the_path_after_its_axes_units_and_scale(tmp_path):
    file = write_motion(tmp_path / "path.csv", TIME, 1e3 * CIRCLE, [f"hand.{axis} [mm]" for axis in "xyz"])
    options = {"axes": "x,-z,y", "scale": 0.5, "offset": [0.45, 0, 0.5], "posture": POSTURE}
    found = rtctl.follow(ARM7, file, {"tool": "hand"}, tmp_path / "out.csv", **options)
    wanted = 0.5 * CIRCLE[:, [0, 2, 1]] * [1, -1, 1] + [0.45, 0, 0.5]
    misses = 1e3 * np.linalg.norm(tool_path(example("arm7/model.xml"), tmp_path / "out.csv") - wanted, axis=1)
    assert found["worst_residual_mm"] == pytest.approx(misses.max(), abs=1e-6)
    assert misses.max() < 0.1
    assert (found["required_dof"], found["controllable_dof"]) == (3, 3)


def test_the_posture_settles_what_the_path_leaves_free(tmp_path):
    loop = CIRCLE * [1, 1, 0]
    file = write_motion(tmp_path / "path.csv", TIME, loop, "xyz")
    rtctl.follow(ARM7, file, {"tool": None}, tmp_path / "out.csv", posture=[*POSTURE[:6], 0.7])
    joints = joints_of(tmp_path / "out.csv")
    assert np.abs(joints[-1] - joints[0]).max() < 1e-3  # a closed path gives a closed motion
    assert np.abs(joints[:, 6] - 0.7).max() < 1e-3


@pytest.mark.parametrize("bump", [[0, 0.05, 0], [0, 0, -0.3]], ids=["out of the plane", "too far"])
def test_a_stretch_out_of_reach_is_named_and_nothing_is_written(tmp_path, capsys, bump):
    path = write_experiment(tmp_path, {"limits.velocity": 50.0}, joints=2)
    file = write_motion(tmp_path / "path.csv", TIME, np.outer((TIME > 0.81) & (TIME < 1.19), bump), "xyz")
    command = [
        "ik",
        str(path),
        str(file),
        "--site",
        "tool",
        "--posture",
        "-0.4",
        "0.9",
        "--out",
        str(tmp_path / "o.csv"),
    ]
    assert main(command) == 1
    said = capsys.readouterr().out
    assert "of the 3 required" in said
    assert not said.startswith("3 of")
    assert "tool is out of reach, or too fast, from 0.820 to 1.1" in said or "from 0.820 to 1.2" in said
    assert not (tmp_path / "o.csv").exists()


def test_joint_and_velocity_limits_hold_whatever_the_path_asks(tmp_path):
    path = write_experiment(tmp_path, {"limits.velocity": 0.5, "limits.position": 1.0}, joints=2)
    file = write_motion(tmp_path / "path.csv", TIME, np.outer(TIME, [0, 0, 1]), "xyz")
    rtctl.follow(path, file, {"tool": None}, tmp_path / "out.csv", posture=[0.8, 0.5], tolerance_mm=1e4)
    joints = joints_of(tmp_path / "out.csv")
    assert 0.9 < np.abs(joints).max() < 1.0
    assert 0.4 < np.abs(np.diff(joints, axis=0)).max() / 0.02 < 0.5


@pytest.mark.parametrize(
    ("sites", "options", "said"),
    [
        ({"hand": None}, {}, "no site 'hand'; it has tool"),
        ({"tool": "toe"}, {}, "no column 'toe.x'"),
        ({"tool": None}, {"axes": "x,x,y"}, "once each"),
        ({"tool": None}, {"offset": [1, 2]}, "three numbers"),
        ({"tool": None}, {"scale": 0.0}, "above zero"),
        ({"tool": None}, {"scale": 1e300}, "m away"),
        ({"tool": None}, {"offset": [0, 1e300, 0]}, "m away"),
        ({"tool": None}, {"lowpass_hz": 1e9}, "too long to filter"),
        ({"tool": None}, {"lowpass_hz": 6.0, "speed": 1e-9}, "too long to filter"),
    ],
)
def test_a_senseless_request_is_refused(tmp_path, sites, options, said):
    file = write_motion(tmp_path / "path.csv", TIME, CIRCLE, "xyz")
    with pytest.raises(rtctl.InputError, match=said):
        rtctl.follow(ARM7, file, sites, tmp_path / "out.csv", **options)


@pytest.mark.parametrize("offset", [None, [0, 0, -0.5]], ids=["from straight", "from bent"])
def test_a_singular_posture_does_not_put_a_path_out_of_reach(tmp_path, offset):
    path = write_experiment(tmp_path, joints=2)
    file = write_motion(tmp_path / "path.csv", TIME, np.outer(TIME**2, [0, 0, 0.02]), "xyz")
    found = rtctl.follow(path, file, {"tool": None}, tmp_path / "out.csv", offset=offset, tolerance_mm=0.1)
    assert found["out_of_reach"] == []
    heights = tool_path(tmp_path / "model.xml", tmp_path / "out.csv")[:, 2]
    assert heights == pytest.approx((offset[2] if offset else -0.6) + 0.02 * TIME**2, abs=1e-4)


def test_a_body_serves_as_a_site_beside_a_real_one(tmp_path):
    angles = np.outer(TIME, [0.2, 0.5]) + 0.3
    turns = np.cumsum(angles, axis=1)
    places = np.cumsum(-0.3 * np.stack([np.sin(turns), 0 * turns, np.cos(turns)], axis=2), axis=1)
    names = [f"{marker}.{axis}" for marker in "ab" for axis in "xyz"]
    file = write_motion(tmp_path / "path.csv", TIME, places.reshape(-1, 6), names)
    sites = {"elbow_link": "a", "tool": "b"}
    found = rtctl.follow(write_experiment(tmp_path, joints=2), file, sites, tmp_path / "out.csv", offset=[0, 0, 0])
    assert (found["required_dof"], found["controllable_dof"]) == (6, 2)
    assert joints_of(tmp_path / "out.csv") == pytest.approx(angles, abs=1e-4)


@pytest.mark.parametrize(
    "words", [["--out", "plant.xml"], ["--out", "joints.npz"], ["--site", "tool=other", "--out", "joints.csv"]]
)
def test_a_name_that_would_not_load_or_a_site_given_twice_changes_no_file(tmp_path, monkeypatch, words):
    monkeypatch.chdir(write_experiment(tmp_path, joints=2).parent)
    write_motion(tmp_path / "path.csv", TIME, 0 * CIRCLE, "xyz")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main(["ik", "experiment.toml", "path.csv", *words, "--site", "tool"]) == 2
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("spoiled", [None, "out.csv", "out.csv.steps.json"])
def test_the_logbook_tells_how_a_reference_was_made_only_while_that_is_true(tmp_path, spoiled):
    path = write_experiment(tmp_path, {"reference.file": "out.csv"}, joints=2)
    file = write_motion(tmp_path / "path.csv", TIME, 0.2 * CIRCLE * [1, 0, 0], "xyz")
    rtctl.follow(path, file, {"tool": None}, tmp_path / "out.csv", posture=[-0.4, 0.9])
    if spoiled:
        (tmp_path / spoiled).write_text("".join((tmp_path / spoiled).read_text().splitlines(True)[:-1]))
    book = bind_trials(plan_experiment(path, load_experiment(path))).create(tmp_path / "book")
    with book:
        steps = book.fact("motion_steps")
    made = [] if spoiled else ["read", "map", "transform", "inverse_kinematics", "write"]
    assert [step["name"] for step in steps] == [*made, "read", "map"]
    assert [step["input_sha256"] for step in steps[1:]] == [step["output_sha256"] for step in steps[:-1]]
