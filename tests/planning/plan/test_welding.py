import mujoco
import numpy as np
import pytest

import rtctl
from rtctl_drivers.mechanism import load_mechanism
from rtctl_drivers.model_options import ModelOptions
from tests.rigs import arm, swing, write_experiment

CROOKED = """<mujoco><worldbody><frame pos=".1 0 .2" euler="10 20 30"><body pos="0 .1 0" euler="40 0 10">
<joint name="a" axis="0 0 1" pos=".1 0 0"/><joint name="b" axis="0 1 1" pos="0 .1 .1" ref="20"/>
<joint name="c" type="slide" axis="1 0 1"/><geom size=".1" pos=".2 0 0"/>
<body pos=".3 0 0" zaxis="1 1 0"><joint name="d" axis="1 0 0" pos="0 0 .1"/><geom size=".1" pos="0 .2 0"/></body>
</body></frame></worldbody></mujoco>"""
CUBE = '<body name="cube" pos="{}"><freejoint/><geom size=".02"/></body></worldbody>'
FLOATING = (
    arm(2)
    .replace("<worldbody>", '<worldbody><geom type="plane" size="1 1 1"/><body name="trunk"><freejoint/>')
    .replace("</worldbody>", '<geom size=".01" pos="1 0 0"/></body></worldbody>')
    .replace(' contype="0" conaffinity="0"', "")
    .replace("</mujoco>", '<keyframe><key qpos="0 0 1 1 0 0 0 .1 .2"/></keyframe></mujoco>')
)


def needed(model, qpos, qvel, qacc):
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:], data.qacc[:] = qpos, qvel, qacc
    mujoco.mj_inverse(model, data)
    return data.qfrc_inverse, data.geom_xpos


@pytest.mark.parametrize("locked", ["a", "b", "c", "d", "ab", "bc", "acd"])
def test_a_locked_joint_acts_as_one_that_stands_still(tmp_path, locked):
    (tmp_path / "arm.xml").write_text(CROOKED)
    state, moves = np.random.default_rng(0).uniform(-1, 1, (3, 4)), np.array([name not in locked for name in "abcd"])
    state[1:] *= moves
    options = ModelOptions(locked={name: float(state[0, "abcd".index(name)]) for name in locked})
    whole = needed(mujoco.MjModel.from_xml_string(CROOKED), *state)
    rest = needed(load_mechanism(tmp_path / "arm.xml", "torque", options).model, *state[:, moves])
    np.testing.assert_allclose(rest[0], whole[0][moves], atol=1e-9)
    np.testing.assert_allclose(rest[1], whole[1], atol=1e-12)


def test_one_joint_of_a_floating_robot_learns_on_a_stand_and_is_identified(tmp_path):
    plant = FLOATING.replace('mass="1.0"', 'mass="1.2"')
    keys = {"model.fixed_base": True, "model.locked": {"elbow": 0.5}}
    path = write_experiment(tmp_path, keys, model=FLOATING, plant=plant, motion=swing())
    first, _, last = rtctl.run(path, tmp_path / "book", 3, in_process=True)
    assert last.rms_error < first.rms_error / 10
    assert "elbow at 0.5" in " ".join(rtctl.check(path)["notes"])
    rtctl.identify_model(path, logbook=[tmp_path / "book"], out=tmp_path / "fit.xml")
    path.write_text(path.read_text().replace("model.xml", "fit.xml"))
    assert rtctl.run(path, tmp_path / "fitted", 1, in_process=True)[0].rms_error < first.rms_error / 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model.fixed_base": None}, "trunk floats.*model.fixed_base"),
        ({"model.locked": {"elbo": 0}}, "names 'elbo'.*shoulder, elbow"),
        ({"model.locked": {"elbow": 3}}, "within -2 to 2"),
        ({"model.locked": {"elbow": 0, "shoulder": 0}}, "every joint that has a motor is locked"),
    ],
)
def test_refusals(plan, keys, message):
    with pytest.raises(rtctl.InputError, match=message):
        plan({"model.fixed_base": True} | keys, model=FLOATING, joints=2)


def test_a_loose_object_is_scenery_that_the_path_must_miss(plan):
    solid = arm().replace(' contype="0" conaffinity="0"', "")
    planned = plan(model=solid.replace("</worldbody>", CUBE.format("1 0 0")))
    np.testing.assert_array_equal(planned.baseline, plan().baseline)
    with pytest.raises(rtctl.InputError, match="cube and shoulder_link collide"):
        plan(model=solid.replace("</worldbody>", CUBE.format("-.17 0 -.25")))


@pytest.mark.parametrize(("torso", "joints"), [("", 1), ('<joint name="waist"/><geom size=".1" mass="90"/>', 4)])
def test_each_arm_carries_its_own_gripper(tmp_path, torso, joints):
    def limb(side):
        links = "".join(
            f'<body pos=".2 0 0"><joint name="{side}{n}"/><geom size=".03" mass="1"/>' for n in range(joints)
        )
        fingers = (
            f'<body><joint name="{side}{end}" type="slide"/><geom size=".01" mass=".02"/></body>' for end in "ab"
        )
        return links + "".join(fingers) + "</body>" * joints

    ties = '<equality><joint joint1="la" joint2="lb"/><joint joint1="ra" joint2="rb"/></equality>'
    (tmp_path / "arms.xml").write_text(
        f"<mujoco><worldbody><body>{torso}{limb('l')}{limb('r')}</body></worldbody>{ties}</mujoco>"
    )
    mechanism = load_mechanism(tmp_path / "arms.xml", "torque")
    assert mechanism.welded == ("la", "lb", "ra", "rb")
    assert len(mechanism.names) == 2 * joints + bool(torso)


@pytest.mark.parametrize("keys", [{"model.fixed_base": True}, {"model.locked": {"base": 0.0}}])
def test_a_link_still_passes_through_the_one_that_it_is_jointed_to(plan, keys):
    joint = "<freejoint/>" if "model.fixed_base" in keys else '<joint name="base"/>'
    model = arm().replace(' contype="0" conaffinity="0"', "").replace("</worldbody>", "</body></worldbody>")
    model = model.replace("<worldbody>", f'<worldbody><body>{joint}<geom size=".02" pos="-.17 0 -.25"/>')
    np.testing.assert_allclose(plan(keys, model=model).baseline, plan().baseline)
