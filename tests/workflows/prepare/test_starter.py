import tomllib

import numpy as np
import pytest
from matplotlib.image import imread

import rtctl
from rtctl.cli import main
from rtctl_drivers.mechanism import load_mechanism
from tests.planning.plan.test_models import URDF
from tests.planning.plan.test_welding import FLOATING
from tests.rigs import arm, swing, write_experiment, write_motion
from tests.support.random_plants import FAMILIES, random_rig

SERVO = '<position joint="{}" kp="200" kv="8" forcerange="-20 20"/>'
FINGERS = "".join(
    f'<body name="{side}" pos="0 0 -0.3"><joint name="{side}" type="slide" axis="1 0 0" range="0 0.04"/>'
    '<geom size="0.01" mass="{mass}" contype="0" conaffinity="0"/></body>'
    for side in ("left", "right")
)
TIES = """<tendon><fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/></fixed></tendon>
<equality><joint joint1="left" joint2="right"/></equality><keyframe><key qpos="0 0 0.04 0.04" ctrl="0 0 1"/></keyframe>
<actuator><position tendon="split" kp="100"/></actuator></mujoco>"""


def with_gripper(mass):
    return arm(2, actuator=SERVO).replace("<site", FINGERS.format(mass=mass) + "<site").replace("</mujoco>", TIES)


@pytest.mark.parametrize("mode", ["torque", "position"])
def test_what_init_writes_passes_the_check_from_any_folder(tmp_path, mode):
    folder = tmp_path / 'my "rig" é'
    write_experiment(folder, joints=2, model=arm(2, actuator=SERVO))
    out = tmp_path / "new.toml"
    assert rtctl.init(folder / "model.xml", folder / "motion.csv", out, mode) == []
    assert rtctl.check(out)["motion_s"] == pytest.approx(0.6)
    with pytest.raises(rtctl.InputError, match="exists already"):
        rtctl.init(folder / "model.xml", folder / "motion.csv", out)


@pytest.mark.parametrize("seed", range(len(FAMILIES)))
def test_a_first_trial_has_an_error_to_learn_from_well_inside_the_suggested_limit(tmp_path, seed):
    mode, out = random_rig(seed, tmp_path).mode, tmp_path / "new.toml"
    rtctl.init(tmp_path / "model.xml", tmp_path / "motion.csv", out, mode)
    (first,) = rtctl.run(out, tmp_path / "book", 1, in_process=True)
    limit, table = tomllib.loads(out.read_text())["limits"]["tracking_error"], rtctl.trial_table(tmp_path / "book", 0)
    for name in load_mechanism(tmp_path / "model.xml", mode).names:
        peak = np.abs(table[f"{name}.position"] - table[f"{name}.reference"]).max()
        assert 2 * peak < (limit[name] if isinstance(limit, dict) else limit) < 50 * peak
    out.write_text(out.read_text().replace("\npreset", "\n# preset"))
    assert rtctl.run(out, tmp_path / "ideal", 1, in_process=True)[0].rms_error != pytest.approx(
        first.rms_error, rel=0.05
    )


@pytest.mark.parametrize("start", ["", "\n", "\ufeff"])
@pytest.mark.parametrize(("stated", "taken"), [("9", 9.0), ("2.5e0", 2.5), ("0", None), ("inf", None)])
def test_a_urdfs_velocity_limit_is_taken_or_asked_for(tmp_path, start, stated, taken):
    write_experiment(tmp_path)
    urdf, out = tmp_path / "robot.urdf", tmp_path / "new.toml"
    urdf.write_text(start + URDF.format("").replace('velocity="9"', f'velocity="{stated}"'), encoding="utf-8")
    assert rtctl.init(urdf, tmp_path / "motion.csv", out) == ([] if taken else ["limits.velocity for shoulder"])
    assert tomllib.loads(out.read_text())["limits"].get("velocity") == taken


def test_a_guessed_column_moves_nothing_until_it_is_confirmed(tmp_path):
    write_experiment(tmp_path, joints=2)
    write_motion(tmp_path / "motion.csv", *swing(2), ["r_shoulder", "r_elbow"])
    out = tmp_path / "new.toml"
    assert rtctl.init(tmp_path / "model.xml", tmp_path / "motion.csv", out) == ["reference.columns for shoulder, elbow"]
    with pytest.raises(rtctl.InputError, match="no column 'shoulder'"):
        rtctl.check(out)
    out.write_text(out.read_text().replace('# "', '"'))
    assert set(rtctl.check(out)["peak_velocity"]) == {"shoulder", "elbow"}


