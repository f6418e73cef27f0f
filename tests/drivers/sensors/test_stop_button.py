"""A button on a serial line, with the sensor, the driver and the loop each in a process of its own."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import rtctl
from rtctl import RunError
from rtctl_safety.faults import Fault
from rtctl_safety.signals import StopTest
from tests.rigs import write_experiment
from tests.support.mock_hardware import install, read_diary


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_the_button_stops_the_rig_with_the_loop_alive_and_with_it_dead(board, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", install(tmp_path / "plugins"))
    monkeypatch.syspath_prepend(tmp_path / "plugins")
    sensor = {"kind": "serial", "channels": ["released"], "max_age_s": 0.25}
    keys = {
        "rate_hz": 100,
        "driver.kind": "witness",
        "learning.law": "pd",
        "feedback.bandwidth_rad_s": 5,
        "limits.watchdog_s": 1.0,  # so that it is not the watchdog that stops the rig
        "stop.input": "released",
        "sensors": [sensor | {"settings": {"port": board.port, "baudrate": 115200}}],
    }
    times = np.linspace(0, 30, 41)
    experiment = write_experiment(tmp_path, keys, motion=(times, 1e-3 * np.sin(np.pi * times[:, None] / 30) ** 4))

    def is_released():
        return bool(read_diary(tmp_path)[-1]["released"])

    def press():
        board.line = b"0\n"

    board.line = b"1\n"
    with (
        pytest.raises(RunError, match="the loop process was killed"),
        rtctl.Session(experiment, tmp_path / "book") as session,
    ):

        def sample():
            return session.live.last["sample"]

        for line, seen in ((b"1\n", StopTest.RELEASED), (b"0\n", StopTest.PRESSED), (b"1\n", StopTest.PASSED)):
            board.line = line
            wait_until(lambda seen=seen: sample()["head"]["stop_test"] == seen)
        session.arm()
        assert is_released()
        threading.Timer(0.1, press).start()
        with pytest.raises(RunError, match="pressed stop"):
            session.run_trial()
        wait_until(lambda: not is_released())

        board.line = b"1\n"
        wait_until(lambda: sample()["signals"]["value"][0] == 1)
        session.reset()
        session.arm()
        rig, ticks = session._rig, len(read_diary(tmp_path))
        assert is_released()
        os.kill(rig.loop.pid, signal.SIGSTOP)  # a kill would be seen by the service, which has the driver quit
        press()
        wait_until(lambda: not is_released())
        os.kill(rig.loop.pid, signal.SIGKILL)
    diary = read_diary(tmp_path)[ticks:]
    assert rig.driver.news["fault"]["code"] == Fault.STOP_PRESSED
    assert diary["time"][diary["released"] == 0][0] - diary["time"][0] < 1.0
