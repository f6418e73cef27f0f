"""Driver calls that raise, under the real driver host. The arm is held out level, so that it falls if it is dropped."""

import numpy as np
import pytest

from rtctl_drivers.frames import Drive
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode
from tests.rigs import swing
from tests.service.rig.test_stops import LIMP
from tests.support.stepped_rig import true_motion

LEVEL = swing()[0], swing()[1] + 1.0
ENDINGS = {
    "stop": (lambda rig: rig.runner.order(Event.STOP), Fault.STOP_FAILED),
    "quit": (lambda rig: rig.runner.dismiss(), Fault.STOP_FAILED),
    "dead loop": (lambda rig: rig.inject(0), Fault.WATCHDOG),
}
FAULTS = [{"kind": "lost_frames", "duration_s": 1e3}, {"kind": "encoder_jump"}]


@pytest.fixture
def rig(armed):
    return armed(faults=FAULTS, hosted=True, motion=LEVEL)


@pytest.mark.parametrize("seconds", [0.0, 2.0], ids=["once", "for a while"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_the_motors_hold_until_a_stop_succeeds(rig, ending, seconds):
    end, code = ENDINGS[ending]
    rig.break_call("stop", seconds)
    end(rig)
    _, positions, torques = true_motion(rig.wait(3.0))
    assert np.ptp(positions) < 0.03
    assert np.abs(np.diff(torques[:, 0])).max() <= 2000 / 500
    assert not rig.is_released and not rig.simulator.plant.body.motors["command"].any()
    assert (rig.fault, rig.runner.report.device_error) == (code, "stop failed")


def test_a_rig_whose_stop_keeps_failing_is_held_and_the_loop_is_not_left_waiting(rig):
    rig.break_call("stop", 1e3)
    rig.runner.order(Event.STOP)
    rig.finish()
    assert rig.last["trace"]["mode"] == Mode.FAULTED
    ticks = rig.wait(8.0)
    assert np.ptp(true_motion(ticks)[1]) < 0.01 and (ticks["sample"]["head"]["drive"] == Drive.STOPPED).all()


def test_a_host_that_must_quit_waits_for_the_device_and_then_lowers_the_rig_gently(rig):
    rig.break_call("stop", 1e3)
    rig.runner.dismiss()
    times, positions, _ = true_motion(rig.wait(20.0))
    assert np.ptp(positions[times < times[0] + 5.0]) < 0.03
    assert np.abs(np.diff(positions[:, 0]) / np.diff(times)).max() < 1.5  # a free fall reaches 6 rad/s
    assert times[-1] - times[0] < 11.0 and abs(positions[-1, 0]) < 0.1


@pytest.mark.parametrize("first", ["sensor", "device"])
def test_a_bad_sensor_is_not_fed_back_while_a_stop_fails(rig, first):
    """A device fault outranks a sensor's, and must not hide it."""
    writes = iter([first == "device"])
    rig.simulator.fails = lambda call: call == "stop" or (call == "write" and next(writes, False))
    rig.wait(0.01)
    rig.inject(1)
    torques = true_motion(rig.wait(0.1))[2][5:]
    assert torques == pytest.approx(rig.planned.cycle.support[0, 0], abs=0.01)


def test_a_limp_device_is_told_again_to_stop(armed):
    rig = armed(LIMP | {"stop.kind": "fade"}, hosted=True)
    rig.break_call("stop", 0.1)
    rig.runner.order(Event.STOP)
    assert not true_motion(rig.wait(0.7))[2][255:].any()
    assert not rig.is_released and rig.fault == Fault.STOP_FAILED


@pytest.mark.parametrize("call", ["read", "write"])
def test_any_other_call_that_raises_hands_the_rig_to_the_device(rig, call):
    rig.break_call(call, 0.0)
    assert np.ptp(true_motion(rig.wait(0.2))[1]) < 0.005
    assert not rig.is_released and rig.fault == Fault.DEVICE
