import math
import os
import time
import tty

import numpy as np
import pytest

from rtctl import InputError, RunError
from rtctl_drivers.devices.dynamixel import table
from rtctl_drivers.devices.dynamixel.line import Line
from tests.support.emulators import servos
from tests.support.emulators.servos import packet

# From the Sync Read and Sync Write examples of ROBOTIS's Protocol 2.0 manual.
SYNC_READ = bytes.fromhex("FFFFFD00 FE 0900 82 8400 0400 01 02 CEFA")
FIRST_STATUS = bytes.fromhex("FFFFFD00 01 0800 55 00 A6000000 8CC0")
SECOND_STATUS = bytes.fromhex("FFFFFD00 02 0800 55 00 1F080000 BABE")
SYNC_WRITE = bytes.fromhex("FFFFFD00 FE 1100 83 7400 0400 01 96000000 02 AA000000 8287")


@pytest.fixture
def wire():
    """A line, and the descriptor of its far end."""
    master, slave = os.openpty()
    tty.setraw(slave)
    line = Line(os.ttyname(slave), 1_000_000, 1.0)
    yield line, master
    line.close()
    os.close(master)
    os.close(slave)


def positions(wire, reply, patience=0.0):
    """What a sync read of servos 1 and 2 makes of this reply, and the question that it sent."""
    (line, master), asked = wire, []
    expect = line._port.expect

    def answer(seconds):
        asked.append(os.read(master, 100))
        os.write(master, reply)
        expect(seconds)

    line._port.expect = answer
    replies = line.read(table.PRESENT_POSITION, [1, 2], patience)
    line._port.expect = expect
    return {servo: table.PRESENT_POSITION.decode(status.data, 132) for servo, status in replies.items()}, asked[0]


def test_the_manuals_example_packets(wire):
    assert positions(wire, FIRST_STATUS + SECOND_STATUS, 5.0) == ({1: 166, 2: 2079}, SYNC_READ)
    wire[0].write(table.GOAL_POSITION, {1: 150, 2: 170})
    assert os.read(wire[1], 100) == SYNC_WRITE


def test_the_emulator_makes_the_manuals_packets():
    for example in (SYNC_READ, FIRST_STATUS, SECOND_STATUS, SYNC_WRITE):
        assert packet(example[4], example[7:-2]) == example


def test_no_flipped_bit_and_no_cut_passes_for_a_position(wire):
    whole, size = int.from_bytes(SECOND_STATUS), len(SECOND_STATUS)
    spoilt = [(whole ^ 1 << bit).to_bytes(size) for bit in range(8 * size)]
    for reply in spoilt + [SECOND_STATUS[:length] for length in range(size)]:
        assert positions(wire, FIRST_STATUS + reply)[0] == {1: 166}


@pytest.mark.parametrize("body", [b"\x55\x07", b"\x55\x00\x01\x02", b"\x55\x03\x01\x02\x03\x04", b"\x55" + bytes(9)])
def test_a_sound_packet_with_an_error_or_another_length_is_no_position(wire, body):
    assert positions(wire, packet(1, body) + SECOND_STATUS)[0] == {2: 2079}


def test_a_value_that_looks_like_a_header_is_unstuffed(wire):
    assert positions(wire, packet(1, b"\x55\x00\xff\xff\xfd\xff") + SECOND_STATUS)[0] == {1: -131073, 2: 2079}


def test_a_lost_reply_is_awaited_asleep_and_not_by_the_wall_clock(wire, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0.0)
    looks, read = [], wire[0]._port.readPort
    wire[0]._port.readPort = lambda length: looks.append(length) or read(length)
    assert positions(wire, b"", 0.05)[0] == {} and len(looks) == 1


def test_an_endless_flood_ends_the_read(wire, monkeypatch):
    monkeypatch.setattr(wire[0]._port.ser, "read", bytes)
    assert positions(wire, b"\0", 60.0)[0] == {}


def test_a_port_serves_one_driver(wire):
    with pytest.raises(InputError, match=r"driver\.port: .*lock"):
        Line(wire[0]._port.ser.port, 1_000_000, 1.0)


def test_the_items_are_where_the_sdks_table_has_them():
    items = [item for item in vars(table).values() if isinstance(item, table.Item) and item.name[0].isupper()]
    assert len(items) == 17 and all(table.has(1020, item) for item in items)


def test_a_position_target_is_reached_and_then_held_through_a_stop(opened):
    bench = opened("position", {"driver.joints.elbow.zero": -math.pi + 0.1})
    bench.drive([0.2, 0.3])
    for step in range(30):
        bench.wait(0.03)
        bench.read()
        if step == 15:
            bench.driver.stop()
            bench.driver.write(np.zeros(2))
    assert bench.read() == pytest.approx([0.2, 0.3], abs=0.04)
    assert bench.read() == pytest.approx(bench.emulator.data.qpos, abs=1e-3)


