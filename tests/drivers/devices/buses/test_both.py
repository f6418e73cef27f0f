"""What holds for each driver on a bus."""

import math
import select

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rtctl
from rtctl import InputError
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.conformance.device import check_class
from rtctl_drivers.devices.bus_joints import BusJoint, Encoder
from rtctl_drivers.registry import find_driver
from tests.drivers.devices.buses.stepped import Bench
from tests.support.emulators.examples import EXAMPLES, rewrite
from tests.support.stepped_rig import plan

TORQUE = ("can", "current")


@given(st.integers(-(10**6), 10**6), st.lists(st.integers(-2047, 2047)), st.sampled_from([1, -1]), st.integers(-2, 2))
def test_an_encoder_is_followed_through_any_wraps_and_its_goals_are_on_its_own_turn(start, steps, direction, turns):
    angle = lambda count: direction * (0.001 * count - 3.0 - 0.4)  # noqa: E731
    encoder = Encoder(BusJoint(id=1, direction=direction, zero=0.4), 4096, 0.001, -3.0, angle(start) + 2.0)
    for count in np.cumsum([start, *steps]).tolist():
        reported = count % 4096 + 4096 * turns
        assert encoder.follow(reported) == pytest.approx(angle(count))
        assert encoder.goal(angle(count + 7)) == reported + 7


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_pass_the_check_without_their_hardware(example):
    assert rtctl.check(EXAMPLES[example])


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_class_conforms(emulated, example):
    experiment, emulator = emulated(example, {"rate_hz": 100, "limits.watchdog_s": 0.09})
    order = driver_config(plan(experiment), 0)
    findings = check_class(find_driver(order.settings["kind"]), order)
    assert {finding.result for finding in findings} == {"passed"}, findings
    assert not any(actuator.enabled for actuator in emulator.actuators.values())


@pytest.mark.parametrize("example", EXAMPLES)
def test_nothing_is_powered_before_release(opened, example):
    bench = opened(example)
    for _ in range(3):
        assert bench.read() == pytest.approx([0, 0], abs=1e-3)
        bench.driver.write(np.array([1.0, 1.0]))
        bench.wait(0.01)
    assert not any(actuator.enabled for actuator in bench.emulator.actuators.values())


@pytest.mark.parametrize("example", TORQUE)
def test_a_torque_arrives_with_its_sign_and_size_and_no_kick_before_it(opened, example):
    bench, seen = opened(example), []
    say, hear = bench.emulator.say, bench.emulator.hear

    def note():
        seen.extend(actuator.torque(bench.now) for actuator in bench.emulator.actuators.values())

    bench.emulator.say = lambda reply: (note(), say(reply))
    bench.emulator.hear = lambda received: [(hear(bytes([byte])), note()) for byte in received]
    bench.drive([0.5, -0.25])
    assert bench.torques == pytest.approx([0.5, -0.25], abs=0.005)
    assert np.abs(seen).max() == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("example", TORQUE)
def test_a_stop_that_is_lost_on_the_way_is_said_again(opened, example):
    bench = opened(example)
    bench.drive([0.5, 0.5])
    bench.emulator.is_deaf = True
    bench.driver.stop()
    bench.wait(0.001)
    assert bench.torques.all()
    bench.emulator.is_deaf = False
    bench.read()
    bench.wait(0.001)
    assert not bench.torques.any()


@pytest.mark.parametrize("example", TORQUE)
def test_the_device_lets_go_when_its_driver_dies_and_can_be_opened_again(opened, example):
    bench = opened(example)
    bench.drive([0.5, 0.5])
    bench.wait(0.05)
    assert bench.torques.all()
    bench.wait(0.06)
    assert not bench.torques.any()
    bench.driver.close()
    bench.__init__(bench.planned, bench.emulator)
    bench.drive([0.5, 0.5])
    assert bench.read() is not None and bench.torques.all()
    bench.driver.close()


