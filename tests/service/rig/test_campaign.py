"""The short form of tools/fault_campaign.py, and the real acrobot logs."""

import numpy as np
import pytest

from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from rtctl_drivers.frames import Request
from rtctl_drivers.supervisor import decide, inspect, new_supervisor
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event
from rtctl_safety.oscillation import EFFORT, check_oscillation, new_watch
from tests.rigs import arm, swing
from tests.support import fault_injection as campaign
from tests.support.fault_cases import ARM7, arm7_case, random_case
from tests.support.judge import Judge
from tests.support.stepped_rig import SteppedRig, plan


def test_no_kind_of_fault_breaks_a_limit_or_drops_the_arm():
    outcomes = list(campaign.inject_many([arm7_case(path) for path in ARM7], 30, seed=1))
    assert [outcome for outcome in outcomes if outcome.failures] == []
    assert {Fault.NONE, Fault.WATCHDOG, Fault.STALE, Fault.JUMP, Fault.BAD_READING} <= {one.latched for one in outcomes}


def test_nor_on_plants_with_real_actuators_faults_where_clean_trials_do_not_trip(tmp_path):
    cases = [random_case(seed, tmp_path) for seed in range(4)]
    assert [outcome for outcome in campaign.inject_many(cases, 45, seed=1) if outcome.failures] == []
    assert list(campaign.false_trips(cases, 40, seed=1)) == []


@pytest.mark.parametrize(
    ("rig", "kind", "moment", "seed"),
    [
        (32, "payload", "hold", 3519),
        (32, "push", "hold", 7177),
        (42, "frozen_position", "trial", 6904),
        (96, "unstable_gains", "trial", 8354),
    ],
)
def test_nor_in_the_hardest_cases_of_the_long_campaign(tmp_path, rig, kind, moment, seed):
    outcome = campaign.inject_one(random_case(rig, tmp_path), kind, moment, seed)
    assert outcome.latched and outcome.failures == []


def test_a_servo_in_its_dead_band_is_not_taken_for_a_frozen_sensor(armed):
    servo = arm(actuator='<position joint="{}" kp="20" kv="1"/>')
    keys = {"mode": "position", "feedback": None, "limits.torque_rate": None, "learning.max_step": None}
    keys |= {"limits.tracking_error": 0.2, "driver.dry_friction": 0.3, "driver.encoder_resolution": 0.0015}
    rig = armed(keys, [{"kind": "frozen_position"}], model=servo, motion=swing(duration_s=3.0))
    for fault in (Fault.NONE, Fault.FROZEN):
        rig.begin_trial()
        rig.finish()
        assert rig.fault == fault
        rig.inject()


@pytest.mark.parametrize("experiment", ARM7, ids=lambda path: path.stem)
def test_clean_trials_do_not_trip_and_a_dead_loop_stops_the_tool_short(experiment):
    assert list(campaign.false_trips([arm7_case(experiment)], 3, seed=1)) == []
    halt = campaign.worst_halt(experiment, 0.66)
    assert halt.travel_m > 0.1  # the phases include a fast one
    assert np.less(halt, campaign.WORST_HALT).all()


@pytest.mark.parametrize("event", [None, Event.STOP], ids=["in a trial", "in a stop"])
@pytest.mark.parametrize(("joint", "left"), [("joint2", 28.0), ("joint2", 5.0), ("joint4", 17.0), ("joint4", 0.0)])
def test_a_weak_motor_does_not_drop_the_arm(joint, left, event):
    path, weak = ARM7[0], {"kind": "saturation", "joint": joint, "size": left, "duration_s": 5.0}
    planned, judge = plan(path), Judge.of(path)
    for phase in (0.3, 1.0, 1.7):
        rig = SteppedRig(planned, faults=[weak])
        rig.arm()
        rig.begin_trial()
        rig.wait(phase)
        rig.runner.order(event or Event.NONE)
        rig.inject()
        assert campaign.drop_below_reference(judge, rig.wait(1.5)[::5]) < campaign.FALL_M


def test_the_judge_sees_each_broken_limit_and_a_fall():
    judge = Judge.of(ARM7[0])
    still, none = np.tile([0, 0, 0, -1.5, 0, 1.5, 0], (100, 1)), np.zeros((100, 7))
    ramp = np.outer(np.linspace(0, 1, 100), np.eye(7)[1])
    assert judge.broken_limits(still, none) == []
    assert judge.broken_limits(still, 88 * ramp) == ["the torque limit was broken"]
    assert judge.broken_limits(still, 5.1 * ramp.round()) == ["the torque rate limit was broken"]
    assert judge.broken_limits(still + 1.8 * ramp, none) == ["the position limit was broken"]
    assert len(judge.broken_limits(still * np.nan, none * np.nan)) == 3
    assert [judge.shakes(size * np.sign(np.sin(10 * np.pi * ramp))) for size in (40, 50)] == [0, 9]
    assert judge.halt(np.arange(100) / 1000, still) == (0, 0, 0)
    halt = judge.halt(np.arange(100) / 1000, still + 0.5 * ramp)
    assert halt.travel_m > halt.sag_m > 0.2 and halt.rest_s == np.inf


@pytest.mark.real_data
@pytest.mark.parametrize("log", ["tvlqr_experiment01.csv", "tvlqr_experiment02.csv"])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_real_acrobot_log_trips_only_if_it_is_spoiled(shared, log, frozen):
    path = shared / "rigs/acrobot/swingup.toml"
    planned = plan_experiment(path, load_experiment(path))
    rows = np.genfromtxt(shared / "data/acrobot" / log, delimiter=",", names=True)
    times, positions = rows["time"], np.c_[rows["pos_meas1"], rows["pos_meas2"]]
    if frozen:
        positions[1500:, 1] = positions[1500, 1]
    cycle = planned.cycle
    targets = [
        np.transpose([np.interp(times, cycle.times - cycle.motion_start, column) for column in table.T])
        for table in (cycle.motion.positions, cycle.motion.velocities)
    ]
    plan_rows = np.genfromtxt(shared / "data/acrobot/ilqr_reference.csv", delimiter=",", names=True)
    efforts, watch = np.zeros((len(times), 1), EFFORT), new_watch(1)
    efforts["feedforward"][:, 0] = np.interp(times, plan_rows["time"], plan_rows["tau2"])
    efforts["feedback"][:, 0] = rows["tau_con2"] - efforts["feedforward"][:, 0]
    host, _, _ = new_supervisor(planned.limits, limp=False)
    for tick, time in enumerate(times):
        host.sample.head.time, host.sample.readings["value"] = time, positions[tick]
        inspect(host)
        head = host.inbox.head
        head.sequence, head.time, head.request = tick + 1, time, Request.DRIVE if tick else Request.PRELOAD
        host.inbox.targets["value"], host.inbox.targets["rate"] = targets[0][tick], targets[1][tick]
        host.inbox.values[:] = rows["tau_con2"][tick]
        estimates, fault = host.monitor.estimates, host.monitor.head.fault
        check_oscillation(planned.limits, watch, time, efforts[tick], estimates, host.inbox.targets, fault)
        decide(host)
    assert host.monitor.head.fault.code == (Fault.FROZEN if frozen else Fault.NONE)
    assert host.head.released != frozen
