"""A trial after a stop begins only when the rig has settled."""

import pytest

import rtctl
from tests.rigs import arm, write_experiment


def offset_of(session):
    return session.live.last["sample"]["truth"]["positions"]["value"][0] - session.planned.start[0]


def test_a_rig_that_creeps_to_its_pose_is_waited_for(tmp_path):
    """A heavy damper that the model lacks leaves it far behind at the end of the move."""
    plant = arm().replace('damping="0.05"', 'damping="12"')
    experiment = write_experiment(tmp_path, {"driver.start_position": 0.6}, plant=plant)
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        assert abs(offset_of(session)) < 1e-4


@pytest.mark.parametrize("keys", [{}, {"driver.dry_friction": 0.5}], ids=["on its pose", "stuck off it"])
def test_a_rig_at_rest_is_not_waited_for(tmp_path, keys):
    experiment = write_experiment(tmp_path, keys | {"driver.start_position": 0.6}, plant=arm())
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        assert session.live.time < 3.0 and (abs(offset_of(session)) > 0.01) == bool(keys)
        assert session.run_trial().valid


def test_a_rig_that_never_settles_does_not_block_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("rtctl.service.recording.settling.has_settled", lambda *_: False)
    with rtctl.Session(write_experiment(tmp_path), tmp_path / "book", in_process=True) as session:
        session.arm()
        assert 10 < session.live.time < 12 and session.run_trial().valid


@pytest.mark.parametrize(("start", "counts"), [(0.6, False), (0.3, True)])
def test_a_trial_that_friction_made_begin_off_its_pose_is_run_again(tmp_path, start, counts):
    experiment = write_experiment(tmp_path, {"driver.dry_friction": 0.3, "driver.start_position": start}, plant=arm())
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.run(8)
        steady = session.run(1, learn=False)[-1]
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        trials = session.run(1, learn=False)
    assert trials[0].valid == counts and (counts or "settled off its pose" in trials[0].reason)
    assert trials[-1].valid and trials[-1].rms_error < 2 * steady.rms_error
