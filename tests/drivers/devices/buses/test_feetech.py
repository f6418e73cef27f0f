"""The `feetech` driver, through the maker's SDK, on an emulated SO-101."""

import json
import math
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
import rustypot

import rtctl
from rtctl import InputError, RunError
from rtctl.cli import main
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.conformance.device import check_class
from rtctl_drivers.devices.feetech.driver import Feetech
from tests.drivers.devices.buses.test_runs import at_speed, strike
from tests.support.emulators import feetech as sts
from tests.support.emulators.examples import rewrite
from tests.support.stepped_rig import plan

POSE = [0.3, -0.2, 0.5, -0.4, 1.0, 0.6]


@pytest.fixture
def emulated(tmp_path):
    with ExitStack() as stack:

        def make(example="so101", keys=None):
            experiment, arm = sts.emulate(tmp_path, keys)
            arm.clock = lambda: 0.0
            return experiment, stack.enter_context(arm)

        yield make


def hold(arm, pose=POSE):
    arm.held_at = pose


@pytest.fixture
def bench(opened):
    return opened("so101", {"driver.joints.elbow_flex": {"direction": -1}}, hold)


def test_an_independent_client_and_the_emulator_understand_each_other(emulated):
    _, arm = emulated()
    hold(arm)
    servos, ids = list(arm.actuators.values()), [1, 2, 3, 4, 5, 6]
    client = rustypot.Sts3215PyController(arm.port, 1_000_000, 5.0)
    assert client.ping(3) and client.read_raw_data(3, sts.MODEL, 2) in ([9, 3], b"\x09\x03")
    assert client.sync_read_raw_present_position(ids) == [servo.count for servo in servos]
    assert client.sync_read_register(ids[:2], "homing_offset") == [-1470, 912]
    client.sync_write_raw_goal_position(ids, [1000 + servo for servo in ids])
    assert client.sync_read_raw_goal_position(ids) == [servo[sts.GOAL] for servo in servos] == list(range(1001, 1007))
    client.close()


def test_an_independent_client_reads_what_the_driver_wrote(bench):
    bench.drive(POSE)
    bench.driver.close()
    client = rustypot.Sts3215PyController(bench.emulator.port, 1_000_000, 5.0)
    names = ("torque_enable", "acceleration", "goal_position", "goal_speed")
    assert [client.sync_read_register([1], name)[0] for name in names] == [1, 254, 2085 + 196, 3400]
    client.close()


def test_the_class_conforms_and_writes_nothing(emulated):
    experiment, arm = emulated(keys={"rate_hz": 50, "limits.watchdog_s": 0.2})
    findings = check_class(Feetech, driver_config(plan(experiment), 0))
    assert {finding.result for finding in findings} == {"passed"}, findings
    assert arm.writes == 0


def test_angles_are_lerobots_degrees_until_a_zero_is_given(bench):
    counts = [servo.count for servo in bench.emulator.actuators.values()]
    motors = json.loads((sts.EXAMPLE.parent / "calibration.json").read_text()).values()
    middles = [(motor["range_min"] + motor["range_max"]) / 2 for motor in motors]
    theirs = np.radians((np.array(counts) - middles) * 360 / 4095)
    assert bench.read() == pytest.approx(theirs * [1, 1, -1, 1, 1, 1] + [0, 0, 0, 0, 0, 0.785], abs=5e-4)
    assert bench.read() == pytest.approx(POSE, abs=sts.STEP)


def test_it_powers_at_the_pose_where_it_stands_whatever_was_left_in_the_servos(bench):
    servos = bench.emulator.actuators.values()
    for servo in servos:
        servo[sts.GOAL], servo[sts.GOAL_VELOCITY], servo[sts.ACCELERATION] = 100, 10, 1
    bench.drive(POSE)
    assert all(servo.enabled and abs(servo[sts.GOAL] - servo.count) <= 1 for servo in servos)
    bench.driver.write(np.array(POSE) + 0.2)
    bench.wait(0.6)
    assert bench.read() == pytest.approx(np.array(POSE) + 0.2, abs=0.08)  # it sags


