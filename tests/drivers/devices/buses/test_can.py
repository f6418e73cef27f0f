import threading

import can
import pytest
from damiao_motor.core.motor import MOTOR_TYPE_PRESETS, DaMiaoMotor
from hypothesis import given
from hypothesis import strategies as st

from rtctl import InputError, RunError
from rtctl_drivers.devices.bus_joints import BusJoint, Encoder
from rtctl_drivers.devices.mit_can import codec
from rtctl_drivers.devices.mit_can.bus import Bus
from rtctl_drivers.devices.mit_can.settings import CanSettings
from tests.drivers.devices.buses.stepped import Bench
from tests.support.emulators.examples import rewrite
from tests.support.stepped_rig import plan

MODELS = st.sampled_from(sorted(MOTOR_TYPE_PRESETS))


def their_motor(model):
    return DaMiaoMotor(1, 0x11, None, motor_type=model), MOTOR_TYPE_PRESETS[model]


@given(MODELS, st.floats(-1.5, 1.5))
def test_a_command_is_the_frame_that_another_codec_makes(model, share):
    motor, ranges = their_motor(model)
    torque, half_count = share * ranges["t_max"], ranges["t_max"] / 4095  # theirs rounds down, and ours to nearest
    theirs = [motor.encode_cmd_msg(0, 0, torque + half_count + slip, 0, 0) for slip in (-1e-9, 1e-9)]
    assert codec.encode_torque(torque, ranges["t_max"]) in theirs


@given(MODELS, st.binary(min_size=8, max_size=8))
def test_a_reply_reads_as_another_codec_reads_it(model, reply):
    motor, ranges = their_motor(model)
    theirs, ours, span = (
        motor.decode_sensor_feedback(reply),
        codec.decode_state(reply, ranges["v_max"]),
        ranges["p_max"],
    )
    encoder = Encoder(BusJoint(id=1), 2**16, codec.count_size(span, 16), -span, theirs["pos"] / 2)
    assert (encoder.follow(ours.position), ours.velocity) == pytest.approx((theirs["pos"], theirs["vel"]), abs=1e-9)


def test_the_special_frames_are_those_of_another_codec():
    theirs = DaMiaoMotor.encode_enable_msg(), DaMiaoMotor.encode_disable_msg(), DaMiaoMotor.encode_clear_error_msg()
    assert theirs == (codec.ENABLE, codec.DISABLE, codec.CLEAR_ERROR)


def test_velocity_is_the_motors_own_with_the_joints_sign(opened):
    bench = opened("can")
    bench.emulator.data.qvel[:] = 1.0, 2.0
    bench.read()
    assert bench.sample.readings["rate"] == pytest.approx([1.0, 2.0], abs=0.03)


@pytest.mark.parametrize(
    ("joint", "field", "value", "words"),
    [
        ("hip", "error", 14, r"hip reports error 14 \(overload\)"),
        ("hip", "error", 5, "hip reports error 5"),
        ("hip", "celsius", 81, "hip reports a temperature of 81 °C"),
        ("hip", "enabled", False, "hip has switched itself off"),
        ("knee", "error", 5, r"knee reports error 5 \(encoder\)"),
        ("knee", "celsius", 81, "knee reports a temperature of 81 °C"),
    ],
)
def test_a_motors_trouble_is_a_fault(opened, joint, field, value, words):
    bench = opened("can")
    bench.drive([0, 0])
    bench.emulator.actuators[joint].celsius = 80
    assert all(bench.read() is not None for _ in range(3))
    setattr(bench.emulator.actuators[joint], field, value)
    with pytest.raises(RunError, match=words):
        bench.read()


def test_a_damiaos_error_stays_until_the_operators_reset(opened):
    bench = opened("can")
    bench.drive([0, 0])
    bench.wait(0.07)
    for _ in range(2):
        with pytest.raises(RunError, match="communication lost"):
            bench.read()
        bench.driver.stop()
        bench.wait(0)
    bench.driver.reset()
    bench.wait(0)
    assert bench.read() is not None and not bench.emulator.actuators["hip"].enabled


