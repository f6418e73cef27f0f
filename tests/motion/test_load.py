import hashlib
import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from rtctl.config.reference import Reference
from rtctl.motion import JointSpec
from rtctl.motion.steps import hash_arrays
from rtctl_safety.errors import InputError

TIME = np.arange(101) / 100
RAIL = JointSpec("rail", "m", 0, 2)


def wave(empty=(), lost=()):
    rows = (f"{5 + t},{'' if i in empty else np.sin(3 * t)}\n" for i, t in enumerate(TIME) if i not in lost)
    return "time,knee\n" + "".join(rows)


def test_columns_become_joints_in_the_models_order_and_in_si(save, load):
    path = save("time,Rail_mm,angle (deg)\n3,100,90\n3.5,200,45\n")
    keys = {"columns": {"knee": "angle"}, "sign": {"knee": -1}, "scale": {"knee": 0.5}, "offset": {"rail": 1}}
    motion = load(path, "knee", RAIL, **keys)
    assert_array_equal(motion.time, [0, 0.5])
    assert_allclose(motion.positions, [[-np.pi / 4, 1.1], [-np.pi / 8, 1.2]])


def test_one_unit_applies_only_to_joints_of_its_kind(save, load):
    motion = load(save("time,knee,rail\n0,90,1\n1,0,2\n"), "knee", RAIL, unit="deg")
    assert_allclose(motion.positions[0], [np.pi / 2, 1])


def test_a_joint_whose_name_ends_like_a_unit_keeps_its_column(save, load):
    assert_array_equal(load(save("time,joint_s\n0,1\n1,2\n"), "joint_s").positions, [[1], [2]])


@pytest.mark.parametrize(
    ("joint", "word", "unit", "expected"),
    [
        (JointSpec("x", "rad", -3, 3), "degrees", "deg", np.pi / 2),
        (JointSpec("x", "rad"), "degrees", "deg", np.pi / 2),
        (JointSpec("x", "rad"), "radians", "rad", 90),
        (JointSpec("x", "m", 0, 1), "millimetres", "mm", 0.09),
    ],
)
def test_values_implausible_in_si_need_the_unit_key(save, load, joint, word, unit, expected):
    path = save("time,x\n0,0\n1,90\n")
    with pytest.raises(InputError, match=word) as refusal:
        load(path, joint)
    assert "reference.unit" in str(refusal.value)
    assert load(path, joint, unit=unit).positions[1, 0] == pytest.approx(expected)


def test_a_repeated_name_matters_only_when_it_is_needed(save, load):
    path = save("time,knee,hip,hip\n0,1,2,0.5\n1,1,2,0.5\n")
    assert load(path).positions[0, 0] == 1
    with pytest.raises(InputError, match=r"repeated.*hip#2.*reference\.columns"):
        load(path, "hip")
    assert load(path, "hip", columns={"hip": "hip#2"}).positions[0, 0] == 0.5


@pytest.mark.parametrize("keys", [{"speed": 0.5}, {"duration_s": 0.8}])
def test_crop_then_retime(save, load, keys):
    motion = load(save(wave()), start_s=0.2, end_s=0.6, **keys)
    assert_allclose(motion.time, 2 * TIME[:41])
    assert_allclose(motion.positions[:, 0], np.sin(3 * TIME[20:61]))


def test_a_short_gap_follows_the_curve(save, load):
    assert_allclose(load(save(wave(empty=range(45, 55)))).positions[:, 0], np.sin(3 * TIME), atol=1e-4)


@pytest.mark.parametrize("hole", ["empty", "lost"])
def test_a_long_gap_is_refused_unless_allowed_or_cropped(save, load, hole):
    path = save(wave(**{hole: range(45, 56)}))
    with pytest.raises(InputError, match=r"line 47.*gap from 0.44 to 0.56.*max_gap_s"):
        load(path)
    assert load(path, max_gap_s=0.2).time[-1] == 1
    assert len(load(path, end_s=0.4).time) == 41


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (wave(empty=[0]), {}, "line 2.*start_s"),
        (wave(empty=[100]), {}, "line 102.*end_s"),
        (wave(), {"end_s": 5.5}, "past the end"),
        (wave(), {"sign": {"kne": -1}}, "reference.sign names 'kne'.*knee"),
        ("time,knee\n0,1\n", {}, "at least 2 samples"),
        ("time,knee\n0,1\n1,inf\n2,1\n", {}, "line 3.*infinite"),
        ("time,knee\n0,1\n0,2\n1,1\n", {}, "line 3: the time repeats"),
        ("time,hip\n0,1\n1,2\n", {}, "no column 'knee'.*hip.*reference.columns"),
        ("time,knee (rad/s)\n0,1\n1,2\n", {}, "is in rad/s"),
        ("time,knee\ns,ticks\n0,1\n1,2\n", {}, "is in ticks"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(save, load, text, keys, message):
    with pytest.raises(InputError, match=message):
        load(save(text), **keys)


@pytest.mark.parametrize(
    "keys",
    [{"sign": 2}, {"sign": True}, {"scale": 0}, {"speed": 1, "duration_s": 1}, {"start_s": 2, "end_s": 1}],
)
def test_senseless_keys_are_refused(keys):
    with pytest.raises(ValidationError):
        Reference(file="motion.csv", **keys)


def test_the_steps_chain_from_the_files_hash_to_the_results(save, load):
    lines = wave(empty=[50]).splitlines(keepends=True)
    path = save("".join(lines[:30] + lines[29:]))
    motion = load(path, start_s=0.1, speed=2)
    steps = json.loads(json.dumps(motion.steps))
    assert [step["name"] for step in steps] == ["read", "map", "crop", "drop_repeats", "fill_gaps", "retime"]
    assert steps[0]["input_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert all(a["output_sha256"] == b["input_sha256"] != b["output_sha256"] for a, b in pairwise(steps))
    assert steps[-1]["output_sha256"] == hash_arrays(motion.time, motion.positions)
    assert steps[4]["parameters"]["samples"] == {"knee": 1}


def test_reading_a_table_imports_nothing_heavy(save):
    script = "import sys, rtctl.motion as m; m.describe(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, save(wave())], text=True).split()
    assert not {"numba", "mujoco", "scipy", "ezc3d", "rosbags", "yaml"} & set(modules)
