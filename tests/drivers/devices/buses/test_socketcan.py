"""The mit-can driver through python-can's SocketCAN interface, on an emulated kernel queue."""

from contextlib import ExitStack

import numpy as np
import pytest

from rtctl import InputError, RunError
from rtctl_drivers.devices.mit_can.bus import Bus
from tests.drivers.devices.buses.stepped import PATIENT_S, Bench
from tests.support.emulators.socketcan import SocketCanMotors
from tests.support.stepped_rig import plan

FIRMWARE = (
    'firmware = "cubemars", reply_id = 0, timeout_s = 0.1, temperature_offset_c = 40',
    'firmware = "damiao", reply_id = 0x20',
    'firmware = "cubemars-6-byte", reply_id = 0, timeout_s = 0.1',
)
RANGES = "position_range = 12.5, velocity_range = 30, torque_range = 10"
WHEEL = '<body><joint name="{}" range="-90 90" armature="10"/><geom size=".1" contype="0"/></body>'


class Clock:
    """Stands in for the driver's `time`. It moves, and the bus with it, only while the driver waits."""

    def __init__(self, emulator, monkeypatch):
        self._emulator, self._now, receive = emulator, 0.0, Bus._receive

        def wait_for_frame(bus, seconds):
            if seconds and not bus._is_readable():
                emulator.catch_up()
                self._now += 0.0 if bus._is_readable() else seconds + 1e-9
            return receive(bus, 0.0)

        monkeypatch.setattr(Bus, "_receive", wait_for_frame)
        for module in ("bus", "driver", "traffic"):
            monkeypatch.setattr(f"rtctl_drivers.devices.mit_can.{module}.time", self)

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._emulator.catch_up()
        self._now += seconds


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Makes a `Bench` with so many motors."""
    monkeypatch.setattr(SocketCanMotors, "_serve", lambda _: None)  # no thread moves the bus meanwhile
    with ExitStack() as stack:

        def make(count):
            names = [f"wheel{index}" for index in range(count)]
            model = f"<mujoco><worldbody>{''.join(map(WHEEL.format, names))}</worldbody></mujoco>"
            (tmp_path / "model.xml").write_text(model)
            rows = [",".join(["time_s", *names]), *(f"{time}{',0' * count}" for time in (0, 0.5, 1))]
            (tmp_path / "rest.csv").write_text("\n".join(rows))
            joints = [f"{name} = {{id = {n + 1}, {FIRMWARE[n % 3]}, {RANGES}}}" for n, name in enumerate(names)]
            (tmp_path / "rest.toml").write_text(
                'rate_hz = 100\nmodel.file = "model.xml"\nreference.file = "rest.csv"\nlimits.torque = 5\n'
                f'[driver]\nkind = "mit-can"\ninterface = "socketcan"\nchannel = "{tmp_path}"\n[driver.joints]\n'
                + "\n".join(joints)
            )
            planned = plan(tmp_path / "rest.toml")
            emulator = SocketCanMotors(tmp_path / "model.xml", planned.experiment.driver["joints"])
            emulator.clock = lambda: 0.0
            Clock(emulator, monkeypatch)
            monkeypatch.setattr("can.interfaces.socketcan.socketcan.create_socket", emulator.create_socket)
            bench = Bench(planned, stack.enter_context(emulator))
            stack.callback(bench.driver.close)
            return bench, np.ones(count)

        yield make


def cut_after(emulator, frames):
    """Pull the cable once so many more frames have gone through."""
    deliver, left = emulator._deliver, iter(range(frames - 1, -1, -1))

    def counted(identifier, data):
        deliver(identifier, data)
        emulator.is_deaf |= next(left, None) == 0

    emulator._deliver, emulator.is_deaf = counted, frames == 0


@pytest.mark.parametrize("count", [4, 12])
def test_many_motors_are_armed_driven_and_stopped_through_the_short_queue(wheels, count):
    bench, command = wheels(count)
    bench.drive(command)
    assert bench.read() is not None and bench.torques == pytest.approx(command, abs=0.005)
    bench.driver.stop()
    bench.wait(0.001)
    assert not any(motor.enabled for motor in bench.emulator.actuators.values())


@pytest.mark.parametrize(("count", "frames"), [(1, 0), (2, 0), (2, 1), (2, 3), (7, 0), (7, 5), (7, 9), (7, 13)])
def test_a_cable_that_is_put_back_after_the_run_leaves_no_motor_pushing(wheels, count, frames):
    bench, command = wheels(count)
    bench.drive(command)
    bench.read()
    cut_after(bench.emulator, frames)
    for _ in range(12):
        bench.driver.patience = 0.002 if bench.emulator.is_deaf else 0.2
        bench.driver.write(command)
        bench.read()
    bench.driver.stop()
    assert bench.read() is None
    bench.driver.close()
    bench.wait(0.2)
    motors = {motor.id: motor for motor in bench.emulator.actuators.values()}
    stranded = [motors[frame[0]] for frame in bench.emulator.queue]
    assert stranded and not bench.torques.any()
    bench.emulator.is_deaf = False
    bench.wait(0.001)
    assert not bench.emulator.queue and np.abs(bench.torques).max() < 0.005 and not stranded[0].enabled


def test_a_cable_that_comes_out_while_arming_is_a_fault_and_enables_nothing_later(wheels):
    bench, _ = wheels(7)
    bench.read()
    bench.emulator.cut_cable()
    bench.expect_silence()
    with pytest.raises(RunError, match="stopped answering"):
        bench.driver.release()
    bench.driver.stop()
    bench.emulator.is_deaf = False
    bench.wait(0.001)
    assert not any(motor.enabled for motor in bench.emulator.actuators.values())


def test_a_full_queue_refuses_the_next_run_and_empties_when_the_cable_is_back(wheels):
    bench, command = wheels(2)
    bench.emulator.cut_cable()
    bench.expect_silence()
    assert all(bench.read() is None for _ in range(4))
    bench.driver.close()
    with pytest.raises(InputError, match=r"sends no reply.*wiring"):
        Bench(bench.planned, bench.emulator)
    bench.emulator.is_deaf = False
    bench.__init__(bench.planned, bench.emulator)
    bench.drive(command)
    assert bench.torques == pytest.approx(command, abs=0.005)
    bench.driver.close()


@pytest.mark.parametrize("count", [2, 7])
def test_a_tick_without_any_reply_does_not_use_up_the_room_for_good(wheels, count):
    bench, command = wheels(count)
    bench.drive(command)
    for _ in range(5):
        assert bench.read() is not None
        bench.emulator.spoil = lambda reply: b""
        bench.expect_silence()
        assert bench.read() is None
        bench.wait(0)
        bench.emulator.spoil, bench.driver.patience = bytes, PATIENT_S


def test_a_reply_to_the_last_command_is_not_counted_for_the_next_question(wheels):
    bench, command = wheels(3)
    bench.drive(command)
    bench.read()
    emulator, bus, late = bench.emulator, bench.driver._bus, []
    emulator.spoil = lambda reply: late.append(reply) or b""
    emulator.cut_cable()
    bench.driver.write(command)
    cut_after(emulator, 1)
    bench.wait(0)

    def offer_then_hear(*frame, offer=bus.offer):
        is_taken = offer(*frame)
        while late:
            emulator._kernel_end.send(late.pop())
        return is_taken

    bus.offer = offer_then_hear
    bench.expect_silence()
    assert len(late) == 1 and all(bench.read() is None for _ in range(4))
    bench.driver.stop()
    emulator.is_deaf = False
    bench.wait(0.001)
    assert not any(motor.enabled for motor in emulator.actuators.values())
