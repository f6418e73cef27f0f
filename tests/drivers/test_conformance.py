import json
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rtctl.cli import main
from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.conformance.device import check_class
from tests.rigs import arm, write_experiment

MANUAL = Path(__file__).parents[2] / "docs/drivers.md"
ROTOR = {"driver": None, "rate_hz": 200, "limits.watchdog_s": 0.1}


def listing(name):
    return re.search(rf"```\w+\n(# {re.escape(name)}\n.*?)```", MANUAL.read_text(), re.DOTALL)[1]


def rotor_experiment(folder):
    path = write_experiment(folder, ROTOR, model=arm().replace("<worldbody>", '<option gravity="0 0 0"/><worldbody>'))
    path.write_text(path.read_text() + '[driver]\nkind = "rotor"\ninertia = 0.05\n')
    return path


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The manual's example, built and installed as a package of its own."""
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    source, site = tmp_path / "rotor", tmp_path / "site"
    source.mkdir()
    for name in ("rotor.py", "pyproject.toml"):
        (source / name).write_text(listing(name))
    subprocess.run(
        ["uv", "pip", "install", "-q", "--no-deps", "-p", sys.executable, "--target", site, source], check=True
    )
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    return site


def test_the_manuals_example_is_short_and_conforms(installed, tmp_path, capsys):
    assert len(listing("rotor.py").splitlines()) < 60
    status = main(["driver", "check", str(rotor_experiment(tmp_path)), "--json"])
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert checks and [check for check in checks if check["result"] != "passed"] == [] and status == 0


def test_a_driver_that_drives_while_stopped_does_not_conform(installed, tmp_path, capsys):
    module = installed / "rotor.py"
    module.unlink()  # it is a hard link into uv's cache
    module.write_text(listing("rotor.py").replace("self.released = False", "self.released = True"))
    assert main(["driver", "check", str(rotor_experiment(tmp_path))]) == 1
    assert re.search("failed +moves nothing until it is released", capsys.readouterr().out)


def test_a_reversed_motor_fails_the_hold_at_low_torque(installed, tmp_path, capsys):
    module, diary = installed / "rotor.py", tmp_path / "torques"
    module.unlink()
    pushed = f"0.3 - float(command[0]); print(self.angle, command[0], file=open({str(diary)!r}, 'a'))"
    module.write_text(listing("rotor.py").replace("float(command[0])", pushed))
    assert main(["driver", "check", str(rotor_experiment(tmp_path))]) == 1
    assert re.search("failed +holds the rig still", capsys.readouterr().out)
    angles, torques = np.loadtxt(diary).T
    assert np.abs(torques).max() <= 5 and np.abs(angles).max() < 0.3


def spoil_reading(self, sample):
    sample.readings["value"] = float("nan")
    return True


def freeze_clock(self, sample):
    sample.readings["value"], sample.head.time = 0.0, 1.0
    return True


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        (lambda base: {"read": spoil_reading}, "it read shoulder as"),
        (lambda base: {"read": freeze_clock}, "not later"),
        (lambda base: {"read": lambda self, sample: False}, "only 0 of"),
        (lambda base: {"read": lambda self, sample: None}, "not True or False"),
        (lambda base: {"write": lambda self, command: time.sleep(0.001)}, "read and write take"),
        (lambda base: {"answer_within_s": 1e-4}, "does not wait"),
        (lambda base: {"reset": lambda self: 1 / 0}, "ZeroDivisionError"),
        (lambda base: {"describe": lambda self: replace(base.describe(self), rate_hz=50)}, "runs at 50 Hz"),
        (
            lambda base: {
                "__init__": lambda self, order: base.__init__(
                    self, replace(order, settings={"kind": "rotor", "inertia": 1.0})
                )
            },
            "misspelt key",
        ),
    ],
)
def test_each_flaw_of_a_class_is_found(tmp_path, flaw, words):
    exec(listing("rotor.py"), module := {})
    path = rotor_experiment(tmp_path)
    order = driver_config(plan_experiment(path, load_experiment(path)), 0)
    order = replace(order, wanted=replace(order.wanted, rate_hz=1000))
    findings = check_class(type("Flawed", (module["Rotor"],), flaw(module["Rotor"])), order)
    (failure,) = (finding for finding in findings if finding.result == "failed")
    assert words in failure.detail


def test_every_kind_is_listed_and_a_missing_extra_says_what_to_install(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pylibfranka", None)
    monkeypatch.delitem(sys.modules, "rtctl_drivers.devices.franka", raising=False)
    assert main(["driver", "list", "--json"]) == 0
    kinds = {kind["kind"]: kind for kind in json.loads(capsys.readouterr().out)["drivers"]}
    assert kinds.keys() >= {"sim", "franka", "mit-can", "dynamixel"} and kinds["sim"]["available"]
    assert all(kind["summary"] or kind["problem"] for kind in kinds.values())
    assert not kinds["franka"]["available"] and 'pip install "rtctl[franka]"' in kinds["franka"]["problem"]
    experiment = write_experiment(tmp_path, {"driver.kind": "franka"})
    for command in (["check"], ["driver", "check"]):
        assert main([*command, str(experiment)]) == 2
        assert 'pip install "rtctl[franka]"' in capsys.readouterr().err
