import math

import mujoco
import numpy as np
import pytest

from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.kinematics import site_chain
from rtctl_drivers.mechanism import load_mechanism
from rtctl_safety.faults import Fault
from rtctl_safety.workspace import check_workspace
from tests.safety.rigs import NO_FAULT, assert_fault, beyond, estimates, leg, new_fault, on_a_slide, only

# Skew axes, offset anchors, reference angles, a slide, two joints in one body, and a branch that carries no site.
CROOKED_ARM = """<mujoco><compiler angle="radian"/><default><geom size="0.05"/></default><worldbody>
<body pos="0.1 0.2 0.3" euler="0.3 0.2 0.1"><geom/><joint name="a" axis="1 2 3" pos="0.05 -0.1 0.2" ref="0.4"/>
  <body pos="0 0.4 0"><geom/><joint name="branch"/></body>
  <body pos="0.3 0 0.1" euler="1 0 0.5"><geom/>
    <joint name="b" type="slide" axis="-1 1 2" ref="0.1"/><joint name="c" axis="3 -1 1" pos="0.1 0.1 0"/>
    <body pos="0 0.2 0.2"><geom/><joint name="d" axis="0 1 0" ref="-0.7"/><site pos="0.1 0.2 -0.3"/></body>
  </body>
</body></worldbody></mujoco>"""


def checked(limits, here, stopped):
    table, fault = estimates(here, channels=len(here)), new_fault()
    table["stops_at"] = stopped
    check_workspace(limits, table, fault)
    return fault


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("wall", ["box_lower", "box_upper"])
def test_the_site_ignore_collisions_a_wall_but_not_pass_it_now_or_after_a_stop(axis, wall):
    limits = on_a_slide(leg(), axis)
    edge = limits.rig[wall][axis]
    inside, on, past = (only(1, value) for value in (0.0, edge, beyond(edge)))
    assert checked(limits, on, on).item() == NO_FAULT
    assert_fault(checked(limits, past, inside), Fault.WORKSPACE, axis, beyond(edge), edge)
    assert_fault(checked(limits, inside, past), Fault.WORKSPACE, axis, beyond(edge), edge)


def test_an_unknown_place_is_outside():
    assert checked(on_a_slide(leg(), 0), only(1, 0.0), only(1, math.nan)).code == Fault.WORKSPACE


def test_the_chain_puts_the_site_where_mujoco_does(tmp_path):
    (tmp_path / "arm.xml").write_text(CROOKED_ARM)
    mechanism = load_mechanism(tmp_path / "arm.xml", "torque")
    site, chain = site_chain(Model("crooked", mechanism, mechanism.model, 0.0), 0)
    limits = leg()._replace(chain=chain)
    limits.rig.site = tuple(site)
    physics = mujoco.MjModel.from_xml_string(CROOKED_ARM)
    data = mujoco.MjData(physics)
    for pose in np.random.default_rng(0).uniform(-4, 4, (30, physics.nq)):
        data.qpos[:] = pose
        mujoco.mj_kinematics(physics, data)
        limits.rig.box_lower, limits.rig.box_upper = tuple(data.site_xpos[0] - 1e-12), tuple(data.site_xpos[0] + 1e-12)
        assert checked(limits, pose, pose).item() == NO_FAULT
        assert checked(limits, pose, pose + 1e-6).code == Fault.WORKSPACE