def test_check_draws_the_plan_with_its_limits(tmp_path):
    assert main(["check", str(write_experiment(tmp_path, joints=2)), "--plot", str(tmp_path / "plan.png")]) == 0
    red, green, blue = np.moveaxis(imread(tmp_path / "plan.png")[..., :3], 2, 0)
    assert ((red > 0.7) & (green < 0.4)).sum() > 500
    assert ((blue > 0.6) & (red < 0.3)).sum() > 500


def test_a_servo_arm_with_a_gripper_runs_in_torque_mode_as_it_is(tmp_path):
    path = write_experiment(tmp_path, joints=2, model=with_gripper(0.05))
    assert rtctl.check(path)["welded_joints"] == ["left", "right"]
    assert load_mechanism(tmp_path / "model.xml", "torque").model.body_mass.sum() == pytest.approx(2.1)
    assert rtctl.run(path, tmp_path / "book", 1, in_process=True)[0].rms_error < 0.01


TABLE = '<worldbody><body><geom size="0.1" mass="500" contype="0" conaffinity="0"/></body>'
ON_A_TENDON = """<tendon><fixed name="cable"><joint joint="elbow" coef="1"/></fixed></tendon>
<actuator><motor tendon="cable"/>"""
LIGHT_FOREARM = arm(2).replace('mass="1.0"', 'mass="9.0"', 1)


@pytest.mark.parametrize(
    "model",
    [
        with_gripper(2.0),
        with_gripper(2.0).replace("<worldbody>", TABLE),
        LIGHT_FOREARM.replace("<actuator>", ON_A_TENDON).replace('<motor joint="elbow" ctrlrange="-20 20"/>', ""),
    ],
    ids=["most of the robot", "beside a heavy table", "a forearm on a cable"],
)
def test_a_tied_part_of_the_arm_itself_is_not_taken_for_a_gripper(tmp_path, model):
    with pytest.raises(rtctl.InputError, match="does not act on one joint"):
        rtctl.check(write_experiment(tmp_path, joints=2, model=model))


def started(folder, names, joints=2, size=0.4, **rig):
    """What init leaves to settle, and the experiment's text."""
    write_experiment(folder, joints=joints, **rig)
    time, positions = swing(size=size)
    write_motion(folder / "motion.csv", time, np.tile(positions, len(names)), names)
    return rtctl.init(folder / "model.xml", folder / "motion.csv", folder / "new.toml"), (
        folder / "new.toml"
    ).read_text()


@pytest.mark.parametrize(
    ("names", "guessed"),
    [
        (
            [f"{kind}_{n}" for kind in ("target_q", "actual_qd", "actual_q") for n in (0, 1)],
            ["actual_q_0", "actual_q_1"],
        ),
        (["action[0]", "action[1]", "qpos[0]", "qpos[1]", "qpos[2]"], ["qpos[0]", "qpos[1]"]),
        (["A10", "A9"], ["A9", "A10"]),
        (["a1", "a2", "b1", "b2"], ["", ""]),
    ],
)
def test_numbered_columns_are_guessed_in_order(tmp_path, names, guessed):
    text = started(tmp_path, names)[1].replace('# "', '"')
    assert list(tomllib.loads(text)["reference"]["columns"].values()) == guessed


def test_columns_counted_from_0_are_not_matched_to_joints_counted_from_1(tmp_path):
    text = started(tmp_path, ["j0", "j1"], model=arm(2).replace("shoulder", "j1").replace("elbow", "j2"))[1]
    assert '# "j1" = "j0"\n# "j2" = "j1"' in text
    assert "locked" not in tomllib.loads(text)["model"]


def test_joints_that_the_motion_leaves_out_are_locked_on_a_fixed_base(tmp_path):
    unsettled, text = started(tmp_path, ["shoulder"], model=FLOATING)
    assert tomllib.loads(text)["model"] == {"file": "model.xml", "fixed_base": True, "locked": {"elbow": 0.2}}
    assert unsettled[0] == "model.locked for elbow"
    assert list(rtctl.check(tmp_path / "new.toml")["peak_velocity"]) == ["shoulder"]


def test_a_joint_is_not_locked_while_a_column_may_be_its_own(tmp_path):
    assert started(tmp_path, ["shoulder", "Ellbogen"])[0] == ["reference.columns for elbow"]


def test_a_model_with_only_servos_gets_position_mode_and_says_so(tmp_path):
    unsettled, text = started(tmp_path, ["shoulder", "elbow"], model=with_gripper(0.05))
    assert tomllib.loads(text)["mode"] == "position"
    assert "--mode torque" in unsettled[0]


@pytest.mark.parametrize(("size", "is_hinted"), [(3.0, False), (40.0, True)])
def test_degrees_are_hinted_at_only_where_the_numbers_suggest_them(tmp_path, size, is_hinted):
    assert ('# unit = "deg"' in started(tmp_path, ["shoulder"], joints=1, size=size)[1]) == is_hinted