@pytest.mark.parametrize("example", ["current", "position"])
@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda bench, servo: servo.__setitem__(servos.HARDWARE_ERROR, 0x24), r"\(overheating, overload\)"),
        (lambda bench, servo: servo.reboot(), "elbow has rebooted"),
        (lambda bench, servo: servo.__setitem__(servos.TORQUE_ENABLE, 0), "elbow has its torque switched off"),
        (lambda bench, servo: bench.wait(0.1), "heard nothing for too long"),
    ],
)
def test_a_servos_trouble_is_a_fault(opened, example, mishap, words):
    bench = opened(example)
    bench.drive([0, 0])
    assert bench.read() is not None
    mishap(bench, bench.emulator.actuators["elbow"])
    with pytest.raises(RunError, match=words):
        bench.read()


@pytest.mark.parametrize(
    ("address", "value", "words"),
    [
        (0, 1030, "elbow: servo 2 is model XM430-W210, not XM430-W350"),
        (6, 37, "no bus watchdog"),
        (9, -1, "Return Delay Time"),
        (10, 1, "Drive Mode"),
        (10, 8, "Drive Mode"),
        (20, -512, "Homing Offset"),
        (38, 400, "Current Limit of the servo of elbow allows 1.92 N m"),
        (63, 0x30, "overheating"),
        (64, 1, "powered in another mode"),
        (70, 0x20, r"hardware error \(overload\)"),
    ],
)
def test_an_unfit_servo_is_refused_before_anything_is_written(opened, address, value, words):
    seen = []

    def before(emulator):
        emulator.actuators["elbow"][address] = value
        seen.extend(emulator.actuators.values())

    with pytest.raises(InputError, match=words):
        opened("current", {"rate_hz": 300}, before)
    assert [servo[servos.MODE] for servo in seen] == [3, 3]


@pytest.mark.parametrize("example", ["current", "position"])
@pytest.mark.parametrize("arrangement", ["as shipped", "drive mode 0", "only the shadow is named", "both are named"])
def test_servos_paired_by_secondary_id_are_refused_before_anything_is_written(opened, example, arrangement):
    seen = []

    def before(emulator):
        shoulder, elbow = emulator.actuators.values()
        shadow = emulator.pair("elbow", 7)
        if arrangement != "as shipped":
            elbow[servos.DRIVE_MODE] = 0
        if arrangement == "only the shadow is named":
            shadow[servos.SECONDARY_ID], elbow[servos.SECONDARY_ID] = -1, shadow.id
        if arrangement == "both are named":
            shadow[servos.SECONDARY_ID], shoulder[servos.SECONDARY_ID] = -1, elbow.id
        seen.extend([shoulder, elbow, shadow])

    with pytest.raises(InputError, match=r"elbow: servos \d and \d are paired .* Do not change the Drive Mode"):
        opened(example, before=before)
    assert [(servo[servos.MODE], servo.enabled) for servo in seen] == [(3, False)] * 3


def test_a_pair_that_is_parted_as_the_message_says_and_a_group_id_drive_one_servo_for_each_joint(opened):
    def before(emulator):
        emulator.pair("elbow", 7)[servos.SECONDARY_ID] = -1
        for servo in emulator.actuators.values():
            servo[servos.DRIVE_MODE], servo[servos.SECONDARY_ID] = 0, 100

    bench = opened("current", before=before)
    bench.drive([0.5, 0.5])
    assert bench.torques == pytest.approx([0.5, 0.5], abs=0.005) and not bench.emulator.others[0].enabled


def test_the_unit_of_current_is_the_models_own(opened):
    keys = {"model": "XH430-V350", "torque_per_amp": 3.3 / 0.7}
    bench = opened("current", {f"driver.joints.elbow.{key}": value for key, value in keys.items()})
    bench.drive([0.5, 0.5])
    assert bench.torques == pytest.approx([0.5, 0.5], abs=0.005)


def test_only_the_330_series_has_a_current_mode_that_is_refused():
    models = table.known_models().items()
    current = [name for name, number in models if table.has(number, table.GOAL_CURRENT) and name.startswith("X")]
    refused = [name for name in current if table.amps_per_count(name) is None]
    assert refused == [name for name in current if "330-" in name] and len(refused) == 6


def test_a_330_serves_in_position_mode(opened):
    bench = opened("position", {"driver.joints.elbow.model": "XC330-M288"})
    bench.drive([0.1, 0.1])
    assert bench.read() is not None and (bench.torques > 0).all()


@pytest.mark.parametrize("example", ["current", "position"])
def test_a_servo_that_missed_the_order_to_switch_on_is_a_fault(opened, example):
    bench = opened(example)
    servo = bench.emulator.actuators["elbow"]
    servo.write = lambda address, data, write=servo.write: address == servos.TORQUE_ENABLE or write(address, data)
    bench.drive([0, 0])
    with pytest.raises(RunError, match="elbow has its torque switched off"):
        bench.read()
