"""A driver that is only a file beside the experiment."""

import sys

import numpy as np
import pytest

import rtctl
from rtctl import InputError, RunError
from rtctl_drivers.registry import anchor, find_driver
from tests.drivers.test_conformance import listing, rotor_experiment
from tests.support.emulators.examples import rewrite


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))


def write_rotor(folder, old="", new="", kind="rotor:Rotor"):
    path = rotor_experiment(folder)
    (folder / "rotor.py").write_text(listing("rotor.py").replace(old, new))
    rewrite(path, {"driver.kind": kind, "driver.inertia": 0.06})
    return path


def test_it_learns_in_this_process_bit_for_bit_as_in_lockstep(tmp_path):
    path = write_rotor(tmp_path)
    for name in ("in_process", "lockstep"):
        first, _, last = rtctl.run(path, tmp_path / name, 3, **{name: True})
        assert last.rms_error < first.rms_error / 2
    here, there = (rtctl.trial_table(tmp_path / name, 2) for name in ("in_process", "lockstep"))
    assert all(np.array_equal(here[key], there[key]) for key in ("time_s", "shoulder.position", "shoulder.command"))
    (tmp_path / "rotor.py").unlink()
    assert rtctl.replay_logbook(tmp_path / "in_process").identical


def test_its_error_is_a_fault_in_its_own_words_and_it_is_closed(tmp_path):
    failing = f"""def close(self):
        open({str(tmp_path / "closed")!r}, "x").close()

    def write(self, command):
        if self.angle > 0.5:
            raise OSError("the amplifier is hot")"""
    path, events = write_rotor(tmp_path, "def write(self, command):", failing), []
    with pytest.raises(RunError, match="the device reported a failure"):
        rtctl.run(path, tmp_path / "book", 1, in_process=True, listener=events.append)
    assert events[-1]["device_error"] == "the amplifier is hot" and (tmp_path / "closed").exists()


def test_a_campaign_finds_its_files_and_runs_again_when_its_code_changes(tmp_path):
    from_file = "self.settings.inertia / self.rate_hz", "float(self.settings.scale.read_text()) / self.rate_hz"
    path, campaign = write_rotor(tmp_path, *from_file), tmp_path / "campaign.toml"
    code = (tmp_path / "rotor.py").read_text().replace("inertia: Positive", "scale: FilePath")
    (tmp_path / "rotor.py").write_text(code.replace("import Positive", "import FilePath"))
    (tmp_path / "inertia.txt").write_text("0.06")
    rewrite(path, {"driver.inertia": None, "driver.scale": "inertia.txt"})
    campaign.write_text('experiment = "experiment.toml"\ntrials = 1')
    (before,) = rtctl.run_campaign(campaign, tmp_path / "out")["cases"]
    (tmp_path / "rotor.py").write_text(
        (tmp_path / "rotor.py").read_text().replace("self.torque /", "0.8 * self.torque /")
    )
    (after,) = rtctl.run_campaign(campaign, tmp_path / "out")["cases"]
    assert before["problem"] is None and after["errors"][0] > 1.5 * before["errors"][0]


def test_hardware_runs_neither_in_this_process_nor_in_a_campaign(tmp_path):
    path = write_rotor(tmp_path, "simulated=True", "simulated=False")
    (tmp_path / "campaign.toml").write_text('experiment = "experiment.toml"\ntrials = 1')
    with pytest.raises(InputError, match="only a simulated driver"):
        rtctl.run(path, tmp_path / "book", 1, in_process=True, armed=True)
    with pytest.raises(InputError, match="only a simulated driver"):
        rtctl.run_campaign(tmp_path / "campaign.toml", tmp_path / "out")
    assert not (tmp_path / "book").exists() and not (tmp_path / "out").exists()


def test_files_of_one_name_are_told_apart_hide_no_library_and_import_their_neighbours(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_neighbour.py").write_text(f"NAME = {name!r}")
        source = f"import json\nfrom {name}_neighbour import NAME\n{listing('rotor.py')}Rotor.name = json.dumps(NAME)"
        (tmp_path / name / "json.py").write_text(source)
    assert find_driver(anchor("json:Rotor", tmp_path / "first")).name == '"first"'
    assert find_driver(anchor("../second/json.py:Rotor", tmp_path / "first")).name == '"second"'
    assert find_driver(anchor("rtctl_drivers.sim.simulator:Simulator", tmp_path)) is find_driver("sim")


@pytest.mark.parametrize(
    ("kind", "old", "new", "words"),
    [
        ("motor:Rotor", "", "", "No module named 'motor'"),
        ("motor.py:Rotor", "", "", "No such file"),
        (":Rotor", "", "", "cannot be loaded"),
        ("rotor:Motor", "", "", "no subclass of .*Driver named 'Motor'"),
        ("rotor:Settings", "", "", "no subclass of .*Driver named 'Settings'"),
        ("rotor:Rotor", "def stop(self):", "def stop(self)", r"SyntaxError: .*rotor\.py, line \d+"),
        ("rotor:Rotor", "def stop(", "def halt(", "Rotor lacks the methods stop"),
    ],
)
def test_a_name_that_leads_to_no_driver_is_bad_input(tmp_path, kind, old, new, words):
    with pytest.raises(InputError, match=rf"driver\.kind: .*{words}"):
        rtctl.check(write_rotor(tmp_path, old, new, kind))
