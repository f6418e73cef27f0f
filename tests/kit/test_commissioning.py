"""Miswired rigs that claim to be hardware. Underneath is the simulator, stepped without a clock."""

import json

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl.cli import main
from rtctl_safety.modes import Mode
from tests.faults.test_hardware import real  # noqa: F401
from tests.rigs import arm, swing

CARRIED = {False: "", True: 'gravcomp="1" '}
LIMIT = 20.0


@pytest.fixture
def rig(real):  # noqa: F811
    def make(keys=None, *, declared=False, adds=False, joints=2, lift=0.9, **plant):
        time, positions = swing(joints)
        model, plant = (
            xml.replace("<body ", "<body " + CARRIED[carried])
            for xml, carried in ((arm(joints), declared), (arm(joints, **{"mass": 1.1} | plant), adds))
        )
        return real(keys, joints=joints, model=model, plant=plant, motion=(time, positions - 0.3 + lift / joints))

    return make


def armed(experiment, rewire=lambda simulator: None):
    """Returns the error of arming, if any, and the ticks during which the rig was released."""
    ticks = []
    with rtctl.Session(experiment, experiment.parent / "book") as session:
        rewire(session._rig._simulator)
        session.live.recorder.subscriber = lambda some: ticks.append(some.copy())
        try:
            session.arm()
        except RunError as error:
            assert (
                session.mode in (Mode.DISABLED, Mode.FAULTED) and not session._rig._simulator.plant.body.head.released
            )
            return str(error), np.concatenate(ticks)
    return None, np.concatenate(ticks)


def travel(ticks):
    return np.ptp(ticks["sample"]["truth"]["positions"]["value"], axis=0).max()


@pytest.mark.parametrize("adds", [False, True])
def test_both_gravity_conventions_hold_still(rig, adds):
    error, ticks = armed(rig(declared=adds, adds=adds, mass=1.0))
    sag = ticks[-50:]["sample"]["truth"]["positions"]["value"] - ticks[-50:]["command"]["targets"]["value"]
    assert error is None and np.abs(sag).max() < 1e-4 and travel(ticks) < 0.03


@pytest.mark.parametrize(("adds", "words"), [(True, "adds gravity itself"), (False, "sinks under its weight")])
@pytest.mark.parametrize("from_below", [False, True])
def test_a_wrong_gravity_convention_is_caught_at_arming(rig, adds, words, from_below):
    keys = {"driver.start_position": 0.0} if from_below else {}
    error, ticks = armed(rig(keys, declared=not adds, adds=adds, lift=1.8))
    assert words in error and (from_below or travel(ticks) < 0.15)


def test_a_wrong_gravity_convention_is_caught_in_a_logbook_that_was_commissioned(rig):
    experiment = rig()
    assert armed(experiment)[0] is None
    error, _ = armed(experiment, lambda simulator: simulator.model.body_mass.__imul__(2))
    assert "twice the model's gravity" in error


@pytest.mark.parametrize(("lift", "friction", "brake"), [(0.0, 0.0, False), (0.0, 0.3, False), (0.9, 0.0, True)])
@pytest.mark.parametrize("joint", [0, 1])
def test_a_reversed_motor_is_named_at_low_torque_and_no_feedback_stop_pushes_it_on(rig, joint, lift, friction, brake):
    def reverse(simulator):
        simulator.model.actuator_gear[joint, 0] = -1

    limp = {} if brake else {"driver.brake": False, "stop.may_fall": True, "stop.park": 0.0}
    error, ticks = armed(rig(limp, lift=lift, friction=friction), reverse)
    assert f"{('shoulder', 'elbow')[joint]} moves against its command" in error
    extra = ticks["sample"]["applied"]["value"] - ticks["command"]["support"]["value"]
    assert np.abs(extra).max() <= 0.25 * LIMIT + 1e-9 and travel(ticks) < 0.15


def test_a_joint_that_cannot_move_is_named(rig):
    error, _ = armed(rig(joints=1, friction=8.0))
    assert "shoulder did not move under a nudge of 5 N m" in error


@pytest.mark.parametrize(("delay", "friction"), [(0.0, 0.0), (0.008, 0.2), (0.016, 0.02)])
def test_the_delay_is_measured(rig, delay, friction, capsys):
    keys = {"driver.command_delay_s": delay, "driver.torque_lag_s": 0.0, "driver.position_noise": 2e-5}
    experiment = rig(keys, friction=friction)
    assert main(["commission", str(experiment), "--logbook", str(experiment.parent / "book"), "--armed", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["delay_s"] == pytest.approx(delay, abs=0.003)


def test_a_delay_that_the_gains_cannot_bear_is_refused(rig):
    error, _ = armed(rig({"driver.command_delay_s": 0.02, "feedback.bandwidth_rad_s": 50}, joints=1))
    assert "ms to act" in error


def test_the_joints_are_nudged_once_in_a_logbook_and_it_replays(rig):
    experiment = rig(mass=1.0)
    assert [travel(armed(experiment)[1]) > 0.004 for _ in range(2)] == [True, False]
    assert rtctl.replay_logbook(experiment.parent / "book").identical


def test_a_position_servo_is_commissioned_too(real):  # noqa: F811
    servo = arm(actuator='<position joint="{}" kp="200" kv="5" ctrlrange="-2 2"/>')
    unset = dict.fromkeys(["feedback.bandwidth_rad_s", "limits.torque_rate", "limits.continuous_torque"])
    experiment = real(unset | {"mode": "position"}, model=servo)
    with rtctl.Session(experiment, experiment.parent / "book") as session:
        assert session.commission()["delay_s"] == pytest.approx(5 / 200 + 0.005, abs=0.008)
        assert session.mode == Mode.DISABLED