@pytest.mark.parametrize(
    ("joint", "field", "value", "words"),
    [
        ("hip", "ranges", [12.566, 30, 10], "hip.position_range is 12.5, but the motor has 12.566"),
        ("hip", "ranges", [12.5, 30, 28], "hip.torque_range is 10, but the motor has 28"),
        ("hip", "control_mode", 2, "not in MIT mode"),
        ("hip", "access_register", lambda data: data[:4] + bytes(4), "the motor has 0"),
        ("knee", "reply_id", 2, "motor 2 sends no reply of 8 bytes on reply_id 0"),
        ("knee", "firmware", "cubemars-6-byte", "motor 2 sends no reply of 8 bytes"),
    ],
)
def test_another_motor_than_the_stated_one_is_refused(opened, joint, field, value, words):
    with pytest.raises(InputError, match=words):
        opened("can", before=lambda emulator: setattr(emulator.actuators[joint], field, value))


def test_a_second_driver_is_refused_and_leaves_the_motors_on(opened):
    bench = opened("can")
    bench.drive([0.5, 0.5])
    with pytest.raises(InputError, match="another rtctl is using"):
        Bench(bench.planned, bench.emulator)
    assert all(motor.enabled for motor in bench.emulator.actuators.values())


def test_six_byte_firmware_and_a_motor_that_only_measures(emulated, tmp_path):
    knee = "driver.joints.knee."
    experiment, emulator = emulated("can", {knee + "firmware": "cubemars-6-byte", knee + "temperature_offset_c": None})
    model = tmp_path / "model.xml"
    model.write_text(model.read_text().replace('<motor name="hip" joint="hip" forcerange="-8 8"/>', ""))
    (tmp_path / "swing.csv").write_text("time_s,hip,knee\n0,0,0\n0.5,0,0\n1,0,0\n")
    rewrite(experiment, {"feedback.position_weight": 1.0, "stop.park": None})
    emulator.data.qpos[:] = 0.2, 0.3
    bench = Bench(plan(experiment), emulator)
    assert bench.read() == pytest.approx([0.2, 0.3], abs=1e-3)
    bench.drive([0.5])
    assert all(bench.read() is not None for _ in range(4))
    assert bench.torques == pytest.approx([0, 0.5], abs=0.005)
    bench.driver.close()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[:-3] + b"\r",
        lambda line: b"t0\r",
        lambda line: b"T00000" + line[1:],
        lambda line: b"r" + line[1:5] + b"\r",
        lambda line: line[:5] + b"07" + line[7:],
    ],
    ids=["cut short", "stub", "extended", "remote", "another motor"],
)
def test_a_frame_that_is_not_a_whole_reply_is_no_position(opened, spoil):
    bench = opened("can")
    bench.emulator.spoil = lambda line: spoil(line) if line.startswith(b"t") else line
    bench.driver.patience = 0.02
    assert bench.read() is None
    bench.wait(0)
    bench.emulator.spoil, bench.driver.patience = bytes, 5.0
    assert bench.read() is not None


def test_a_bus_without_a_descriptor_discards_old_frames_and_bounds_a_flood():
    name = f"test-{threading.get_ident()}"
    bus = Bus(CanSettings(kind="mit-can", interface="virtual", channel=name, joints={}), 0.03)
    with can.Bus(name, "virtual", ignore_config=True) as peer:

        def send(count, data):
            for _ in range(count):
                peer.send(can.Message(arbitration_id=1, data=data, is_extended_id=False))

        send(5, b"old")
        assert len(list(bus.waiting())) == 5
        send(2000, b"new")
        heard = list(bus.listen(0.0))
    bus.close()
    assert set(heard) == {(1, b"new")} and len(heard) < 2000


def torques_at_each_frame(bench, name):
    motor, seen, reply = bench.emulator.actuators[name], [], bench.emulator._reply

    def note(identifier, data):
        seen.extend([abs(motor.torque(bench.now))] * (identifier == motor.reply_id))
        reply(identifier, data)

    bench.emulator._reply = note
    return seen


def test_a_motor_that_takes_no_command_while_disabled_does_not_wake_with_its_old_torque(opened):
    bench = opened("can")
    bench.drive([2.0, 2.0])
    bench.driver.stop()
    bench.wait(0.001)
    seen = torques_at_each_frame(bench, "knee")
    bench.drive([0, 0])
    assert bench.emulator.actuators["knee"].enabled and max(seen) < 0.005


def test_a_torque_that_another_program_left_in_such_a_motor_lasts_for_one_frame(opened):
    bench = opened("can", before=lambda emulator: emulator.actuators["knee"].command.__setitem__(4, 9.0))
    seen = torques_at_each_frame(bench, "knee")
    bench.driver.release()
    bench.wait(0)
    assert seen.count(9.0) == 1 and seen[-1] < 0.005
