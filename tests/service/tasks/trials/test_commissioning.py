"""Miswired rigs that claim to be hardware. Underneath is the simulator, stepped without a clock."""

import itertools
import json

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl.cli import main
from rtctl.planning.plan.actuation import nudges
from rtctl_safety.modes import Mode
from tests.rigs import NAMES, arm, swing
from tests.service.session.test_hardware import real  # noqa: F401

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
        session.live.commander.watchers.append(lambda some: ticks.append(some.copy()))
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


@pytest.mark.parametrize(("counts", "friction"), [(4e-4, 0.05), (1e-5, 1.0)])
def test_also_under_a_tight_tracking_limit(rig, counts, friction):
    keys = {"limits.tracking_error": 0.04, "driver.encoder_resolution": counts, "feedback.bandwidth_rad_s": 40}
    experiment = rig(keys, joints=1, friction=friction, mass=1.0)
    with rtctl.Session(experiment, experiment.parent / "book") as session:
        assert session.commission()["delay_s"] == pytest.approx(0.005, abs=0.0015)


def test_a_delay_that_the_gains_cannot_bear_is_refused(rig):
    error, _ = armed(rig({"driver.command_delay_s": 0.02, "feedback.bandwidth_rad_s": 50}, joints=1))
    assert "ms to act" in error


def test_a_rig_that_a_delay_shakes_is_not_said_to_add_gravity(rig):
    error, _ = armed(rig({"driver.command_delay_s": 0.04, "driver.position_noise": 1e-5}, friction=0.02))
    assert "the link's delay" in error


@pytest.mark.parametrize("spoilt", range(3))
def test_one_spoilt_measurement_of_the_delay_refuses_nothing(rig, monkeypatch, spoilt):
    count, measure = itertools.count(), nudges.pulse_delay
    monkeypatch.setattr(nudges, "pulse_delay", lambda *given: 0.077 if next(count) == spoilt else measure(*given))
    with rtctl.Session(experiment := rig(joints=1), experiment.parent / "book") as session:
        assert session.commission()["delay_s"] == pytest.approx(0.005, abs=0.003)


def test_one_touch_against_a_nudge_is_no_reversed_sign(rig):
    def touch(event):
        if event["event"] == "commissioning" and not touches:
            touches.append(event)
            session._rig._simulator.model.body_mass[1] *= 2.5

    def let_go(ticks):
        if touches and (ticks["sample"]["readings"]["value"] < 0.885).any():
            session._rig._simulator.model.body_mass[1] = 1.1

    touches, experiment = [], rig({"driver.start_position": 0.9}, joints=1, lift=1.0)
    with rtctl.Session(experiment, experiment.parent / "book", listener=touch) as session:
        session.live.commander.watchers.append(let_go)
        assert session.commission()["joints"].keys() == {"shoulder"} and touches


@pytest.mark.parametrize(("friction", "noise"), [(0.5, 5e-4), (3.0, 1e-6), (3.0, 5e-4)])
def test_a_rig_with_stiction_passes_and_is_not_thrown(rig, friction, noise):
    error, ticks = armed(rig({"driver.position_noise": noise}, friction=friction))
    assert error is None and travel(ticks) < 0.04


def test_a_payload_that_doubles_only_the_last_joints_load_passes(real):  # noqa: F811
    time, positions = swing(2)
    laden = arm(2, friction=0.05).replace("<site ", '<geom size=".02" pos="0 0 -.3" mass=".5" contype="0"/><site ')
    assert armed(real(joints=2, model=arm(2), plant=laden, motion=(time, positions + 0.15)))[0] is None


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("start", [0.001, 0.3])
def test_a_joint_at_the_end_of_its_range_passes_and_stays_inside(real, side, start):  # noqa: F811
    time, positions = swing(1, 3.0, 0.1)
    ends = sorted([side * (start - 0.001 - start / 100), side * 2])
    keys = {"limits.position": ends, "driver.start_position": side * start}
    error, ticks = armed(real(keys, model=arm(), motion=(time, side * positions)))
    assert error is None and (side * ticks["sample"]["truth"]["positions"]["value"]).min() > start - 0.001


@pytest.mark.parametrize("start", [0.05, 0.6])
def test_a_drive_that_only_pulls_is_nudged_that_way(real, start):  # noqa: F811
    keys = {"limits.torque": [0, 15], "driver.start_position": start}
    error, ticks = armed(real(keys, motion=swing(1, 2.0), model=arm(), plant=arm(friction=0.9)))
    assert error is None and ticks["sample"]["applied"]["value"].min() >= 0


@pytest.mark.parametrize(("driven", "passive"), [NAMES, NAMES[::-1]])
def test_a_rig_with_a_swinging_passive_joint_passes(real, driven, passive):  # noqa: F811
    weights = {"feedback.position_weight": 10, "feedback.velocity_weight": 0.3, "feedback.effort_weight": 1}
    keys = weights | {"feedback.bandwidth_rad_s": None, "driver.start_position": {passive: 0.15, driven: 0.0}}
    model, (time, positions) = arm(2).replace(f'<motor joint="{passive}" ctrlrange="-20 20"/>', ""), swing(2)
    assert armed(real(keys, joints=2, model=model, motion=(time, 0 * positions)))[0] is None


def test_the_joints_are_nudged_once_in_a_logbook_and_it_replays(rig):
    experiment = rig(mass=1.0)
    assert [travel(armed(experiment)[1]) > 0.004 for _ in range(2)] == [True, False]
    assert rtctl.replay_logbook(experiment.parent / "book").identical


def test_a_position_servo_is_commissioned_too(real):  # noqa: F811
    servo = arm(actuator='<position joint="{}" kp="200" kv="5" ctrlrange="-2 2"/>')
    unset = dict.fromkeys(["feedback.bandwidth_rad_s", "limits.torque_rate", "limits.continuous_torque"])
    experiment = real(unset | {"mode": "position"}, model=servo)
    with rtctl.Session(experiment, experiment.parent / "book") as session:
        found = session.commission()
        assert found["servo_lag_s"] == pytest.approx(5 / 200 + 0.005, abs=0.008) and found["delay_s"] is None
        assert session.mode == Mode.DISABLED
