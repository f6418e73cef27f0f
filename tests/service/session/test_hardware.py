"""The rules for a driver that declares itself real. It is a simulator underneath, stepped without a clock."""

from dataclasses import replace

import numpy as np
import pytest

import rtctl
from rtctl import InputError, RunError
from rtctl.cli import main
from rtctl.people.clock import Moment
from rtctl.service.rig.rig import InProcessRig, driver_config
from rtctl_drivers.registry import find_driver
from rtctl_safety.modes import Mode
from tests.rigs import arm, write_experiment
from tests.support.mock_hardware import Bench

REAL = {"driver.kind": "bench", "limits.continuous_torque": 10, "limits.tracking_error": 0.5, "learning.law": "pd"}


class SteppedBench(InProcessRig):
    def __init__(self, lockstep):
        super().__init__()
        self._is_compiled = True

    def connect(self, planned, seed):
        self._simulator = find_driver(planned.experiment.driver["kind"])(driver_config(planned, seed))
        return self._simulator.describe()


@pytest.fixture
def real(plugins, tmp_path, monkeypatch):
    monkeypatch.setattr("rtctl.service.session.session.ProcessRig", SteppedBench)
    return lambda keys=None, **files: write_experiment(tmp_path, REAL | (keys or {}), **files)


def command_line(experiment, *options):
    return main(["run", str(experiment), "--logbook", str(experiment.parent / "book"), "--trials", "1", *options])


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ({}, [], "armed only by an operator"),
        ({}, ["--armed", "--lockstep"], "cannot run in lockstep"),
        ({"driver.faults": [{"kind": "push", "trial": 0, "time_s": 0}]}, ["--armed"], "never injected"),
        ({"limits.velocity": None}, ["--armed"], "give limits.velocity for shoulder"),
        ({"limits.torque_rate": None}, ["--armed"], "give limits.torque_rate for shoulder"),
        ({"limits.continuous_torque": None}, ["--armed"], "give limits.continuous_torque for shoulder"),
        ({"limits.tracking_error": None}, ["--armed"], "give limits.tracking_error for shoulder"),
        ({"limits.tracking_error": {}}, ["--armed"], "give limits.tracking_error for shoulder"),
    ],
)
def test_hardware_is_refused_with_status_2_and_nothing_written(real, tmp_path, capsys, keys, options, words):
    assert command_line(real(keys), *options) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "book").exists()


def test_a_joint_without_a_range_must_be_declared_endless(real):
    endless = arm().replace('range="-2 2" ', "")
    with pytest.raises(InputError, match=r"limits\.position.* for shoulder"):
        rtctl.check(real(model=endless))
    assert rtctl.check(real({"limits.endless_joints": ["shoulder"]}, model=endless))


def change(side, index, **fields):
    def changed(description):
        channels = list(getattr(description, side))
        channels[index] = replace(channels[index], **fields)
        return replace(description, **{side: tuple(channels)})

    return changed


@pytest.mark.parametrize(
    ("differ", "words"),
    [
        (change("measured", 1, name="knee"), "other joints: shoulder, knee"),
        (lambda device: replace(device, commanded=device.commanded[::-1]), "another order: elbow, shoulder"),
        (change("measured", 1, unit="deg"), "elbow as position in deg"),
        (change("commanded", 0, upper=12.0), "torque limit of shoulder"),
        (change("commanded", 1, rate=1000.0), "torque rate limit of elbow"),
        (lambda device: replace(device, rate_hz=1000), "1000 Hz"),
    ],
)
def test_another_robot_is_refused_by_name(real, tmp_path, monkeypatch, differ, words):
    describe = Bench.describe
    monkeypatch.setattr(Bench, "describe", lambda self: differ(describe(self)))
    with pytest.raises(InputError, match=words):
        rtctl.Session(real(joints=2), tmp_path / "book")


def test_the_operator_is_asked_before_arming_and_before_each_update(real, tmp_path):
    with pytest.raises(InputError, match="armed only by an operator"):
        rtctl.run(real(), tmp_path / "book", 1, ask=lambda question: False)
    questions, answers = [], iter([True, False, True])
    rtctl.run(real(), tmp_path / "book", 2, ask=lambda question: questions.append(question) or next(answers))
    assert ["Arm it" in questions[0], *("update" in question for question in questions[1:])] == [True] * 3
    status = rtctl.status(tmp_path / "book")
    assert [trial["command"] for trial in status["trials"]] == [0, 0] and status["active_command"] == 1
    assert status["decisions"][1]["kind"] == "declined"


@pytest.mark.parametrize(("asks", "active"), [(True, 0), (False, 2)])
def test_with_no_terminal_an_update_that_needs_a_yes_is_not_applied(real, tmp_path, capsys, asks, active):
    experiment = real({"learning.ask_before_update": asks})
    assert command_line(experiment, "--armed") == 0
    assert ("no terminal to ask at" in capsys.readouterr().err) == asks
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        session.run_trial()
        assert session.learn().active == active


