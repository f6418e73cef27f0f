import re

import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.planning.plan.homing import move_to
from rtctl_drivers.contacts import touching
from rtctl_drivers.mechanism import load_mechanism
from tests.rigs import arm, write_experiment

HUB = '<geom type="cylinder" size="0.05 0.03" euler="1.5708 0 0" pos="0 {} 0"/>'
INERTIAL = '<inertial><mass value="1"/><inertia ixx=".03" iyy=".03" izz=".03" ixy="0" ixz="0" iyz="0"/></inertial>'
URDF = f"""<robot name="arm">
<link name="base"><collision><geometry><box size=".1 .1 .1"/></geometry></collision></link>
<link name="stand">
<collision><origin xyz="-0.13 0 -0.15"/><geometry><sphere radius=".01"/></geometry></collision></link>
<link name="rod">{INERTIAL}<collision><origin xyz="0 0 -.15"/><geometry><box size=".02 .02 .3"/></geometry></collision>
</link><joint name="bolt" type="fixed"><parent link="base"/><child link="stand"/></joint>
<joint name="shoulder" type="revolute"><parent link="base"/><child link="rod"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" effort="20" velocity="9"/></joint></robot>"""


def solid(scene="", joints=1):
    return arm(joints).replace(' contype="0" conaffinity="0"', "").replace("<worldbody>", f"<worldbody>{scene}")


def post(angle):
    """The link first touches it 0.1 rad before `angle`."""
    return f'<geom name="post" size="0.01" pos="{-0.3 * np.sin(angle)} 0 {-0.3 * np.cos(angle)}"/>'


@pytest.mark.parametrize("base", [HUB.format(0.04), f'<body name="base">{HUB.format(0.04)}</body>'])
def test_a_base_that_overlaps_its_link_changes_nothing_in_the_simulator(tmp_path, base):
    paths = write_experiment(tmp_path / "a", model=solid(base)), write_experiment(tmp_path / "b", model=solid())
    overlapping, clean = (rtctl.run(path, path.parent / "book", 1, in_process=True)[0] for path in paths)
    assert overlapping.rms_error == pytest.approx(clean.rms_error, rel=1e-6)
    assert "overlap by design" in rtctl.check(paths[0])["notes"][0]


def test_only_the_overlapping_pair_stops_colliding(tmp_path):
    (tmp_path / "arm.xml").write_text(solid(HUB.format(0.04) + post(0.5), joints=2).replace("-2 2", "-3.1 3.1"))
    poses = np.random.default_rng(1).uniform(-3.1, 3.1, (2000, 2))
    given, mechanism = (
        mujoco.MjModel.from_xml_path(str(tmp_path / "arm.xml")),
        load_mechanism(tmp_path / "arm.xml", "torque"),
    )
    before, after = list(touching(given, poses)), list(touching(mechanism.model, poses))
    assert mechanism.overlapping == (("shoulder_link", "world shape 0"),)
    assert after == [pairs - set(mechanism.overlapping) for pairs in before]
    assert {("post", "shoulder_link"), ("elbow_link", "world shape 0")} <= set().union(*after)


def test_a_contact_in_mid_motion_is_refused_with_both_parts_and_the_time(plan):
    model = solid(HUB.format(0.04) + post(0.6))
    with pytest.raises(rtctl.InputError, match="post and shoulder_link collide") as refusal:
        plan(model=model)
    time = float(re.search(r"at (\S+) s of the motion", str(refusal.value))[1])
    assert 0.3 + 0.4 * np.sin(np.pi * time / 0.6) ** 4 == pytest.approx(0.5, abs=0.01)
    assert plan({"model.ignore_collisions": [["shoulder_link", "post"]]}, model=model)
    with pytest.raises(rtctl.InputError, match=r"ignore_collisions names 'pole'.*post"):
        plan({"model.ignore_collisions": [["shoulder_link", "pole"]]}, model=model)


def test_a_urdfs_fixed_links_keep_their_names_and_collide_apart(plan, tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF)
    with pytest.raises(rtctl.InputError, match="rod and stand collide"):
        plan({"model.file": "arm.urdf"})


def test_the_moves_around_the_motion_are_checked_too(plan):
    time = np.linspace(0, 0.5, 51)
    with pytest.raises(rtctl.InputError, match=r"collide at .* on the run-out"):
        plan(model=solid(post(0.65)), motion=(time, time[:, None]))
    planned = plan(model=solid(post(-0.5)))
    with pytest.raises(rtctl.InputError, match="post and shoulder_link collide"):
        move_to(planned, np.array([-1.0]), planned.start)
    assert move_to(planned, np.array([-0.401]), planned.start)  # it rests against the post


def test_a_pair_that_the_model_lists_is_checked_and_can_be_ignored(plan):
    listed = '<contact><pair geom1="post" geom2="rod"/></contact></mujoco>'
    model = arm().replace("<geom ", '<geom name="rod" ').replace("<worldbody>", "<worldbody>" + post(0.6))
    with pytest.raises(rtctl.InputError, match="post and shoulder_link collide"):
        plan(model=model.replace("</mujoco>", listed))
    assert plan({"model.ignore_collisions": [["shoulder_link", "post"]]}, model=model.replace("</mujoco>", listed))