def test_the_arm_holds_when_its_driver_dies_and_while_it_is_opened_again(bench):
    bench.drive(POSE)
    bench.wait(0.5)
    before = bench.read()
    bench.driver.close()
    bench.wait(1.0)
    bench.__init__(bench.planned, bench.emulator)
    bench.wait(0.2)
    assert bench.read() == pytest.approx(before, abs=0.01)
    bench.driver.close()


def test_no_flipped_bit_is_taken_for_a_position_and_a_spoilt_reply_is_asked_for_again(bench):
    clean = bench.read()
    for bit in range(8 * 24):
        masks = [1 << bit]
        bench.emulator.spoil = lambda reply, masks=masks: (
            int.from_bytes(reply) ^ (masks.pop() if masks and reply[2] == 3 else 0)
        ).to_bytes(len(reply))
        assert (bench.read() == clean).all() and not masks


@pytest.mark.parametrize("kept", [0, 5, 23])
def test_a_reply_that_is_cut_short_gives_no_sample_and_no_old_value(bench, kept):
    bench.read()
    bench.sample.readings["value"] = math.nan
    bench.emulator.spoil = lambda reply: reply[:kept] if reply[2] == 6 else reply
    bench.expect_silence()
    assert bench.read() is None and np.isnan(bench.sample.readings["value"]).all()


@pytest.mark.parametrize(
    ("harm", "words"),
    [(sts.Servo.reboot, "has its torque switched off"), (lambda servo: servo.write(sts.STATUS, b"\x20"), "overload")],
)
def test_a_servo_that_lets_go_is_named_and_not_powered_again(bench, harm, words):
    bench.drive(POSE)
    harm(bench.emulator.actuators["elbow_flex"])
    bench.wait(0.002)
    with pytest.raises(RunError, match=f"the servo of elbow_flex .*{words}"):
        bench.read()
    bench.driver.write(np.array(POSE))
    bench.wait(0)
    assert [servo.enabled for servo in bench.emulator.actuators.values()] == [True, True, False, True, True, True]


@pytest.mark.parametrize(
    ("address", "value", "words"),
    [
        (sts.MODEL, 1284, "is model number 1284"),
        (sts.STATUS, 1, r"has an error \(input voltage\)"),
        (sts.MODE, 1, "Operating Mode"),
        (sts.PHASE, 28, "counts several turns"),
        (sts.RESOLUTION, 2, "Angular Resolution"),
        (sts.UNLOADING, 40, "overheating"),
        (sts.OFFSET, 388, "homing offset of 388 .* another arm's"),
        (sts.HIGHEST, 3000, "range of 880 to 3000"),
    ],
)
def test_an_unfit_servo_is_refused(opened, address, value, words):
    with pytest.raises(InputError, match=f"elbow_flex: servo 3 .*{words}"):
        opened("so101", None, lambda arm: arm.actuators["elbow_flex"].__setitem__(address, value))


def test_without_a_calibration_the_servos_own_limits_still_count(opened):
    joints = {name: {"id": 1 + index} for index, name in enumerate(plan(sts.EXAMPLE).names)}
    with pytest.raises(InputError, match=r"elbow_flex: .* servo 3 reaches only -1\.792 to 1\.629 rad"):
        opened("so101", {"driver.calibration": None, "driver.joints": joints})