def test_with_no_terminal_no_excitation_runs(real, tmp_path):
    rtctl.run(real(), tmp_path / "book", 1, armed=True)
    with pytest.raises(RunError, match="needs a yes"):
        rtctl.design(real(), tmp_path / "book", goal="sweep", joint="shoulder", run=1, armed=True)
    assert len(rtctl.status(tmp_path / "book")["trials"]) == 1


def test_a_session_powers_nothing_until_it_is_armed(real, tmp_path):
    with rtctl.Session(real(), tmp_path / "book") as session:
        with pytest.raises(RunError, match="not armed"):
            session.run_trial()
        assert session.mode == Mode.DISABLED and not session._rig._simulator.plant.body.head.released


def test_a_new_reference_runs_once_at_half_speed(real, tmp_path):
    speeds = []
    for _ in range(2):
        with rtctl.Session(real(), tmp_path / "book") as session:
            session.arm()
            perform = session.live.commander.perform

            def watch(*order, perform=perform):
                ticks = perform(*order)
                speeds.append(np.abs(ticks["command"]["targets"]["rate"]).max())
                return ticks

            session.live.commander.perform = watch
            session.run_trial()
    slowed, first, second = (speed for speed in speeds if speed > 0.1)
    assert (2 * slowed, first) == pytest.approx((second, second), rel=0.01)


def test_a_fault_stays_latched_across_restarts_until_reset(real, tmp_path, capsys):
    experiment, logbook = real(), tmp_path / "book"
    with rtctl.Session(experiment, logbook) as session:
        session.arm()
        session._rig._simulator.data.qpos[0] += 0.5
        for attempt in (session.run_trial, session.arm):
            with pytest.raises(RunError, match="shoulder jumped"):
                attempt()
    for _ in range(2):
        assert command_line(experiment, "--armed") == 1
        assert "a fault is latched: the reading of shoulder jumped" in capsys.readouterr().err
    assert len(rtctl.status(logbook)["runs"]) == 1
    assert main(["reset", str(logbook)]) == 0 and "shoulder jumped" in capsys.readouterr().out
    assert command_line(experiment, "--armed") == 0
    status = rtctl.status(logbook)
    assert status["latched_fault"] is None and "reset" in [decision["kind"] for decision in status["decisions"]]


def test_a_run_that_is_killed_would_leave_the_latch_set(real, tmp_path):
    with rtctl.Session(real(), tmp_path / "book") as session:
        session.arm()
        assert "without stopping" in rtctl.status(tmp_path / "book")["latched_fault"]
    assert rtctl.status(tmp_path / "book")["latched_fault"] is None


WARM = {"limits.continuous_torque": 0.5, "limits.torque": 8.0, "limits.peak_time_s": 0.5}


def cooling_before_arming(experiment, logbook):
    """What was announced, how long the rig stayed unpowered on its own clock, and the heat that the run left."""
    events = []

    def listen(event):
        events.append(event | {"at": session.live.time if events else 0.0})

    with rtctl.Session(experiment, logbook, listener=listen) as session:
        session.arm()
        session.run_trial()
    by_name = {event["event"]: event for event in events}
    return by_name.get("cooling", {"seconds": 0.0})["seconds"], by_name["arming"]["at"], session.task._pilot.heat


def test_heat_carries_across_a_restart(real, tmp_path, monkeypatch):
    uptime = [0.0]
    monkeypatch.setattr("rtctl.service.rig.device_record.system_clock", lambda: Moment(uptime[0]))
    experiment, logbook = real(WARM), tmp_path / "book"
    announced, _, heat = cooling_before_arming(experiment, logbook)
    needed = heat * (8.0**2 - 0.5**2) * 0.5 / 0.5**2
    assert announced == 0 and needed > 2
    uptime[0] = needed - 1.0
    announced, waited, _ = cooling_before_arming(experiment, logbook)
    assert announced == pytest.approx(1.0) and waited >= 1.0
    uptime[0] = 1e4
    assert cooling_before_arming(experiment, logbook)[0] == 0


def test_a_run_that_is_killed_would_leave_the_whole_budget_to_cool(real, tmp_path):
    with rtctl.Session(real(), tmp_path / "book") as session:
        session.arm()
        assert session.live._record.cooling_left_s() == pytest.approx((20**2 - 10**2) * 2.0 / 10**2)
    with rtctl.Session(real(), tmp_path / "book") as session:
        assert session.live._record.cooling_left_s() == 0


def test_a_stop_cancels_an_arming_that_waits_for_the_motors_to_cool(real, tmp_path):
    with rtctl.Session(real(), tmp_path / "book") as session:
        session.live._record.note_heat(session.planned.limits, None)
    listen = lambda event: event["event"] == "cooling" and session.stop()  # noqa: E731
    with rtctl.Session(real(), tmp_path / "book", listener=listen) as session:
        with pytest.raises(RunError, match="stopped"):
            session.arm()
        assert session.mode == Mode.DISABLED
