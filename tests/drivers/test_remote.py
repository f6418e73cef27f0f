"""A simulator served in one network namespace, to a controller in another. Both belong to the test."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl_drivers.sockets import generate_keys
from tests.rigs import swing, write_experiment
from tests.support.mock_hardware import read_diary

LINK = {"link.endpoint": "tcp://192.0.2.1:5555", "link.keys": "../keys"}
SIM_KEYS = ("driver.plant", "driver.command_delay_s", "driver.torque_lag_s", "driver.position_noise")
REMOTE = dict.fromkeys(SIM_KEYS) | {"driver.kind": "remote"}
SMALL = {"rate_hz": 200, "limits.watchdog_s": 0.06, "learning.law": "pd"}
PATIENCE_S = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Computer:
    def __init__(self, stack):
        self._stack = stack
        self.pid = self._start(["unshare", "--net", "sleep", "infinity"]).pid
        wait_until(lambda: Path(f"/proc/{self.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())

    def ip(self, words):
        subprocess.run(["nsenter", f"--target={self.pid}", "--net", "ip", *words.split()], check=True)

    def rtctl(self, *words):
        return self._start(
            ["nsenter", f"--target={self.pid}", "--net", sys.executable, "-m", "rtctl", *map(str, words)]
        )

    def _start(self, command):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process


@pytest.fixture
def computers():
    if not shutil.which("ip") or os.system("unshare --net true 2>/dev/null"):
        pytest.skip("network namespaces need root and iproute2")
    with ExitStack() as stack:
        rig, desk = Computer(stack), Computer(stack)
        rig.ip(f"link add wire type veth peer name wire netns {desk.pid}")
        for number, computer in enumerate((rig, desk), 1):
            computer.ip(f"address add 192.0.2.{number}/24 dev wire")
            computer.ip("link set wire up")
        yield rig, desk


def test_a_served_rig_refuses_a_wrong_key_runs_with_the_right_one_and_stops_when_the_link_is_cut(
    computers, plugins, tmp_path
):
    rig, desk = computers
    for name in ("keys", "other"):
        generate_keys(tmp_path / name)
    shutil.copy(tmp_path / "keys/driver.key", tmp_path / "other")
    server = rig.rtctl("driver", "serve", write_experiment(tmp_path / "rig", LINK | SMALL | {"driver.kind": "witness"}))

    def run(name, keys):
        experiment = write_experiment(tmp_path / name, LINK | SMALL | REMOTE | keys, motion=swing(size=0.5))
        return desk.rtctl("run", experiment, "--logbook", tmp_path / name / "book", "--trials", 100)

    stranger = run("stranger", {"link.keys": "../other"})
    assert "refused the link" in stranger.communicate(timeout=PATIENCE_S)[0] and stranger.returncode == 2
    assert not len(read_diary(tmp_path / "rig")) and not (tmp_path / "stranger/book").exists()

    def speeds():
        diary = read_diary(tmp_path / "rig")[-50:]
        return np.abs(np.diff(diary["positions"][:, 0])) / np.maximum(np.diff(diary["time"]), 1e-3)

    controller = run("desk", {})
    assert any(line.split()[:2] == ["1", "1"] for line in controller.stdout), "no second trial with a learned command"
    wait_until(lambda: speeds()[-1] > 1.0)
    rig.ip("link set wire down")
    assert "the driver sent nothing" in controller.stdout.read() and controller.wait() == 1
    assert "the driver got no command" in next(line for line in server.stdout if "ended" in line)
    last = read_diary(tmp_path / "rig")[-1]
    assert not last["released"] and not last["torques"].any() and speeds().max() < 1e-3
    first, second = rtctl.status(tmp_path / "desk/book")["trials"][:2]
    assert second["rms_error"] < first["rms_error"]
    assert "serving" in server.stdout.readline()
    server.terminate()
    assert server.wait(PATIENCE_S) == 0


@pytest.mark.parametrize(
    ("command", "keys", "words"),
    [
        (["check"], REMOTE, "needs link.endpoint"),
        (["check"], REMOTE | {"driver.plant": "plant.xml", "link.endpoint": "ipc:///none/x"}, "driver.plant is not a"),
        (["driver", "serve"], {}, "no [link] table"),
        (["driver", "serve"], REMOTE, "name the driver to serve"),
        (["driver", "serve"], {"link.endpoint": "tcp://*:5555"}, "needs CURVE keys"),
    ],
)
def test_half_a_link_is_refused(tmp_path, capsys, command, keys, words):
    assert main([*command, str(write_experiment(tmp_path, keys))]) == 2
    assert words in capsys.readouterr().err
