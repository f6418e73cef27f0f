"""A kill, a failed write or a full disk at any step loses no finished trial and no command."""

import errno
import os
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import rtctl
from rtctl import InputError, RunError
from rtctl.logbook.book import Logbook
from rtctl.logbook.tickfile import TickWriter
from tests.rigs import write_experiment

QUICK = {"rate_hz": 200, "learning.law": "pd"}
STEPS = [
    (os, "fsync"),
    (shutil, "copyfile"),
    (Path, "rename"),
    (TickWriter, "_flush"),
    (Logbook, "_insert"),
    (Logbook, "set_facts"),
    (Logbook, "set_ending"),
]


@pytest.fixture
def experiment(tmp_path):
    return write_experiment(tmp_path, QUICK)


def run(experiment, logbook, **options):
    return rtctl.run(experiment, logbook, 1, in_process=True, **options)


@contextmanager
def before_each_write(act):
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in STEPS:

            def step(*arguments, write=getattr(owner, name), **options):  # noqa: B008
                act()
                return write(*arguments, **options)

            patch.setattr(owner, name, step)
        yield


def require_nothing_lost(experiment, logbook, events):
    """Resumes, and returns the trials that were there before."""
    files = len(list(logbook.glob("trials/*")))
    (new,) = run(experiment, logbook)
    status = rtctl.status(logbook)
    assert new.valid and new.index == files and rtctl.replay_logbook(logbook).identical
    for event in events:
        if event["event"] == "trial":
            assert status["trials"][event["index"]]["rms_error"] == event["rms_error"]
        if event["event"] == "decision":
            assert event["active"] in [decision["active"] for decision in status["decisions"]]
    learned_from = [decision["trial"] for decision in status["decisions"][1:]]
    assert learned_from == [trial["index"] for trial in status["trials"] if trial["valid"]]
    return status["trials"][:-1]


def test_a_kill_at_any_step_loses_nothing(experiment, tmp_path):
    """A kill leaves just what the files hold at that moment."""
    logbook, events, moments = tmp_path / "book", [], []

    def keep_remains():
        moments.append(({path: path.is_file() and path.read_bytes() for path in logbook.rglob("*")}, list(events)))

    with before_each_write(keep_remains):
        run(experiment, logbook, listener=events.append)
    reasons = set()
    for number, (files, reported) in enumerate(moments):
        if number and files == moments[number - 1][0]:
            continue
        shutil.rmtree(logbook)
        for path, data in files.items():
            (path if data is False else path.parent).mkdir(parents=True, exist_ok=True)
            if data is not False:
                path.write_bytes(data)
        reasons |= {trial["reason"] for trial in require_nothing_lost(experiment, logbook, reported)}
    assert reasons == {None, "it was interrupted, and what had been saved of it was recovered"}


@pytest.mark.parametrize("stays_full", [False, True], ids=["one failed write", "full disk"])
def test_a_failure_at_any_step_is_reported_and_loses_nothing(experiment, tmp_path, stays_full):
    steps = []
    with before_each_write(lambda: steps.append(None)):
        run(experiment, tmp_path / "counted")
    assert len(steps) > 25
    for failing in range(0, len(steps), 1 + stays_full):
        logbook, events, numbers = tmp_path / str(failing), [], iter(range(10**6))

        def fail(failing=failing, numbers=numbers):
            number = next(numbers)
            if number == failing or (stays_full and number > failing):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with before_each_write(fail), pytest.raises(RunError, match="No space left"):
            run(experiment, logbook, listener=events.append)
        require_nothing_lost(experiment, logbook, events)


@pytest.mark.parametrize("kibibytes", [8, 40, 100])
def test_writes_that_the_kernel_cuts_short_lose_nothing(experiment, tmp_path, kibibytes):
    events, usual = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    run(experiment, tmp_path / "book", listener=events.append)
    with pytest.raises(RunError, match="cannot be read or written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (kibibytes << 10, usual[1]))
        try:
            rtctl.run(experiment, tmp_path / "book", 20, in_process=True, listener=events.append)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    require_nothing_lost(experiment, tmp_path / "book", events)


def test_low_disk_space_stops_the_next_trial_from_starting(experiment, tmp_path, monkeypatch):
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        session.run_trial()
        nearly_full = shutil.disk_usage(tmp_path)._replace(free=1 << 20)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        with pytest.raises(RunError, match="nearly full"):
            session.run_trial()
    assert [trial["valid"] for trial in rtctl.status(tmp_path / "book")["trials"]] == [True]


def test_a_second_writer_is_refused_and_a_reader_is_not(experiment, tmp_path):
    logbook = tmp_path / "book"
    with rtctl.Session(experiment, logbook, in_process=True):
        for write in (lambda: run(experiment, logbook), lambda: rtctl.rollback(logbook), lambda: rtctl.reset(logbook)):
            with pytest.raises(InputError, match="another rtctl is writing"):
                write()
        assert len(rtctl.status(logbook)["runs"]) == 1


def test_a_newer_format_is_refused_untouched(experiment, tmp_path):
    logbook = tmp_path / "book"
    run(experiment, logbook)
    with closing(sqlite3.connect(logbook / "logbook.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = (logbook / "logbook.sqlite").read_bytes()
    for use in (lambda book: run(experiment, book), rtctl.status, rtctl.rollback, rtctl.replay_logbook):
        with pytest.raises(InputError, match="format version 2 is newer"):
            use(logbook)
    assert (logbook / "logbook.sqlite").read_bytes() == before


def test_a_rollback_after_a_crash_is_not_undone_by_the_recovery(experiment, tmp_path):
    with rtctl.Session(experiment, tmp_path / "book", in_process=True) as session:
        session.arm()
        before = (tmp_path / "book/logbook.sqlite").read_bytes()
        session.run_trial()
    (tmp_path / "book/logbook.sqlite").write_bytes(before)  # as if killed with the trial's file just finished
    rtctl.rollback(tmp_path / "book")
    (trial,) = run(experiment, tmp_path / "book")
    assert (trial.index, trial.command) == (1, 0)
