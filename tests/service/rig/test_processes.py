"""Faults that need the three real processes. tools/kill_campaign.py does the same at length."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import rtctl
from rtctl import RunError
from rtctl_drivers.clock import monotonic, new_timespec
from tests.rigs import write_experiment
from tests.support.mock_hardware import read_diary

WITNESS = {"driver.kind": "witness", "learning.law": "pd"}
# Numba takes this lock to compile and to load from its cache alike, so a warm cache hides nothing.
NOTE_COMPILING = """
import sys
from numba.core import event

class Note(event.Listener):
    def on_start(self, _):
        with open({path!r}, "a") as file:
            print(sys.orig_argv[-1], file=file)

    def on_end(self, _):
        pass

event.register("numba:compiler_lock", Note())
"""
JUMP_CLOCK = """
import itertools, time
hours = itertools.cycle([1, -2, 3, -4])
true_time = time.time
time.time = lambda: true_time() + 3600 * next(hours)
time.time_ns = lambda: int(time.time() * 1e9)
"""


def wait_until(is_so):
    deadline = time.monotonic() + 240
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def is_mid_swing(folder):
    return (read_diary(folder)["positions"] > 0.4).any()


def ended_braked(folder):
    last = read_diary(folder)[-1]
    return not last["released"] and not last["torques"].any() and 0.25 < last["positions"][0] < 0.85


def test_nothing_compiles_after_arming_and_the_wall_clock_does_not_matter(plugins, tmp_path, monkeypatch):
    notes = tmp_path / "compiled"
    (plugins / "sitecustomize.py").write_text(NOTE_COMPILING.format(path=str(notes)) + JUMP_CLOCK)
    fault = {"kind": "nan_position", "trial": 0, "time_s": 0.3, "duration_s": 0.01}
    experiment = write_experiment(tmp_path, {"limits.watchdog_s": 1.0, "driver.faults": [fault]}, motion=still())
    with rtctl.Session(experiment, tmp_path / "book") as session:
        before = notes.read_text()
        session.arm()
        with pytest.raises(RunError, match="was nan"):
            session.run_trial()
        session.reset()
    assert set(before.split()) == {"rtctl.realtime.loop", "rtctl_drivers"} and notes.read_text() == before
    assert time.monotonic() <= monotonic(new_timespec()) <= time.monotonic()
    assert rtctl.replay_logbook(tmp_path / "book").identical


def still():
    """So gentle that a loaded machine's stalls trip nothing."""
    times = np.linspace(0, 0.4, 41)
    return times, 1e-3 * np.sin(np.pi * times[:, None] / 0.4) ** 4


def test_lockstep_trials_are_the_same_when_the_processes_are_held_up(tmp_path):
    experiment = write_experiment(tmp_path, {"driver.friction_variation": 0.1, "learning.law": "pd"})
    rtctl.run(experiment, tmp_path / "calm", 2, in_process=True)
    with rtctl.Session(experiment, tmp_path / "harried", lockstep=True) as session:
        done = threading.Event()

        def harry():
            while not done.wait(0.01):
                for child in (session._rig.loop, session._rig.driver):
                    os.kill(child.pid, signal.SIGSTOP)
                    time.sleep(0.04)  # longer than the watchdog
                    os.kill(child.pid, signal.SIGCONT)
                    time.sleep(0.01)

        thread = threading.Thread(target=harry)
        thread.start()
        try:
            session.arm()
            for _ in range(2):
                session.run_trial()
                session.learn()
        finally:
            done.set()
            thread.join()
    np.testing.assert_equal(*(rtctl.trial_table(tmp_path / name, 1) for name in ("calm", "harried")))


@pytest.mark.parametrize("victim", ["loop", "driver"])
def test_a_killed_child_ends_the_trial_by_name(plugins, tmp_path, victim):
    slow = np.linspace(0, 30, 301)
    experiment = write_experiment(tmp_path, WITNESS, motion=(slow, 0.5 - 0.2 * np.cos(slow[:, None] * 2 * np.pi / 3)))
    with rtctl.Session(experiment, tmp_path / "book", lockstep=True) as session:
        session.arm()

        def kill():
            wait_until(lambda: is_mid_swing(tmp_path))
            os.kill(getattr(session._rig, victim).pid, signal.SIGKILL)

        threading.Thread(target=kill).start()
        with pytest.raises(RunError, match=f"the {victim} process was killed"):
            session.run_trial()
    (trial,) = rtctl.status(tmp_path / "book")["trials"]
    assert not trial["valid"] and f"the {victim} process was killed" in trial["reason"]
    assert victim == "driver" or ended_braked(tmp_path)
    assert rtctl.replay_logbook(tmp_path / "book").identical


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_when_the_service_goes_the_rig_stops_and_the_children_exit(plugins, tmp_path, blow):
    experiment = write_experiment(tmp_path, WITNESS)
    words = ["run", experiment, "--logbook", tmp_path / "book", "--trials", "10000", "--lockstep"]
    with subprocess.Popen([sys.executable, "-m", "rtctl", *words]) as service:
        try:
            wait_until(lambda: service.poll() is not None or is_mid_swing(tmp_path))
            children = psutil.Process(service.pid).children()
        finally:
            service.send_signal(blow)
    assert len(children) == 3 and service.returncode == (1 if blow == signal.SIGINT else -blow)

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, children)))
    assert ended_braked(tmp_path)
    rtctl.rollback(tmp_path / "book")  # the lock is free, and this recovers the files
    assert rtctl.status(tmp_path / "book")["trials"] and rtctl.replay_logbook(tmp_path / "book").identical


def test_the_rig_stops_before_a_tick_would_go_unrecorded(plugins, tmp_path, monkeypatch):
    monkeypatch.setattr("rtctl.service.rig.processes.RING_S", 2.0)
    experiment = write_experiment(tmp_path, WITNESS | {"limits.watchdog_s": 1.0}, motion=still())
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        with session.live.commander._changed:  # as a disk that hangs would hold the recorder up
            wait_until(lambda: not read_diary(tmp_path)[-1]["released"])
        with pytest.raises(RunError, match="the recorder is 901 ticks behind"):
            session.run_trial()
    assert rtctl.replay_logbook(tmp_path / "book").identical
