import json
import os
import signal
import time

import psutil
import pytest

import rtctl
from rtctl.config.prefixes import with_prefix
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl.realtime.control.plan import Stage
from rtctl_drivers.frames import Drive
from tests.rigs import arm, swing, write_experiment

# A busy machine may make a trial invalid, but must not stop the rig: so a long watchdog, and room to coast.
PATIENT = {"rate_hz": 250, "limits.watchdog_s": 1.0, "limits.velocity": None, "limits.tracking_error": 3}
MODEL = arm().replace('range="-2 2"', "")


@pytest.fixture
def experiment(tmp_path):
    return write_experiment(tmp_path, PATIENT, model=MODEL, motion=swing(size=0.1))


def test_a_real_time_run_replays_exactly(experiment, tmp_path, cli):
    with rtctl.Session(experiment, tmp_path / "book") as session:
        session.arm()
        for _ in range(2):
            session.run_trial()
            session.learn()
    status, out, _ = cli("replay", tmp_path / "book", "--json")
    found = json.loads(out)
    assert (status, found["identical"]) == (0, True)
    assert found["ticks_compared"] > sum(len(rtctl.trial_table(tmp_path / "book", n)["time_s"]) for n in (0, 1))


def test_ctrl_c_stops_the_rig_keeps_finished_trials_and_leaves_no_process(experiment, tmp_path, launch):
    process = launch("run", experiment, "--logbook", tmp_path / "book", "--trials", 1000)
    line = next(line for line in process.stdout if line.split()[0] == "0")
    children = psutil.Process(process.pid).children(recursive=True)
    time.sleep(0.4)  # into the next trial
    for _ in range(20):  # a worried operator presses again while the rig stops
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.02)
    assert process.communicate(timeout=60)[1] == "rtctl: interrupted\n"
    assert len(children) == 3
    assert not any(child.is_running() for child in children)
    assert process.returncode == 1
    assert with_prefix(rtctl.status(tmp_path / "book")["trials"][0]["rms_error"], "rad") in line
    assert rtctl.replay_logbook(tmp_path / "book").identical
    with Logbook.open(tmp_path / "book") as book:
        ticks = [read_segment(book.folder, file).ticks[-1] for file in book.files()]
    last = max(ticks, key=lambda tick: tick["sample"]["head"]["sequence"])
    assert (last["sample"]["head"]["drive"], last["trace"]["stage"]) == (Drive.OFF, Stage.IDLE)
    assert not last["command"]["head"]["fault"]["code"]
