import re

import numpy as np
import pytest

import rtctl
from rtctl_drivers.mechanism import load_mechanism
from tests.rigs import arm, write_experiment

URDF = """<?xml version="1.0"?><robot name="pendulum"><link name="base"/>
<link name="rod"><inertial><origin xyz="0 0 -0.2"/><mass value="2"/>
<inertia ixx="0.01" iyy="0.01" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>{}</link>
<joint name="shoulder" type="revolute"><parent link="base"/><child link="rod"/><axis xyz="0 1 0"/>
<limit lower="-1" upper="1.5" effort="17" velocity="9"/><dynamics damping="0.3"/></joint></robot>"""
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.mark.parametrize(
    ("role", "file"),
    [("visual", "package://a/rod.dae"), ("collision", "package://a/rod.stl"), ("collision", "file:///gone/rod.stl")],
)
def test_a_urdf_gives_ranges_torque_limits_and_dynamics_without_its_ros_meshes(plan, tmp_path, role, file):
    mesh = f'<{role}><geometry><mesh filename="{file}"/></geometry></{role}>'
    (tmp_path / "robot.urdf").write_text(URDF.format(mesh))
    planned = plan({"model.file": "robot.urdf", "driver.plant": "robot.urdf"})
    assert any("meshes are missing: rod" in note for note in planned.notes) == (role == "collision")
    assert rtctl.run(planned.path, tmp_path / "book", 1, in_process=True)[0].valid
    position, velocity, acceleration = planned.cycle.motion
    np.testing.assert_allclose(
        planned.baseline, 0.09 * acceleration + 0.3 * velocity + 2 * 9.81 * 0.2 * np.sin(position), atol=1e-9
    )
    assert planned.limits.measured[["lower", "upper"]].tolist() == [(-1, 1.5)]
    assert planned.limits.commanded[["lower", "upper"]].tolist() == [(-17, 17)]


def test_a_model_with_includes_and_meshes_runs_and_resumes_from_another_folder(tmp_path):
    rig = tmp_path / "rig"
    path = write_experiment(rig, model='<mujoco><include file="parts/arm.xml"/></mujoco>')
    (rig / "parts/meshes").mkdir(parents=True)
    (rig / "parts/meshes/hand.obj").write_text(TETRAHEDRON)
    meshed = arm().replace("<site", '<geom type="mesh" mesh="hand" pos="0 0 -0.3"/><site')
    assets = '<compiler meshdir="parts/meshes"/><asset><mesh file="hand.obj"/></asset><worldbody>'
    (rig / "parts/arm.xml").write_text(meshed.replace("<worldbody>", assets))
    rtctl.run(path, tmp_path / "book", 1, in_process=True)
    moved = rig.rename(tmp_path / "moved")
    assert rtctl.replay_logbook(tmp_path / "book").identical
    assert rtctl.run(moved / path.name, tmp_path / "book", 1, in_process=True)[0].index == 1


@pytest.mark.parametrize(
    "actuator",
    [
        '<position joint="{}" kp="500" kv="20" ctrlrange="-1 1" forcerange="-20 20"/>',
        '<velocity joint="{}" kv="20" forcerange="-20 20"/>',
        '<motor joint="{}" gear="10" ctrlrange="-2 2"/>',
        '<motor joint="{}" gear="-10" ctrlrange="-5 5" forcerange="-2 2"/>',
        '<general joint="{}" dyntype="filter" dynprm="0.01" gainprm="4" ctrlrange="-5 5"/>',
    ],
)
def test_in_torque_mode_any_actuator_is_a_motor_with_its_torque_limit(plan, actuator):
    motor, other = plan(joints=2), plan(joints=2, model=arm(2, actuator=actuator))
    np.testing.assert_array_equal(other.baseline, motor.baseline)
    np.testing.assert_array_equal(other.cycle.gains, motor.cycle.gains)
    np.testing.assert_array_equal(other.limits.commanded, motor.limits.commanded)


def test_columns_and_motors_are_matched_by_name_in_any_order(plan):
    time = np.linspace(0, 1, 50)
    table = np.c_[time, -0.5 * time]
    motors = '<motor joint="elbow" ctrlrange="-7 7"/><motor joint="shoulder" ctrlrange="-30 30"/></actuator>'
    model = arm(2, actuator="").replace("</actuator>", motors)
    planned = plan(model=model, motion=(time, table[:, ::-1]), names=["elbow", "shoulder"])
    np.testing.assert_allclose(planned.cycle.motion.positions[planned.cycle.in_motion][-1], [1, -0.5])
    assert planned.limits.commanded["upper"].tolist() == [30, 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (arm(actuator="").replace('axis="0 1 0" range="-2 2"', 'type="ball"'), "ball joint"),
        (arm(actuator="").replace('name="shoulder"', ""), "no name"),
        (arm(actuator='<motor joint="{0}"/><motor joint="{0}"/>'), "two actuators"),
        (arm(actuator='<motor site="tool"/>'), "does not act on one joint"),
        (arm().replace("<worldbody>", '<asset><mesh file="gone.stl"/></asset><worldbody>'), "gone.stl"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        (URDF.format('<xacro:hand side="left"/>'), "run `xacro model.xml"),
        ("<mujoco/>", "0 joints"),
        (arm()[:200], "XML"),
        ("", "model.xml"),
    ],
)
def test_a_model_that_cannot_be_a_rig_is_refused_in_one_line(tmp_path, text, cause):
    (tmp_path / "model.xml").write_text(text)
    with pytest.raises(rtctl.InputError, match=r"^[^\n]*model\.xml: [^\n]*$") as caught:
        load_mechanism(tmp_path / "model.xml", "torque")
    assert cause in str(caught.value)


BOX = '<collision><geometry><box size=".3 .3 .3"/></geometry></collision>'
SHELL = (
    f'<link name="shell">{BOX}</link><joint name="on" type="fixed"><parent link="rod"/><child link="shell"/></joint>'
)
SHELLED = URDF.format(BOX).replace("</robot>", SHELL + "</robot>")
COMPENSATED = arm(2).replace("<body ", '<body gravcomp="1" ').replace("<joint ", '<joint actuatorgravcomp="true" ')


@pytest.mark.parametrize("name", ["robot.urdf", "robot.xml"])
def test_a_urdf_link_without_an_inertial_weighs_nothing(tmp_path, name):
    (tmp_path / name).write_text(SHELLED)
    assert load_mechanism(tmp_path / name, "torque").model.body_mass.sum() == pytest.approx(2)
    (tmp_path / name).write_text(re.sub("<inertial>.*</inertial>", "", SHELLED, flags=re.DOTALL))
    with pytest.raises(rtctl.InputError, match="rod moves but has no mass"):
        load_mechanism(tmp_path / name, "torque")


def test_gravity_that_a_models_actuators_compensate_is_in_the_command(plan):
    np.testing.assert_array_equal(plan(joints=2, model=COMPENSATED).baseline, plan(joints=2).baseline)
    with pytest.raises(rtctl.InputError, match="actuatorgravcomp and shoulder has not"):
        plan(joints=2, model=COMPENSATED.replace('actuatorgravcomp="true"', "", 1))
