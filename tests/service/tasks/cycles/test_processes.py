"""With real processes. Nothing here needs the machine to be on time."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from rtctl.service.rig.live import Stopped
from rtctl.service.session.session import WearableSession
from rtctl_drivers.frames import Drive
from rtctl_safety.faults import Fault
from tests.service.tasks.cycles.walks import PATIENT, all_ticks, assert_replays, status, walk, write_walk

KILLED_WHILE_FILING = """
import os, sys
import rtctl
from rtctl.service.rig.live import Live

file, calls = Live.file, []
Live.file = lambda *arguments: os._exit(9) if calls.append(0) or len(calls) == 7 else file(*arguments)
rtctl.run(sys.argv[1], sys.argv[2], 99, in_process=True)
"""


def recording(folder, name, times, values, repeat=True):
    """Unless it repeats, its `read` blocks for ever after the last sample."""
    np.savetxt(folder / f"{name}.csv", np.c_[times, values], "%.4f", ",", header=f"time,{name}", comments="")
    return {"kind": "recording", "channels": [name], "settings": {"file": f"{name}.csv", "repeat": repeat}}


def test_lockstep_through_processes_gives_the_strides_of_one_process(tmp_path):
    (tmp_path / "one").mkdir()
    keys = {"driver.mishaps": [{"kind": "doubled_event", "stride": 5}]}
    alone, apart = walk(tmp_path / "one", 3, keys), walk(tmp_path, 3, keys, in_process=False, lockstep=True)
    assert [(one.valid, one.rms_error) for one in alone] == [(one.valid, one.rms_error) for one in apart]
    assert_replays(tmp_path)


def test_a_stride_in_a_file_that_a_kill_left_unfiled_is_recovered_once(tmp_path):
    command = [sys.executable, "-c", KILLED_WHILE_FILING, write_walk(tmp_path), tmp_path / "book"]
    assert subprocess.run(command, check=False).returncode == 9
    entered = len(status(tmp_path)["trials"])
    walk(tmp_path, 1)
    walk(tmp_path, 1)
    recovered = [trial["metrics"].get("recovered", False) for trial in status(tmp_path)["trials"]]
    assert recovered == [False] * entered + [True, False, False]
    assert all(trial["valid"] for trial in status(tmp_path)["trials"])
    assert_replays(tmp_path)


def test_a_blocking_or_dead_sensor_delays_no_tick_and_a_stop_from_any_thread_ends_the_walk(tmp_path):
    times = np.arange(0, 2, 0.01)
    sensors = [
        recording(tmp_path, "gripper", times[:30], times[:30], repeat=False),
        recording(tmp_path, "belt", times, times),
    ]
    path = write_walk(tmp_path, PATIENT | {"sensors": sensors, "stop.input": None})

    def upset():
        while not np.isfinite(session.live.last["sample"]["signals"]["time"]).all():
            time.sleep(0.01)
        os.kill(session._rig.sensors[1].pid, signal.SIGKILL)
        killed_at = session.live.time
        while session.live.time < killed_at + 1:
            time.sleep(0.01)
        session.stop()

    with pytest.raises(Stopped), WearableSession(path, tmp_path / "book") as session:
        threading.Thread(target=upset, daemon=True).start()
        session.walk(99)
    ticks = all_ticks(tmp_path)
    head, signals = ticks["sample"]["head"], ticks["sample"]["signals"]
    assert np.median(np.diff(head["time"][-300:])) < 0.005
    assert (head["time"][-1] - signals["time"][-1, 1:] > 0.8).all()
    belt = signals[np.isfinite(signals["time"][:, 2]), 2]
    assert (belt["time"] - belt["offset"] + 1e-6) % 2 == pytest.approx(belt["value"], abs=1e-5)
    assert (head["drive"][-1], head["fault"]["code"][-1]) == (Drive.OFF, Fault.NONE)
    assert_replays(tmp_path)
