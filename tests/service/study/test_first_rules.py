"""A logbook from before a rule for reading files changed goes on with the model and the motion that it began with."""

from unittest import mock

import numpy as np
import pytest

import rtctl
from rtctl.config.experiment import load_experiment
from rtctl.service.study import identity
from tests.rigs import arm, write_experiment

COMPENSATED = arm().replace("<body ", '<body gravcomp="1" ').replace("<joint ", '<joint actuatorgravcomp="true" ')
WATER = """<robot name="arm"><link name="base"/><link name="rod"><collision><origin xyz="0 0 -.15"/>
<geometry><box size=".06 .06 .3"/></geometry></collision></link><joint name="shoulder" type="continuous">
<parent link="base"/><child link="rod"/><axis xyz="0 1 0"/><limit effort="20" velocity="9"/></joint></robot>"""
LONG_WAY = np.array([0, 3.0]), np.array([[2.5], [-2.5]])


@pytest.mark.parametrize("rig", [{"model": COMPENSATED}, {"model": WATER, "motion": LONG_WAY}])
def test_it_resumes_as_it_began(tmp_path, rig):
    path = write_experiment(tmp_path, {"rate_hz": 200}, **rig)
    given = load_experiment(path)
    first = {
        "model": given.model.model_copy(update={"first_rules": True}),
        "reference": given.reference.model_copy(update={"unwrap": False}),
    }
    with mock.patch.multiple(identity, READING_RULES=None, as_begun=lambda *_: given.model_copy(update=first)):
        before = rtctl.run(path, tmp_path / "book", 1, in_process=True)[0]
    after = rtctl.run(path, tmp_path / "book", 1, in_process=True)[0]
    assert after.valid
    assert after.rms_error < before.rms_error
    assert rtctl.replay_logbook(tmp_path / "book").identical
