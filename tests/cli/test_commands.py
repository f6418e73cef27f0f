import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rtctl
from tests.rigs import NAMES, swing, write_experiment

KEYS = {"driver.friction_variation": 0.1}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """An experiment, and a logbook of two trials run without processes."""
    folder = tmp_path_factory.mktemp("learned")
    path = write_experiment(folder, KEYS, joints=2)
    rtctl.run(path, folder / "book", 2, in_process=True, seed=3)
    return path, folder / "book"


@pytest.fixture
def book(learned, tmp_path):
    return shutil.copytree(learned[1], tmp_path / "moved")


def test_lockstep_through_processes_equals_the_in_process_run_bit_for_bit(learned, tmp_path, cli):
    path, expected = learned
    status, out, err = cli("run", path, "--logbook", tmp_path / "b", "--trials", 2, "--lockstep", "--seed", 3, "--json")
    assert status == 0
    assert [(trial["index"], trial["valid"]) for trial in json.loads(out)["trials"]] == [(0, True), (1, True)]
    assert "RMS error" in err
    for trial in (0, 1):
        ours, theirs = rtctl.trial_table(tmp_path / "b", trial), rtctl.trial_table(expected, trial)
        assert [name for name in theirs if ours[name].tobytes() != theirs[name].tobytes()] == []


def test_status_gives_the_documented_fields(book, cli):
    found = json.loads(cli("status", book, "--json")[1])
    first, second = found["trials"]
    assert first["command"] == found["baseline_command"] != second["command"]
    assert second["rms_error"] < first["rms_error"]
    assert f"next to run: command {found['active_command']}" in cli("status", book)[1]


def test_export_has_the_documented_columns_and_marks_exactly_the_files_span(book, tmp_path, cli):
    assert cli("export", book, "--trial", 1, "--out", tmp_path / "trial.csv") == (0, "", "")
    table = np.genfromtxt(tmp_path / "trial.csv", None, delimiter=",", names=True, deletechars="", encoding="utf-8")
    columns = ("reference", "position", "feedforward", "feedback", "command", "true_position")
    expected = {"time_s", "stage", "round_trip_s", "true_phase_s", *(f"{j}.{c}" for j in NAMES for c in columns)}
    assert set(table.dtype.names) == expected
    motion, (time, positions) = table[table["stage"] == "motion"], swing(2)
    np.testing.assert_allclose(motion["time_s"], np.linspace(0, 0.6, 301), atol=1e-9)
    np.testing.assert_allclose(motion["true_phase_s"], motion["time_s"], atol=1e-9)
    np.testing.assert_allclose(motion["elbow.reference"][::5], positions[::2, 1], atol=1e-8)
    np.testing.assert_allclose(motion["elbow.command"], motion["elbow.feedforward"] + motion["elbow.feedback"])
    errors = [motion[f"{joint}.position"] - motion[f"{joint}.reference"] for joint in NAMES]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(rtctl.status(book)["trials"][1]["rms_error"])
    assert time[-1] == motion["time_s"][-1]


@pytest.mark.parametrize(("trial", "out"), [(9, "trial.csv"), (-1, "trial.csv"), (0, "gone/trial.csv"), (0, ".")])
def test_an_export_that_cannot_be_made_gets_exit_2(book, tmp_path, cli, trial, out):
    assert cli("export", book, "--trial", trial, "--out", tmp_path / out)[0] == 2
    assert list(tmp_path.iterdir()) == [book]


def test_after_a_rollback_the_next_trial_plays_the_baseline_exactly(learned, book, cli):
    assert cli("rollback", book, "--to", 99)[0] == 2
    assert cli("rollback", book)[0] == 0
    assert rtctl.run(learned[0], book, 1, in_process=True)[0].index == 2
    first, last = (rtctl.trial_table(book, trial) for trial in (0, 2))
    np.testing.assert_array_equal(*(table["elbow.feedforward"][table["stage"] == "motion"] for table in (first, last)))


def test_replay_fails_on_a_damaged_trial(book, cli):
    assert cli("replay", book)[0] == 0
    file = book / rtctl.status(book)["trials"][1]["file"]
    file.write_bytes(file.read_bytes()[:-2000])
    status, out, _ = cli("replay", book, "--json")
    assert (status, json.loads(out)["identical"]) == (1, False)


def test_the_demo_learns_and_says_where_its_plot_is(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("demo", "--trials", 2, "--lockstep")
    plot = Path(out.split()[-1])
    first, second = rtctl.status(plot.parent)["trials"]
    assert status == 0
    assert second["rms_error"] < first["rms_error"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_output_that_nobody_reads_ends_without_a_traceback(book, launch):
    process = launch("status", book)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)