@pytest.mark.parametrize("example", TORQUE)
def test_one_silent_actuator_makes_the_whole_sample_missing(opened, example):
    bench = opened(example)
    bench.sample.readings["value"] = math.nan
    list(bench.emulator.actuators.values())[1].id = 9
    bench.expect_silence()
    assert bench.read() is None and np.isnan(bench.sample.readings["value"]).all()


@pytest.mark.parametrize("example", TORQUE)
def test_an_old_reply_does_not_pass_for_a_new_one(opened, example):
    bench, held = opened(example), []
    bench.expect_silence()
    bench.emulator.spoil = lambda reply: held.append(reply) or b""
    assert bench.read() is None
    bench.wait(0)
    bench.emulator.spoil, bench.emulator.is_deaf = bytes, True
    bench.emulator.say(b"".join(held))
    port = bench.emulator._slave
    assert held and select.select([port], [], [], 5)[0]
    assert bench.read() is None


@pytest.mark.parametrize(
    ("example", "keys", "words"),
    [
        ("can", {"driver.joints.hip.torque_range": None}, "driver.joints.hip.torque_range is missing"),
        ("can", {"driver.joints.hip.torque_range": 5}, "torque limit of hip, -8 to 8 N m, is beyond the driver's"),
        ("can", {"driver.joints.hip.velocity_range": 4}, "rate limit of hip"),
        ("can", {"driver.joints.hip.id": 17}, "at most 15"),
        ("can", {"driver.joints.hip.id": 2}, "knee.id is 2, and so is that of hip"),
        ("can", {"driver.joints.hip.direction": 0}, "direction should be 1 or -1"),
        ("can", {"driver.joints.hip.direction": True}, "direction should be a valid integer"),
        ("can", {"driver.joints.knee.reply_id": 0x101}, "hip would take these replies for commands"),
        ("can", {"driver.joints.knee.timeout_s": None}, "knee needs timeout_s"),
        ("can", {"driver.joints.knee.timeout_s": 0.02}, "above limits.watchdog_s"),
        ("can", {"driver.joints.knee.temperature_offset_c": None}, "temperature_offset_c"),
        ("can", {"driver.joints.knee": None}, "driver.joints.knee is missing"),
        ("can", {"rate_hz": 1000}, "rate_hz may be 648 at most"),
        ("current", {"driver.joints.elbow.torque_per_amp": None}, "elbow needs torque_per_amp"),
        ("current", {"driver.joints.elbow.amps_per_count": 0.001}, "one count of the XM430-W350 is 0.00269 A"),
        ("current", {"driver.joints.elbow.model": "XL330-M288"}, "controls the current from its supply"),
        ("current", {"driver.joints.elbow.amps_per_count": 2.69}, "amps_per_count should be less"),
        ("current", {"driver.joints.elbow.model": "XL430-W250"}, "has no current mode"),
        ("current", {"driver.joints.elbow.model": "PH42-020-S300"}, "should be one of .*XM430-W350"),
        ("position", {"driver.baudrate": 57600}, "rate_hz may be 19 at most"),
        ("position", {"driver.joints.wrist": {"id": 3, "model": "XM430-W350"}}, "wrist is not one of the model's"),
    ],
)
def test_bad_settings_are_refused_by_name_without_the_device(emulated, example, keys, words):
    experiment, emulator = emulated(example)
    emulator.pull_adapter()
    rewrite(experiment, keys)
    with pytest.raises(InputError, match=words):
        rtctl.check(experiment)


@pytest.mark.parametrize(("example", "key"), [("can", "driver.channel"), ("current", "driver.port")])
def test_a_missing_port_is_bad_input(emulated, tmp_path, example, key):
    experiment, emulator = emulated(example)
    rewrite(experiment, {key: str(tmp_path / "no-port")})
    with pytest.raises(InputError, match=f"{key}: .*no-port"):
        Bench(plan(experiment), emulator)