@pytest.mark.parametrize(
    ("keys", "motor", "words"),
    [
        ({"driver.joints.gripper": None}, {}, r"gripper: .*zero = -0\.785 would centre"),
        ({"driver.joints.wrist_roll.zero": 0.5}, {}, "wrist_roll: .* reaches only -3.641 to 2.641"),  # the wrap
        ({"driver.joints.gripper.id": 9}, {}, r"gripper.id should be that of a motor .*6 \(gripper\)"),
        ({"driver.joints.gripper.id": 5}, {}, "gripper.id is 5, and so is that of wrist_roll"),
        ({"driver.joints.elbow.id": 3}, {}, "elbow is not one of the model's joints"),
        ({"driver.calibration": None}, {}, "shoulder_pan.id is missing"),
        ({"driver.calibration": "none.json"}, {}, "none.json: No such file"),
        ({"driver.calibration": "model.xml"}, {}, "not the JSON of a calibration"),
        ({"mode": "torque"}, {}, "takes only position targets"),
        ({"rate_hz": 400}, {}, "rate_hz may be 380 at most"),
        ({}, {"range_max": 2030}, "gripper has no travel"),
        ({}, {"range_min": -5}, "gripper.range_min should be greater"),
        ({}, {"drive_mode": 1}, "gripper.direction must be given"),
        ({}, [0, 1], "another format"),
    ],
)
def test_bad_settings_are_refused_by_name_without_the_arm(tmp_path, keys, motor, words):
    path = shutil.copytree(sts.EXAMPLE.parent, tmp_path / "arm") / sts.EXAMPLE.name
    rewrite(path, keys)
    motors = json.loads((file := path.with_name("calibration.json")).read_text())
    motors["gripper"] = motors["gripper"] | motor if isinstance(motor, dict) else motor
    file.write_text(json.dumps(motors), "utf-16")
    with pytest.raises(InputError, match=words):
        Feetech.preview(driver_config(plan(path), 0))


def test_the_zeros_are_found_from_a_known_pose_however_wrong_they_were(emulated, capsys):
    experiment, arm = emulated(keys={"driver.joints.wrist_roll": {"zero": 0.2, "direction": -1}})
    rewrite(experiment, {"driver.joints.wrist_roll.zero": 2.0, "driver.joints.gripper": None})
    hold(arm, [0, 0, 0, 0, 1.0, 0])
    assert main(["driver", "zero", str(experiment), "--pose.wrist_roll", "1.0", "--json"]) == 0
    zeros = json.loads(capsys.readouterr().out)["zeros"]
    assert list(zeros.values()) == pytest.approx([0, 0, 0, 0, 0.2, -0.785], abs=sts.STEP) and arm.writes == 0
    for pose in ({"wrist_roll": 90.0}, {"wrist": 0.0}):
        with pytest.raises(InputError, match=r"pose\.wrist"):
            rtctl.find_zeros(experiment, pose)


def test_it_learns_through_backlash_and_spoilt_replies(stepped, tmp_path):
    keys = {"learning.ask_before_update": False, "learning.max_step": 0.25}
    (experiment, arm, _), book = stepped("so101", keys), tmp_path / "book"
    assert main(["run", str(experiment), "--logbook", str(book), "--trials", "2", "--armed"]) == 0
    errors = [trial["rms_error"] for trial in rtctl.status(book)["trials"]]
    assert len(errors) == 2 and errors[1] < errors[0] / 3 and arm.spoilt > 30
    assert rtctl.replay_logbook(book).identical


@pytest.mark.parametrize(("blow", "words"), [("cut", "s old"), ("corrupt", "s old"), ("unplug", "device reported")])
def test_a_broken_bus_leaves_the_arm_holding(stepped, tmp_path, monkeypatch, blow, words):
    monkeypatch.setattr("rtctl.service.tasks.trials.commissioning.Commissioning.nudge_each_joint", lambda self: None)
    experiment, arm, rig = stepped("so101")
    at_speed(arm, rig, lambda: strike(blow, arm, rig))
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        with pytest.raises(RunError, match=words):
            session.run_trial()
        for _ in range(60):
            rig.step()
    assert np.ptp(np.array(rig.diary)[:, 1:13], axis=0).max() < 0.2 and np.abs(arm.data.qvel[::2]).max() < 0.05
    assert all(servo.enabled for servo in arm.actuators.values()) and rtctl.status(tmp_path / "book")["latched_fault"]
