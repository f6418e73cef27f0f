"""The three stops, rigs without a brake, heat and the workspace."""

import numpy as np
import pytest

import rtctl
from rtctl import InputError, RunError
from rtctl_drivers.frames import Drive
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode
from tests.rigs import arm, swing, write_experiment
from tests.support.stepped_rig import true_motion

FLAT = arm().replace('axis="0 1 0"', 'axis="0 0 1"').replace("0 0 0 0 0 -0.3", "0 0 0 0.3 0 0")  # no gravity load
LIMP = {"driver.brake": False, "stop.may_fall": True, "stop.park": 0.0}
HOT = {"limits.continuous_torque": 0.2, "limits.torque": 5.0, "limits.peak_time_s": 0.4, "learning.law": "off"}
DEAD_LOOP = {"kind": "lost_frames", "duration_s": 1e3}
EXITS = {
    "stop": lambda rig: rig.runner.order(Event.STOP),
    "quit": lambda rig: rig.runner.dismiss(),
    "dead loop": lambda rig: rig.inject(0),
    "bad sensor": lambda rig: rig.inject(1),
    "silent device": lambda rig: rig.inject(2),
}


def to_peak_speed(rig, downward=True):
    speeds = rig.planned.cycle.motion.velocities[:, 0]
    rig.begin_trial()
    rig.wait(0.2 + rig.planned.cycle.times[speeds.argmin() if downward else speeds.argmax()])
    return rig.simulator.data.qpos[0]


@pytest.mark.parametrize("way", EXITS)
def test_every_exit_at_peak_speed_ends_braked_and_unpowered_close_by(armed, way):
    rig = armed(faults=[DEAD_LOOP, {"kind": "nan_position"}, {"kind": "stall", "duration_s": 0.2}])
    position = to_peak_speed(rig)
    EXITS[way](rig)
    _, positions, torques = true_motion(rig.wait(1.0))
    assert np.abs(positions - position).max() < 0.17  # at 2.7 rad/s
    assert not rig.is_released and not torques[-1].any() and abs(rig.simulator.data.qvel[0]) < 1e-3
    assert rig.last["trace"]["mode"] == (Mode.DISABLED if way == "stop" else Mode.FAULTED)


@pytest.mark.parametrize("moment", ["hold", "stop"])
def test_a_sensor_that_freezes_with_no_target_moving_is_caught(armed, moment):
    rig = armed({"driver.position_noise": 2e-5}, [{"kind": "frozen_position"}])
    rig.wait(1.0)
    if moment == "stop":
        to_peak_speed(rig)
        rig.runner.order(Event.STOP)
    rig.inject()
    rig.wait(0.04)
    assert rig.fault == Fault.STALE and not rig.is_released


def test_a_perfect_sensor_at_rest_is_not_taken_for_frozen(armed):
    rig = armed({"driver.position_noise": None})
    rig.begin_trial()
    rig.wait(20.0)
    assert rig.last["trace"]["mode"] == Mode.HOLDING


def test_a_stop_that_the_motor_cannot_make_goes_to_the_brake_early(armed):
    rig = armed(faults=[{"kind": "push", "size": -30.0, "duration_s": 0.1}])
    rig.runner.order(Event.STOP)
    rig.inject()
    rig.wait(0.07)
    assert not rig.is_released


def test_damping_stops_a_flat_rig_without_pulling_it_back(armed):
    rig = armed({"stop.kind": "damp", "driver.brake": False}, [DEAD_LOOP], model=FLAT)
    position = to_peak_speed(rig)
    rig.inject()
    _, positions, _ = true_motion(rig.wait(1.0))
    assert 0.1 < position - positions[-1, 0] < 0.3
    assert positions[-1, 0] - positions.min() < 0.005 and abs(rig.simulator.data.qvel[0]) < 0.02


def test_a_fade_goes_straight_to_zero_and_leaves_the_joint_free(armed):
    rig = armed(LIMP | {"stop.kind": "fade"}, [{"kind": "nan_position"}])
    rig.inject()
    torques = true_motion(rig.wait(0.6))[2][:, 0]
    assert torques[2:250] == pytest.approx(np.linspace(torques[1], 0, 251)[1:249], abs=0.005)
    assert torques[0] > 0.3 and torques[-1] == 0 and rig.simulator.data.qpos[0] < 0.1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"stop.kind": "damp"}, "would let this rig fall"),
        ({"stop.kind": "fade"}, "must not lock"),
        ({"driver.brake": False}, "stop.may_fall = true"),
        ({"driver.brake": False, "stop.may_fall": True}, "stop.park"),
        (LIMP | {"stop.park": 2.5}, "stop.park"),
    ],
)
def test_a_stop_that_does_not_suit_the_rig_is_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        rtctl.run(write_experiment(tmp_path, keys), tmp_path / "book", 1, in_process=True)
    assert not (tmp_path / "book").exists()


