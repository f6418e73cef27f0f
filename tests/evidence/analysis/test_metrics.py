import csv

import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from tests.service.exchange.test_file_mode import Bench, read_csv

LAG_S, BUMP = 0.006, 0.03


def figure(found, phase, metric):
    (row,) = (row for row in found["rows"] if (row["phase"], row["metric"]) == (phase, metric))
    return row["value"]


def log(tmp_path, shape):
    """A logbook with one made-up trial, whose position is `shape(time, reference)` and whose command is 2 N m."""
    bench = Bench(tmp_path, None)
    table = read_csv(bench.command)
    time, reference = table["time_s"], table["shoulder.reference"]
    bench.hand_in({"time_s": time, "shoulder.position": shape(time, reference), "shoulder.command": 0 * time + 2})
    return bench.book


def test_a_known_lag_is_measured_in_seconds(tmp_path):
    found = rtctl.metrics(log(tmp_path, lambda time, reference: np.interp(time - LAG_S, time, reference)), 0)
    assert figure(found, "motion", "lag") == pytest.approx(LAG_S, rel=0.02)
    assert figure(found, "motion", "peak_time_error") == pytest.approx(LAG_S)
    assert figure(found, "motion", "range_margin") == pytest.approx(2 - 0.7, abs=0.01)
    assert (figure(found, "motion", "rms_command"), figure(found, "motion", "command_margin")) == (2, 18)
    time = np.linspace(0, 0.6, 3001)
    jerk = np.diff(0.4 * np.sin(np.pi * time / 0.6) ** 4, 3) / time[1] ** 3
    assert figure(found, "motion", "rms_jerk") == pytest.approx(np.sqrt(np.mean(jerk**2)), rel=0.05)


def test_an_impact_is_scored_apart_and_the_figures_export(tmp_path):
    book = log(tmp_path, lambda time, reference: reference + 0.001 + BUMP * (np.abs(time - 0.4) < 0.015))
    assert figure(rtctl.metrics(book, 0), "motion 3/4", "peak_error") == pytest.approx(BUMP + 0.001)
    found = rtctl.metrics(book, 0, impacts=[(0.38, 0.42)])
    assert figure(found, "motion", "peak_error") == pytest.approx(0.001)
    assert figure(found, "impact 1", "peak_error") == pytest.approx(BUMP + 0.001)
    for name in ("m.csv", "m.npz"):
        assert (
            main(["metrics", str(book), "--trial", "0", "--impact", "0.38", "0.42", "--out", str(tmp_path / name)]) == 0
        )
    with (tmp_path / "m.csv").open() as file:
        values = [float(row["value"]) for row in csv.DictReader(file)]
    assert values == np.load(tmp_path / "m.npz")["value"].tolist() == [row["value"] for row in found["rows"]]
    rtctl.export(book, 0, tmp_path / "trial.npz")
    assert set(np.load(tmp_path / "trial.npz")["shoulder.command"]) == {2}
