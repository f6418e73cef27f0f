import shutil

import mujoco
import numpy as np
import pytest

import rtctl
from rtctl.api.archive import Archive
from rtctl.api.requests import Request
from rtctl.api.scene import model_scene
from tests.rigs import arm, write_experiment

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


@pytest.mark.parametrize("written", ["{lab}/model.xml", "../lab/model.xml", "~/lab/model.xml"])
def test_a_moved_logbook_shows_its_own_copy_of_the_model(tmp_path, monkeypatch, written):
    monkeypatch.setenv("HOME", str(tmp_path))
    lab = tmp_path / "lab"
    rtctl.Session(write_experiment(lab, {"model.file": written.format(lab=lab)}), lab / "book", in_process=True).close()
    moved = shutil.move(lab / "book", tmp_path / "moved")
    (lab / "model.xml").write_text(arm(joints=2))
    assert len(Archive(moved).answer(Request(do="scene"))["bodies"]) == 2
