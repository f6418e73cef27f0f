import mujoco
import numpy as np

from rtctl.api.scene import model_scene

MODEL = """<mujoco><asset><mesh name="wedge" vertex="0 0 0  .1 0 0  0 .1 0  0 0 .1"/></asset><worldbody>
<body pos="0 0 1"><joint name="lift" type="slide" axis="0 0 1" ref="0.2"/><geom type="mesh" mesh="wedge"/>
<geom size="1" group="3"/></body></worldbody></mujoco>"""


def test_a_scene_has_meshes_and_joints_but_no_collision_shapes():
    scene = model_scene(mujoco.MjModel.from_xml_string(MODEL))
    (shape,), (joint,) = scene["bodies"][1]["shapes"], scene["bodies"][1]["joints"]
    mesh = scene["meshes"][shape["mesh"]]
    assert (joint["slides"], joint["zero"]) == (True, 0.2)
    assert len(np.frombuffer(mesh["vertices"], "<f4")) == 12
    assert sorted(np.frombuffer(mesh["faces"], "<u4")) == sorted([0, 1, 2, 3] * 3)
