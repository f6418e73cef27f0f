"""The franka driver against a stand-in for pylibfranka. tools/franka_sim.py runs it against the real library."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import rtctl
from rtctl import InputError, RunError
from rtctl.config.examples import example
from rtctl.config.experiment import load_experiment, read_table
from rtctl.planning.plan.planner import plan_experiment
from rtctl.service.rig.arming import require_fit_to_arm
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.frames import Frame, sample_layout
from rtctl_safety.modes import Mode
from tests.support.emulators.examples import rewrite

STAND_IN = Path(__file__).parent / "stand_in"
DRIVER = "rtctl_drivers.devices.franka"


@pytest.fixture(autouse=True)
def library(monkeypatch):
    monkeypatch.syspath_prepend(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(STAND_IN))
    for name in ("pylibfranka", DRIVER):
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield importlib.import_module("pylibfranka")
    for name in ("pylibfranka", DRIVER):
        sys.modules.pop(name, None)


def write_example(folder, driver=None, **limits):
    source = example("franka/swing.toml")
    table = read_table(source)
    for key in ("model", "reference"):
        table[key]["file"] = str(source.parent / table[key]["file"])
    table["driver"] = driver or {"kind": "franka", "address": str(folder)}
    table["limits"] |= {"watchdog_s": 0.1} | limits
    (folder / "swing.toml").write_text(tomli_w.dumps(table))
    return folder / "swing.toml"


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    path = write_example(tmp_path_factory.mktemp("franka"))
    return plan_experiment(path, load_experiment(path))


class Arm:
    def __init__(self, planned, address):
        order = driver_config(planned, 0)
        order.settings["address"] = str(address)
        self.driver, self.sample = importlib.import_module(DRIVER).Franka(order), Frame(sample_layout(7, 7)).sample()
        self.robot = self.driver._robot
        self.robot.period = 0.0
        self.driver.read(self.sample)
        self.pose = self.sample.readings["value"].copy()
        self.weight = planned.model.gravity(self.pose[None])[0]

    def tick(self, extra=0.0):
        command = self.weight + extra
        self.driver.write(command)
        self.driver.read(self.sample)
        return command


@pytest.fixture
def arm(planned, tmp_path):
    return Arm(planned, tmp_path)


def test_the_robots_own_gravity_is_taken_away_so_the_arm_holds_still(arm):
    arm.driver.release()
    for _ in range(200):
        arm.tick()
    assert np.abs(arm.weight).max() > 20 and np.abs(arm.robot.received).max() < 1e-3
    assert arm.sample.readings["value"] == pytest.approx(arm.pose, abs=1e-5)


def test_the_torque_rate_is_legal_as_received_with_late_and_lost_packets_across_every_mode_change(arm, tmp_path):
    random = np.random.default_rng(0)
    arm.robot.fate = lambda: random.choice(["prompt", "late", "lost"])
    for _ in range(20):
        arm.driver.release()
        for _ in range(30):
            arm.tick(random.choice([-40.0, 40.0], 7))
        assert arm.robot.received.any()
        arm.driver.stop()
        arm.tick(40.0)
    assert not (tmp_path / "reflex").exists()


def test_the_host_is_told_what_was_really_sent(arm):
    assert arm.tick(5.0) == pytest.approx(arm.weight + 5.0) and not arm.robot.received.any()
    arm.driver.release()
    assert arm.tick(5.0) == pytest.approx(arm.weight + 0.99, abs=1e-3)
    assert arm.sample.readings["rate"] == pytest.approx(arm.robot.data.qvel) and arm.robot.data.qvel.any()


def test_time_is_the_robots_but_stands_still_while_it_changes_controller(arm):
    times = [arm.sample.head.time]
    for event in (arm.driver.release, arm.robot.read_once, arm.driver.stop):
        event()
        arm.tick()
        times.append(arm.sample.head.time)
    assert np.diff(times) == pytest.approx([0.001, 0.002, 0.001])


def test_connecting_leaves_the_threads_priority_alone(planned, tmp_path):
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    Arm(planned, tmp_path)
    assert (os.sched_getscheduler(0), os.sched_getparam(0)) == before


def test_a_reflex_is_reported_by_name_and_readings_go_on(arm):
    arm.driver.release()
    arm.robot.trip("cartesian_reflex")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="cartesian_reflex"):
            arm.tick()
        arm.driver.stop()
    arm.tick()
    assert arm.robot.mode.name == "Reflex"


def test_an_unplugged_robot_is_not_waited_for_twice(arm):
    arm.driver.release()
    arm.robot.is_unplugged = True
    with pytest.raises(RuntimeError, match="Timeout"):
        arm.tick()
    arm.robot.read_once = arm.robot.stop = pytest.fail
    arm.driver.stop()
    arm.driver.reset()
    with pytest.raises(ConnectionError, match="Timeout"):
        arm.tick()


@pytest.mark.parametrize("field", ["q", "tau_J_d"])
def test_a_state_that_is_not_finite_never_becomes_a_torque(arm, field):
    arm.driver.release()
    with pytest.raises(RuntimeError, match="not finite"):
        for _ in range(2):
            getattr(arm.driver._state, field)[3] = np.nan
            arm.tick()
    assert np.isfinite(arm.robot.received).all()


def test_bad_settings_and_limits_beyond_the_robots_are_refused_by_name(planned, tmp_path):
    for address, words in (("", "driver.address is empty"), (tmp_path / "none", "driver.address: .*timeout")):
        with pytest.raises(InputError, match=words):
            Arm(planned, address)
    with pytest.raises(InputError, match=r"torque rate limit of joint1, 1500 N m/s, is beyond the driver's 1000"):
        rtctl.check(write_example(tmp_path, torque_rate=1500))


def write_approach(folder, joint, end, gap):
    """One joint swings by 0.6 rad to `gap` from an end of its range, and back."""
    time = np.linspace(0, 1.2, 121)
    table = np.column_stack([time, np.tile([0.0, -0.1, 0.0, -1.9, 0.0, 1.9, 0.0], (len(time), 1))])
    table[:, 1 + joint] = end - np.sign(end - table[0, 1 + joint]) * (gap + 0.6 * np.cos(np.pi * time / 1.2) ** 2)
    header = ",".join(["time_s", *(f"joint{number}" for number in range(1, 8))])
    np.savetxt(folder / "approach.csv", table, delimiter=",", header=header, comments="")
    rewrite(path := write_example(folder), {"reference": {"file": "approach.csv"}})
    return path


@pytest.mark.parametrize(("joint", "end"), [(1, 1.7918), (1, -1.7918), (2, 2.9065), (3, -0.1458), (3, -3.0481)])
def test_a_plan_is_refused_if_the_robot_would_find_it_too_fast_for_its_position(library, tmp_path, joint, end):
    path = write_approach(tmp_path, joint, end, 0.15)
    motion = plan_experiment(path, load_experiment(path)).cycle.motion
    assert np.abs(motion.velocities).max() < 2.6 and library.is_too_fast(motion.positions, motion.velocities)
    with pytest.raises(InputError, match=f"joint{joint + 1} needs a velocity .* end of its range, {end} rad"):
        rtctl.check(path)


def test_so_is_the_way_to_a_park_pose(tmp_path):
    rewrite(path := write_example(tmp_path), {"stop.park": {"joint2": 1.787}})
    with pytest.raises(InputError, match=r"stop\.park: joint2 needs a velocity .* park farther"):
        rtctl.check(path)
    rewrite(path, {"stop.park": {"joint2": 1.7}})
    assert rtctl.check(path)


def test_the_same_swing_passes_where_the_robot_allows_it(library, tmp_path):
    path = write_approach(tmp_path, 2, 2.9065, 0.3)
    motion = plan_experiment(path, load_experiment(path)).cycle.motion
    assert not library.is_too_fast(motion.positions, motion.velocities) and rtctl.check(path)


@pytest.mark.parametrize(
    ("old", "new", "load"),
    [
        ("<body ", '<body gravcomp="1" ', 0.0),
        ("<option ", '<option gravity="0 0 9.81" ', 0.0),
        ('mass="0.6271"', 'mass="3.1"', 0.0),
        ("", "", 2.5),
    ],
    ids=["weightless", "on the ceiling", "a tool in the model only", "a tool on the robot only"],
)
def test_a_model_whose_gravity_is_not_the_robots_is_refused_before_any_release(tmp_path, old, new, load):
    (tmp_path / "model.xml").write_text(example("franka/model.xml").read_text().replace(old, new))
    (tmp_path / "load").write_text(str(load))
    rewrite(path := write_example(tmp_path), {"model.file": "model.xml", "reference.speed": 0.4})
    planned = plan_experiment(path, load_experiment(path))
    with pytest.raises(InputError, match=r"the model's gravity is not the robot's.* joint\d needs"):
        require_fit_to_arm(planned, Arm(planned, tmp_path).driver.describe(), lockstep=False)


def test_a_small_error_in_the_load_is_left_to_learning_and_a_large_one_ends_the_run_unarmed(planned, tmp_path):
    (tmp_path / "load").write_text("0.5")
    require_fit_to_arm(planned, Arm(planned, tmp_path).driver.describe(), lockstep=False)
    (tmp_path / "load").write_text("2.5")
    with pytest.raises(InputError, match="gravity is not the robot's"):
        rtctl.run(write_example(tmp_path), tmp_path / "book", 1, armed=True)
    assert not (tmp_path / "book").exists()


def test_it_conforms(tmp_path):
    findings = rtctl.check_driver(write_example(tmp_path), armed=True)
    assert {finding.result for finding in findings} == {"passed"}, findings


def test_only_the_operators_reset_recovers_from_a_reflex(tmp_path):
    experiment, logbook, reflex = write_example(tmp_path), tmp_path / "book", tmp_path / "reflex"
    reflex.write_text("joint_reflex")
    with rtctl.Session(experiment, logbook) as session, pytest.raises(RunError, match="device reported"):
        session.arm()
    assert "joint_reflex" in rtctl.reset(logbook) and reflex.exists()
    with rtctl.Session(experiment, logbook) as session:
        session.live.pass_on_reset()
        assert session.mode == Mode.DISABLED and not reflex.exists()
    assert rtctl.status(logbook)["latched_fault"] is None
