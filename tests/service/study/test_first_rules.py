"""A logbook from before a rule for reading files changed goes on with the model and the motion that it began with."""

from unittest import mock

import numpy as np
import pytest

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.service.study import identity
from tests.evidence.replay.test_rebuild import contents
from tests.rigs import arm, write_experiment

COMPENSATED = arm().replace("<body ", '<body gravcomp="1" ').replace("<joint ", '<joint actuatorgravcomp="true" ')
WATER = """<robot name="arm"><link name="base"/><link name="rod"><collision><origin xyz="0 0 -.15"/>
<geometry><box size=".06 .06 .3"/></geometry></collision></link><joint name="shoulder" type="continuous">
<parent link="base"/><child link="rod"/><axis xyz="0 1 0"/><limit effort="20" velocity="9"/></joint></robot>"""
# The post is so soft that a trial can run through it.
BESIDE = """<mujoco><worldbody><geom name="post" size="{size}" pos="{place}" priority="1" condim="1"
solimp=".0001 .0001 1" solref="9 1"/><body name="rod">
<joint name="shoulder" axis="0 1 0"/><geom type="capsule" size=".02" fromto="0 0 0 0 0 -.3" mass="1"/></body>
</worldbody><actuator><motor joint="shoulder" ctrlrange="-20 20"/></actuator></mujoco>"""
HUB, POST = BESIDE.format(size=0.03, place="0 0 0"), BESIDE.format(size=0.01, place="-.17 0 -.24")
LONG_WAY = np.array([0, 3.0]), np.array([[2.5], [-2.5]])


def begin(path, book):
    given = load_experiment(path)
    first = {
        "model": given.model.model_copy(update={"first_rules": True}),
        "reference": given.reference.model_copy(update={"unwrap": False}),
    }
    with mock.patch.multiple(identity, READING_RULES=None, as_begun=lambda *_: given.model_copy(update=first)):
        return rtctl.run(path, book, 1, in_process=True)[0]


@pytest.mark.parametrize("rig", [{"model": COMPENSATED}, {"model": WATER, "motion": LONG_WAY}, {"model": HUB}])
def test_it_resumes_as_it_began(tmp_path, rig):
    path = write_experiment(tmp_path, {"rate_hz": 200}, **rig)
    before = begin(path, tmp_path / "book")
    after = rtctl.run(path, tmp_path / "book", 1, in_process=True)[0]
    assert after.valid
    assert after.rms_error < before.rms_error
    assert rtctl.replay_logbook(tmp_path / "book").identical


def test_a_colliding_path_is_refused_until_the_contact_is_called_harmless(tmp_path):
    path, book = write_experiment(tmp_path, {"rate_hz": 200}, model=POST), tmp_path / "book"
    begin(path, book)
    before = contents(book)
    with pytest.raises(rtctl.InputError, match=r'post and rod collide.*ignore_collisions = .."post.*new logbook'):
        rtctl.run(path, book, 1, in_process=True)
    assert contents(book) == before
    assert rtctl.replay_logbook(book).identical and rtctl.trial_table(book, 0)
    write_experiment(tmp_path, {"rate_hz": 200, "model.ignore_collisions": [["post", "rod"]]}, model=POST)
    assert rtctl.run(path, book, 1, in_process=True)[0].valid
    assert rtctl.replay_logbook(book).identical
