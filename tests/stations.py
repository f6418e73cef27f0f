"""Starts `rtctl console` and `rtctl run` as a user would, where no `rtctl stop` can reach another rig."""

import signal
import subprocess
import sys
import tempfile
import time

import pytest

from tests.rigs import arm, swing, write_experiment

# A busy machine must not stop the rig or spoil its trials: so a low rate, a long watchdog and room to coast.
PATIENT = {
    "rate_hz": 50,
    "feedback.bandwidth_rad_s": 6,
    "learning.law": "norm-optimal",
    "limits.watchdog_s": 1.0,
    "limits.velocity": 50,
    "limits.tracking_error": 3,
}


def write_patient(folder, keys=None):
    model, plant = (arm(mass=mass).replace('range="-2 2"', "") for mass in (1.0, 1.2))
    return write_experiment(folder, PATIENT | (keys or {}), model=model, plant=plant, motion=swing(1, 1.2, 0.3))


def until(find, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


@pytest.fixture(autouse=True)
def runtime(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RTCTL_RUNTIME", folder)
        yield folder


@pytest.fixture
def start(runtime):
    started = []

    def start(*words):
        command = [sys.executable, "-m", "rtctl", *map(str, words)]
        started.append(subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.send_signal(signal.SIGCONT)
            process.terminate()
