import json
import math
import subprocess
import sys

import pytest

from rtctl.config.people import Participant, Protocol
from rtctl.people import Visit
from rtctl_safety.errors import InputError, RunError

DAY_S = 86_400
TWO_BLOCKS = [{"kind": "learning", "trials": 2}, {"kind": "evaluation", "trials": 2}]


def test_nothing_is_written_before_the_first_attempt(visit, ledgers, tmp_path):
    with visit(max_exposure_s=1.0) as today:
        assert today.may_continue(0.5)
        assert json.loads(json.dumps(today.summary(), allow_nan=False))["block"] == "learning"
        with pytest.raises(RunError, match="cap of 1 s"):
            today.begin(today.upcoming(), 2.0)
    assert not ledgers.exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cap", [{"max_trials": 2}, {"max_exposure_s": 5.0}])
@pytest.mark.parametrize(
    "dodge", [{}, {"logbook": "new"}, {"who": "p07"}, {"continuous": True}, {"max_trials": 99, "max_exposure_s": 99.0}]
)
def test_invalid_attempts_count_and_no_new_run_passes_a_cap(visit, attempt, time, cap, dodge):
    with visit(**cap) as today:
        attempt(today, valid=False)
    with visit(**dodge) as again:
        attempt(again)
    time.passes(2 * 3600)
    with visit(**dodge, recovery_s=3600.0) as again, pytest.raises(RunError, match="cap"):
        attempt(again)


def test_caps_renew_after_recovery_and_belong_to_one_person(visit, attempt, time):
    with visit(max_trials=1) as today:
        attempt(today)
    with visit("other", "P08", max_trials=1) as other:
        attempt(other)
    time.passes(DAY_S)
    with visit(max_trials=5) as tomorrow:
        attempt(tomorrow)
        assert (tomorrow.summary()["trials"], tomorrow.summary()["max_trials"]) == (1, 5)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({}, 60),
        ({"wall_s": 9e9}, 60),
        ({"wall_s": 0.0}, 60),
        ({"wall_s": 9e9, "boot": "second", "uptime_s": 20.0}, 40),
        ({"wall_s": 0.0, "boot": "second", "uptime_s": 20.0}, 40),
        ({"boot": "another", "host": "another", "uptime_s": 9e6}, 60),
    ],
)
def test_no_clock_logbook_or_laxer_protocol_shortens_a_rest(visit, attempt, time, change, left):
    with visit(rest_s=60.0) as today:
        attempt(today)
    time.jumps(**change)
    with visit("new", rest_s=1.0, rest_every=50) as again:
        assert again.rest_left() == left
        with pytest.raises(RunError, match=f"rest for another {left} s"):
            attempt(again)
        time.passes(left)
        attempt(again)
        assert again.rest_left() == 60


@pytest.mark.parametrize("synchronised", [True, False])
def test_a_night_switched_off_counts_only_by_a_synchronised_clock(visit, attempt, time, synchronised):
    time.jumps(synchronised=True)
    with visit(max_trials=1) as today:
        attempt(today)
    time.jumps(boot="second", uptime_s=30.0, wall_s=time().wall_s + DAY_S, synchronised=synchronised)
    with visit(max_trials=1) as tomorrow:
        assert tomorrow.may_continue(2.0) == synchronised


def test_restarts_do_not_put_off_a_rest_that_comes_after_several_trials(visit, attempt, time):
    rests = []
    for run in range(7):
        with visit(f"book{run}", rest_s=60.0, rest_every=3) as today:
            time.passes(today.rest_left() + 5)
            attempt(today)
            rests.append(today.rest_left())
    assert rests == [0, 0, 60, 0, 0, 60, 0]


def test_a_killed_attempt_counts_and_earns_its_rest(tmp_path):
    script = """
import os, pathlib, sys
from rtctl.config.people import *
from rtctl.people import Visit
visit = Visit(Participant(id="P07"), Protocol(rest_s=600.0), pathlib.Path(sys.argv[1]))
visit.begin(visit.upcoming(), 300.0)
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    with Visit(Participant(id="P07"), Protocol(), tmp_path) as again:
        assert (again.summary()["trials"], again.summary()["exposure_s"], again.upcoming().index) == (1, 300, 0)
        assert 600 < again.rest_left() <= 900


def test_the_position_survives_a_restart_and_a_move_and_an_invalid_trial_is_repeated(visit, attempt, tmp_path):
    with visit(blocks=TWO_BLOCKS) as today:
        assert [attempt(today, valid).index for valid in (True, False, True)] == [0, 1, 1]
    (tmp_path / "book").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="blocks have changed"):
        visit("moved", blocks=TWO_BLOCKS[::-1])
    with visit("moved", blocks=TWO_BLOCKS) as again:
        first = again.upcoming()
        assert [attempt(again).kind for _ in range(2)] == ["evaluation"] * 2
        assert again.upcoming() is None
        with pytest.raises(RunError, match="finished"):
            again.begin(first, 1.0)


def test_strides_follow_each_other_until_the_block_ends(visit, attempt, time):
    with visit(continuous=True, blocks=TWO_BLOCKS, rest_s=60.0, max_trials=3) as today:
        assert today.may_continue(2.0, attempts=2)
        assert not today.may_continue(3.0, attempts=3)
        attempt(today, valid=False)
        today.begin(today.upcoming(), 1.0)
        assert (today.upcoming().index, today.upcoming(ahead=1).index, today.upcoming(ahead=2)) == (2, 3, None)
        assert not today.may_continue(1.0)
        today.end(False, 1.0)
        assert today.rest_left() == 60
        time.passes(60)
        assert today.may_continue(1.0)
        assert not today.may_continue(2.0, attempts=2)


def test_slots_cannot_be_skipped_or_given_a_false_length(visit):
    with visit() as today:
        for slot, seconds in [(today.upcoming(1), 1.0), (today.upcoming(), math.nan), (today.upcoming(), -1.0)]:
            with pytest.raises(RunError):
                today.begin(slot, seconds)
        assert today.summary()["trials"] == 0


def test_one_run_at_a_time_even_for_a_new_participant(visit, attempt):
    with visit("second", max_trials=1) as second:
        with visit(max_trials=1) as first:
            attempt(first)
            for intrusion in (lambda: attempt(second), visit):
                with pytest.raises(InputError, match="another run"):
                    intrusion()
        with pytest.raises(RunError, match="cap"):
            attempt(second)


def test_a_logbook_holds_one_participant(visit, attempt):
    with visit() as today:
        attempt(today)
    with pytest.raises(InputError, match="belongs to participant P07"):
        visit(who="P08")


def test_a_damaged_ledger_is_not_taken_for_an_empty_one(visit, attempt, ledgers):
    with visit() as today:
        attempt(today)
    (ledgers / "P07" / "ledger.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(RunError, match="ledger cannot be read"):
        visit()
