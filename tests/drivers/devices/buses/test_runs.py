"""Both drivers under the real loop and host. tools/bus_campaign.py does the same in real time, across processes."""

import math

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl.cli import main
from rtctl_safety.faults import Fault
from tests.drivers.devices.buses.stepped import PATIENT_S
from tests.support.emulators.examples import garble

SLOW = {"rate_hz": 100}
# Each joint crosses its encoder's seam in mid-swing, one of them downward.
SEAMS = {
    "can": {"driver.joints.hip.zero": 12.2, "driver.joints.knee.zero": -12.7},
    "current": {"driver.joints.shoulder.zero": math.pi - 0.3, "driver.joints.elbow.zero": -math.pi + 0.2},
    "position": {"driver.joints.shoulder.zero": math.pi - 0.3, "driver.joints.elbow.zero": -math.pi + 0.2},
}


@pytest.mark.parametrize("example", SEAMS)
def test_it_learns_across_the_encoders_seams_with_no_spike(stepped, tmp_path, example):
    keys = SLOW | SEAMS[example] | ({"learning.max_step": 0.2} if example == "position" else {})
    (experiment, _, rig), book = stepped(example, keys | {"learning.ask_before_update": False}), tmp_path / "book"
    assert main(["run", str(experiment), "--logbook", str(book), "--trials", "2", "--armed"]) == 0
    errors = [trial["rms_error"] for trial in rtctl.status(book)["trials"]]
    assert len(errors) == 2 and errors[1] < errors[0] / 3
    table, joint = rtctl.trial_table(book, 1), rig.bench.planned.names[0]
    assert np.array(rig.diary)[:, 1].max() == pytest.approx(0.7, abs=0.08)
    for column, most in (("position", 0.025), ("feedforward", 0.15), ("command", 0.25)):
        assert np.abs(np.diff(table[f"{joint}.{column}"])).max() < most
    assert rtctl.replay_logbook(book).identical


@pytest.fixture
def unnudged(monkeypatch):
    """The nudges take longer than the rest of a short test."""
    monkeypatch.setattr("rtctl.service.tasks.trials.commissioning.Commissioning.nudge_each_joint", lambda self: None)


def strike(blow, emulator, rig):
    if blow == "cut":
        emulator.cut_cable()
    elif blow == "unplug":
        emulator.pull_adapter()
    else:
        emulator.spoil = garble
    rig.bench.expect_silence()


def at_speed(emulator, rig, act):
    def watch():
        if emulator.data.qvel[0] > 0.7:
            rig.on_tick, rig.diary = lambda: None, rig.diary[-1:]
            act()

    rig.on_tick = watch


@pytest.mark.parametrize("example", SEAMS)
@pytest.mark.parametrize(("blow", "words"), [("cut", "s old"), ("corrupt", "s old"), ("unplug", "device reported")])
@pytest.mark.usefixtures("unnudged")
def test_a_broken_bus_ends_in_the_devices_own_stop(stepped, tmp_path, example, blow, words):
    experiment, emulator, rig = stepped(example, SLOW)
    at_speed(emulator, rig, lambda: strike(blow, emulator, rig))
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        with pytest.raises(RunError, match=words):
            session.run_trial()
        for _ in range(30):
            rig.step()
    diary = np.array(rig.diary)
    since, torques = diary[:, 0] - diary[0, 0], diary[:, 5:]
    if example == "position":
        assert torques[-1].all() and np.ptp(diary[:, 1]) < 0.1 and abs(diary[-1, 3]) < 0.05
    else:  # a spoilt reply leaves the way to the motors open; otherwise their own timeouts must act
        assert not torques[since > (0.065 if blow == "corrupt" else 0.115)].any() and since[-1] > 0.3
    assert rtctl.status(tmp_path / "book")["latched_fault"]


@pytest.mark.parametrize("example", SEAMS)
@pytest.mark.usefixtures("unnudged")
def test_when_the_loop_dies_the_host_brakes_and_holds(stepped, tmp_path, example):
    experiment, emulator, rig = stepped(example, SLOW)

    def die():
        rig.is_loop_dead = True
        for _ in range(100):
            rig.step()
        rig.is_loop_dead, ending[:] = False, [np.array(rig.diary), int(rig.report.fault.code)]

    ending = []
    at_speed(emulator, rig, die)
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        with pytest.raises(RunError):
            session.run_trial()
    diary, fault = ending
    assert fault == Fault.WATCHDOG
    assert np.ptp(diary[:, 1]) < 0.1 and diary[-1, 1] > 0.1 and abs(diary[-1, 3]) < 0.05 and diary[-1, 5] > 0


def flicker(emulator, rig):
    is_lost = len(rig.diary) % 5 == 0
    emulator.spoil, rig.bench.driver.patience = (garble, 0.002) if is_lost else (bytes, PATIENT_S)


@pytest.mark.parametrize("example", ["can", "current"])
@pytest.mark.usefixtures("unnudged")
def test_a_lost_reply_now_and_then_stops_nothing(stepped, tmp_path, example):
    experiment, emulator, rig = stepped(example, SLOW)
    with rtctl.Session(experiment, tmp_path / "book") as session:
        rig.on_tick = lambda: flicker(emulator, rig)
        session.arm()
        answered = sum(len(rig.step()) for _ in range(50))
        assert answered == 40 and rig.report.fault.code == Fault.NONE
        assert all(actuator.enabled for actuator in emulator.actuators.values())


@pytest.mark.parametrize("example", ["can", "current"])
def test_the_delay_is_measured_through_coarse_encoders_on_a_swinging_rig_that_loses_replies(stepped, tmp_path, example):
    experiment, emulator, rig = stepped(example, SLOW)
    with rtctl.Session(experiment, tmp_path / "book") as session:
        rig.on_tick, emulator.data.qvel[:] = lambda: flicker(emulator, rig), (0.2, -0.2)
        assert session.commission()["delay_s"] < 0.01  # the emulators have none, and this is one tick


@pytest.mark.usefixtures("unnudged")
def test_a_motors_own_words_reach_the_operator(stepped, tmp_path, capsys):
    experiment, emulator, rig = stepped("can", SLOW)
    at_speed(emulator, rig, lambda: setattr(emulator.actuators["hip"], "error", 10))
    assert main(["run", str(experiment), "--logbook", str(tmp_path / "book"), "--trials", "1", "--armed"]) == 1
    assert "the motor of hip reports error 10 (over-current)" in capsys.readouterr().err
    emulator.catch_up()
    assert not any(motor.enabled for motor in emulator.actuators.values())