def test_a_rig_without_a_brake_is_parked_at_the_end(tmp_path):
    experiment = write_experiment(tmp_path, LIMP | {"driver.start_position": 0.0})
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        assert session.run_trial().valid
    assert abs(session.live.last["sample"]["truth"]["positions"]["value"][0]) < 0.01
    assert rtctl.replay_logbook(tmp_path / "book").identical


@pytest.mark.parametrize("end", ["quit", "heat"])
def test_a_rig_without_a_brake_is_held_after_a_fault_and_then_lowered_gently(armed, end):
    rig = armed(LIMP | (HOT if end == "heat" else {}), [DEAD_LOOP])
    to_peak_speed(rig, downward=False)
    rig.inject()
    rig.wait(2.0)
    assert rig.last["sample"]["head"]["drive"] == Drive.STOPPED and rig.simulator.data.qpos[0] > 0.5
    if end == "quit":
        rig.runner.dismiss()
    ticks = rig.wait(20.0)
    times, positions, torques = true_motion(ticks)
    assert np.abs(np.diff(positions[:, 0]) / np.diff(times)).max() < 0.8  # a free fall reaches 3 rad/s
    assert abs(positions[-1, 0]) < 0.02 and not torques[-1].any() and ticks["trace"]["heat"].max() < 1.0


def test_holding_spends_heat_until_the_brake_takes_the_load(armed):
    rig = armed(HOT)
    heat = rig.wait(60.0)["trace"]["heat"]
    assert rig.fault == Fault.HEAT and not rig.is_released
    assert 0.9 <= heat.max() < 1.0 and heat[-1] < heat.max()


@pytest.mark.parametrize("keys", [{}, LIMP], ids=["braked", "parked"])
def test_heat_carries_across_trials_and_ends_the_run_in_order(tmp_path, keys):
    with pytest.raises(RunError, match="let the rig cool"):
        rtctl.run(write_experiment(tmp_path, HOT | keys), tmp_path / "book", 50, in_process=True)
    trials = rtctl.status(tmp_path / "book")["trials"]
    assert 2 < len(trials) < 50 and all(trial["valid"] for trial in trials)


def box(lowest_x):
    return {"limits.workspace": {"site": "tool", "lower": [lowest_x, -1, -1], "upper": [1, 1, 1]}}


def test_a_push_toward_the_edge_of_the_workspace_stops_inside_it(armed):
    rig = armed(box(-0.25) | {"limits.velocity": 10.0}, [{"kind": "push", "size": 6.0, "duration_s": 0.15}])
    to_peak_speed(rig, downward=False)
    rig.inject()
    _, positions, _ = true_motion(rig.wait(1.0))
    assert rig.fault == Fault.WORKSPACE and -0.3 * np.sin(positions.max()) > -0.25


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (box(-0.15), "motion.csv.*outside the workspace"),
        (box(-0.25) | {"driver.start_position": 1.9}, "way from where the rig stands.*workspace"),
        ({"driver.start_position": 2.1}, "shoulder stands at 2\\..*, outside its range"),
    ],
)
def test_a_way_that_leaves_the_allowed_space_is_refused_before_arming(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        rtctl.run(write_experiment(tmp_path, keys), tmp_path / "book", 1, in_process=True)
    assert not (tmp_path / "book").exists()


def test_the_move_to_the_start_is_slow(armed):
    times, positions, _ = true_motion(armed({"driver.start_position": -1.5}, motion=swing()).ticks)
    assert 0.4 < np.abs(np.diff(positions[:, 0]) / np.diff(times)).max() < 0.52


def test_an_earlier_stop_is_not_taken_for_the_answer_to_a_stop_that_interrupts_an_order(tmp_path):
    with rtctl.Session(write_experiment(tmp_path), tmp_path / "book", in_process=True) as session:
        commander, collect = session.live.commander, session._rig.collect
        with commander._changed:
            session.stop()
            earlier = collect()
            unseen = [earlier]
            session._rig.collect = lambda: unseen.pop() if unseen else collect()
            commander._awaited = Event.ARM  # as a Ctrl-C leaves it
            answer = commander.perform(Event.STOP)
        assert answer["sample"]["head"]["sequence"][0] > earlier["sample"]["head"]["sequence"][-1]


def test_an_earlier_stop_is_not_taken_for_the_answer_to_an_order(tmp_path):
    with rtctl.Session(write_experiment(tmp_path), tmp_path / "book", in_process=True) as session:
        with session.live.commander._changed:  # the recorder has not seen the stop when the next order comes
            session.stop()
            session._rig._runner.order(*session._rig._orders.pop())
            unseen, collect = [session._rig._runner.run(1)], session._rig.collect
            session._rig.collect = lambda: unseen.pop() if unseen else collect()
            session.arm()
        assert session.mode == Mode.HOLDING
