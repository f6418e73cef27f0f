"""Who may do what, on rigs that run in this process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rtctl
from rtctl.api.desk import Desk
from rtctl.api.requests import Request
from rtctl.api.telemetry import RECENT_S
from rtctl.api.work import Work
from rtctl.config.examples import example
from rtctl_safety.modes import Mode
from tests.rigs import write_experiment
from tests.service.tasks.cycles.walks import TWO_LEGS, all_ticks, write_walk
from tests.stations import until

PATIENCE_S = 600.0
PERSON = {"participant.id": "P07", "protocol.max_trials": 9}


class Operator:
    def __init__(self, session):
        self.session, self.work = session, Work(session)
        self.desk = Desk(self.work, PATIENCE_S)
        self.ask("take_control")

    def ask(self, action, client="first", age_s=0.0, **more):
        return self.desk.obey(Request(do=action, client=client, seen=time.monotonic() - age_s, **more))

    def do(self, action, **more):
        self.ask(action, **more)
        self.work.step()

    def fall_silent(self):
        self.desk.patience_s = -1.0
        self.desk.watch()
        self.desk.patience_s = PATIENCE_S


@pytest.fixture
def open_session(tmp_path):
    def open_session(keys=None):
        experiment = write_experiment(tmp_path, {"learning.law": "pd"} | (keys or {}))
        return rtctl.Session(experiment, tmp_path / "book", in_process=True, listener=lambda event: heard[0](event))

    heard = open_session.heard = [lambda _: None]
    return open_session


def operate(open_session, session):
    operator = Operator(session)
    open_session.heard[0] = operator.work.notice
    return operator


def test_one_client_controls_and_anyone_stops(open_session):
    with open_session() as session:
        operator = operate(open_session, session)
        for action, reason in [("take_control", "Another client"), ("arm", "Take control first")]:
            with pytest.raises(rtctl.RunError, match=reason):
                operator.ask(action, client="second")
        with pytest.raises(rtctl.RunError, match="came late"):
            operator.ask("arm", age_s=2 * PATIENCE_S)
        with pytest.raises(rtctl.RunError, match="Arm first"):
            operator.ask("run")
        operator.do("arm")
        assert session.mode == Mode.HOLDING
        operator.ask("stop", client="second", age_s=2 * PATIENCE_S)
        until(lambda: session.mode == Mode.DISABLED)


def test_a_stop_beats_an_arming_that_is_already_on_its_way(open_session):
    with open_session() as session:
        operator = operate(open_session, session)
        operator.ask("arm")
        operator.ask("stop")
        operator.work.step()
        assert session.mode == Mode.DISABLED
        until(lambda: not session.live.commander.is_busy)
        try:
            session.arm()  # as if the job had passed its last look at the stop
        except rtctl.RunError as error:
            assert "stopped" in str(error)
        until(lambda: session.mode == Mode.DISABLED)


@pytest.mark.parametrize(("keys", "mode"), [(None, Mode.HOLDING), (PERSON, Mode.DISABLED)], ids=["alone", "person"])
def test_after_silence_no_trial_starts_and_a_person_is_let_go(open_session, keys, mode):
    with open_session(keys) as session:
        operator = operate(open_session, session)
        operator.do("arm")
        operator.ask("run", trials=5)
        operator.fall_silent()
        operator.work.step()
        until(lambda: session.mode == mode)
        state = operator.desk.state()
        assert (session.book.next_trial(), state["controller"]) == (0, None)
        assert "went silent" in state["message"]
        assert (state["visit"] and state["visit"]["participant"]) == (keys and "P07")


@pytest.mark.parametrize(("action", "active"), [("approve", 1), ("reject", 0)])
def test_on_real_hardware_an_update_waits_for_its_own_answer(open_session, action, active):
    with open_session() as session:
        session.must_ask = True
        operator = operate(open_session, session)
        with pytest.raises(rtctl.RunError, match="Required"):
            operator.ask("review", on=False)
        seen = []

        def answer():
            until(lambda: operator.work.question)
            try:
                operator.ask(action, trial=7)
            except rtctl.InputError:
                seen.append(rtctl.status(session.book.folder)["active_command"])
                operator.ask(action, trial=0)

        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        operator.do("arm")
        operator.do("run")
        assert (seen, session.book.latest().active) == ([0], active)
        assert 0 < max(map(abs, operator.ask("proposal")["shares"][0])) <= 1 + 1e-9


def test_a_wearable_walks_rolls_back_and_keeps_a_promoted_baseline(tmp_path):
    with rtctl.WearableSession(example("ankle/walk.toml"), tmp_path / "book", in_process=True) as session:
        operator = Operator(session)
        operator.do("run", trials=4)
        operator.do("promote", command=1)
        promoted = session.book.command(1)
        assert (session.planned.gates[0].baseline == promoted).all()
        operator.do("rollback", command=0)
        first = session.book.next_trial()
        operator.do("run")
        assert {trial.command for trial in session.book.trials(first) if trial.valid} == {0}
    with rtctl.WearableSession(example("ankle/walk.toml"), tmp_path / "book", in_process=True) as session:
        assert (session.planned.gates[0].baseline == promoted).all()


def test_a_pause_lets_the_trial_finish_and_starts_no_other(open_session):
    with open_session() as session:
        operator = operate(open_session, session)
        with pytest.raises(rtctl.RunError, match="Nothing is running"):
            operator.ask("pause")

        def pause_in_the_trial(event):
            operator.work.notice(event)
            if event["event"] == "trial started":
                operator.ask("pause")

        operator.do("arm")
        open_session.heard[0] = pause_in_the_trial
        operator.do("run", trials=5)
        assert [trial.valid for trial in session.book.trials()] == [True]
        assert (session.mode, session.book.latest().active) == (Mode.HOLDING, 1)
        open_session.heard[0] = operator.work.notice
        operator.do("run", trials=2)
        assert session.book.next_trial() == 3


def test_a_pause_fades_a_wearers_assistance_before_the_device_lets_go(tmp_path):
    def pause_after_a_cycle(event):
        if event["event"] == "trial" and event["index"] == 0:
            operator.ask("pause")

    walk = write_walk(tmp_path, TWO_LEGS)
    with rtctl.WearableSession(walk, tmp_path / "book", in_process=True, listener=pause_after_a_cycle) as session:
        operator = Operator(session)
        operator.do("run", trials=9)
        assert (session.live.mode, session.live.fault, operator.work.message) == (Mode.DISABLED, None, None)
        assert [trial.valid for trial in session.book.trials()] == [True]
    ticks = all_ticks(tmp_path)
    levels = ticks["legs"]["level"][ticks["trace"]["mode"] == Mode.RUNNING]
    assert levels.max() == 1 and not levels[-1].any() and np.diff(levels, axis=0).min() > -0.01


@pytest.mark.parametrize("then", ["console", "run"])
def test_an_update_that_a_restart_left_unanswered_is_not_applied_unasked(open_session, tmp_path, then):
    def end_the_console(question):
        asked.append(question["trial"])
        raise KeyboardInterrupt

    asked = []
    for first in (True, False)[: 1 + (then == "console")]:
        with pytest.raises(KeyboardInterrupt), open_session() as session:
            operator = operate(open_session, session)
            operator.work._ask = end_the_console
            if first:
                operator.ask("review", on=True)
            operator.do("arm")
            operator.do("run")
    trials = rtctl.run(tmp_path / "experiment.toml", tmp_path / "book", 2, in_process=True)
    assert set(asked) == {0} and [trial.command for trial in trials] == [0, 1]


def test_an_outcome_is_asked_for_and_only_a_fitting_one_is_learned_from(open_session):
    aim = {"site": "tool", "time_s": 0.3, "target": [-0.2], "sensitivity": [[1, 0, 0, 0, 0, 0]]}
    with open_session({"learning.outcome": aim}) as session, ThreadPoolExecutor(1) as pool:
        operator = operate(open_session, session)

        def answer():
            try:
                assert until(lambda: operator.desk.state()["question"]) == {"kind": "outcome", "trial": 0, "count": 1}
                for action, more, words in [
                    ("run", {}, "An outcome is needed"),
                    ("approve", {"trial": 0}, "No update is waiting"),
                    ("outcome", {"trial": 1, "values": [0.0]}, "about trial 0"),
                    ("outcome", {"trial": 0, "values": [0.0, 0.0]}, "should be 1, not 2"),
                ]:
                    with pytest.raises((rtctl.RunError, rtctl.InputError), match=words):
                        operator.ask(action, **more)
            finally:
                operator.ask("outcome", trial=0, values=[-0.19])

        answered = pool.submit(answer)
        operator.do("arm")
        operator.do("run")
        answered.result()
        assert session.book.latest().figures["outcome"] == [-0.19]


def test_recent_frames_are_bounded_by_time_however_long_each_is(open_session):
    with open_session() as session:
        operator = operate(open_session, session)
        operator.do("arm")
        for _ in range(12):
            session.run_trial()
            operator.desk.telemetry.frame()
        ends = [frame["time"][-1] for frame in operator.ask("recent")]
        assert RECENT_S / 2 < ends[-1] - ends[0] <= RECENT_S < session.live.time / 1.5
