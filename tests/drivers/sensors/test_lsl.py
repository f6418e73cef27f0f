"""Lab Streaming Layer discovers by multicast, so it runs only in a network namespace that has nothing but loopback."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rtctl
from rtctl.config.examples import example
from rtctl.config.experiment import read_table
from tests.support.emulators.examples import rewrite

ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-c"]
LOOPBACK = "ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo"


def test_streams_in_a_namespace_of_their_own():
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, LOOPBACK], capture_output=True).returncode:
        pytest.skip("this needs `unshare`, `ip` and the right to make a network namespace")
    inside = [sys.executable, str(Path(__file__).with_name("lsl_inside.py"))]
    run = subprocess.run(
        [*ISOLATE, f'{LOOPBACK} && exec "$@"', "sh", *inside], capture_output=True, text=True, timeout=200
    )
    assert run.returncode == 0 and run.stdout.splitlines()[-1] == "all checked", run.stdout + run.stderr


def test_a_stream_is_refused_as_the_stop(tmp_path):
    path = shutil.copytree(example("sensors/lsl.toml").parents[1], tmp_path / "configs") / "sensors/lsl.toml"
    sensor = read_table(path)["sensors"][0]
    rewrite(path, {"stop.input": "button", "sensors": [sensor | {"channels": [*sensor["channels"], "button"]}]})
    with pytest.raises(rtctl.InputError, match=r"stop\.input cannot come from a sensor of kind 'lsl'"):
        rtctl.check(path)
