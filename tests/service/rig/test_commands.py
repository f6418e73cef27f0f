"""What reaches the drive: legal, finite and continuous, whatever happens upstream."""

import numpy as np
import pytest

import rtctl
from rtctl import InputError
from rtctl_drivers.pacer import new_pacer, next_tick
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode
from tests.rigs import swing, write_experiment
from tests.support.stepped_rig import true_motion


def test_the_rate_is_legal_at_the_drive_through_bad_frames_and_every_mode(armed):
    faults = [{"kind": "lost_frames", "duration_s": 0.02}, {"kind": "late_frames", "size": 0.02}]
    rig = armed({"limits.torque_rate": [-150, 200]}, [*faults, {"kind": "lost_frames", "duration_s": 0.05}])
    rig.begin_trial()
    for index, after_s in enumerate((0.75, 0.8, 1.05)):
        rig.inject(index, after_s)
    rig.finish()
    for event in (Event.RESET, Event.ARM, Event.STOP):
        rig.arm() if event == Event.ARM else rig.runner.order(event)
        rig.wait(0.3)
    steps = np.diff(true_motion(rig.ticks)[2][:, 0]) * 500
    assert set(rig.ticks["trace"]["mode"]) == set(Mode)
    assert (steps.min(), steps.max()) == pytest.approx((-150, 200))


@pytest.mark.parametrize("phase", [0.1, 0.8, 0.95, 1.1, 1.6])
def test_arming_again_after_a_fault_gives_no_kick_wherever_the_rig_was_moved(armed, phase):
    rig = armed(faults=[{"kind": "nan_position", "duration_s": 0.01}])
    rig.begin_trial()
    rig.inject(after_s=phase)
    rig.wait(2.0)
    rig.runner.order(Event.ARM, rig.planned.cycle.plan(rig.planned.baseline, rig.planned.limits))
    assert rig.wait(0.1)["trace"]["mode"].tolist() == [Mode.FAULTED] * 50  # nothing but a reset opens the latch
    rig.simulator.data.qpos[0] = moved = 1.2 - phase
    rig.wait(0.1)
    rig.runner.order(Event.RESET)
    assert rig.wait(0.1)["trace"]["mode"][-1] == Mode.DISABLED
    _, positions, torques = true_motion(rig.arm())
    assert np.abs(np.diff(torques[:, 0], prepend=0)).max() < 0.1  # the rate limit alone would allow 4
    assert np.abs(positions[:120] - moved).max() < 0.01 and rig.last["trace"]["mode"] == Mode.HOLDING


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", ["gains", "feedforward", "support", "value", "rate"])
def test_nothing_that_is_not_finite_in_a_plan_reaches_the_drive(armed, place, poison):
    rig = armed()
    plan = rig.planned.cycle.plan(rig.planned.baseline, rig.planned.limits, 0)
    holder = plan.inputs if place in plan.inputs.dtype.names else plan.targets
    table = plan.gains if place == "gains" else holder[place]
    table[len(table) // 3 :] = poison
    rig.runner.order(Event.RUN, plan)
    _, positions, torques = true_motion(rig.wait(3.0))
    assert rig.fault and rig.last["trace"]["mode"] == Mode.FAULTED
    assert np.abs(torques).max() < 10 and 0.25 < positions.min() < positions.max() < 0.8


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("key", ["limits.velocity", "limits.torque", "limits.torque_rate", "feedback.bandwidth_rad_s"])
def test_a_setting_that_is_not_finite_is_refused(tmp_path, key, poison):
    with pytest.raises(InputError, match=key):
        rtctl.check(write_experiment(tmp_path, {key: poison}))


@pytest.mark.parametrize("ticks", range(6))
def test_a_fast_legal_move_is_untouched_behind_a_delay(armed, ticks):
    rig = armed({"driver.command_delay_s": ticks / 500}, motion=swing(size=0.5))
    rig.begin_trial()
    trial = rig.finish()
    times, positions, torques = true_motion(trial)
    assert np.abs(np.diff(positions[:, 0]) / np.diff(times)).max() > 3.3 and not rig.fault  # the limit is 4
    assert (torques[1:, 0] == (trial["efforts"]["feedforward"] + trial["efforts"]["feedback"])[:-1, 0]).all()


def test_frames_that_arrive_expired_move_nothing(armed):
    rig = armed(faults=[{"kind": "late_frames", "size": 0.1, "duration_s": 10.0}])
    rig.begin_trial()
    rig.inject()
    _, positions, _ = true_motion(rig.wait(2.0))
    assert rig.fault == Fault.WATCHDOG and np.ptp(positions) < 0.005


def test_sequence_numbers_beyond_32_bits_change_nothing(armed):
    def trial(first_number):
        rig = armed()
        rig.runner._host.sample.head.sequence += first_number
        rig.begin_trial()
        return true_motion(rig.finish())[2]

    assert (trial(2**32 - 600) == trial(0)).all()


def test_the_clock_skips_what_a_stall_missed():
    head = new_pacer(0.001).head
    head.origin = 0.0
    deadlines = [next_tick(head, now) for now in (0.0002, 0.0011, 0.0153, 0.0161)]
    assert deadlines == pytest.approx([0.001, 0.002, 0.016, 0.017]) and head.missed == 13
