import json
import time

import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.evidence.analysis import bootstrap
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import FileEntry, Trial

PLAN = '[[pairs]]\nreference = "a"\ncandidate = "b"\n[rule]\nmin_improvement = 0.5\n'
NOISE = np.random.default_rng(1).normal(0, 0.1, (2, 12))


def made_up(folder, errors, references=()):
    """A logbook whose trials have these errors. None is a failure."""
    (folder.parent / "input.toml").touch()
    with Logbook.create(folder, [folder.parent / "input.toml"], {}, np.zeros((2, 1))) as book, book.transaction():
        book.add_file(FileEntry("none", book.add_run({}), "", 0, True))
        for index, error in enumerate(errors):
            kind = {"kind": "reference"} if index in references else {}
            book.add_trial(Trial(index, 0, "none", error is not None, None, error, kind))
    return folder


def run_both(folder, candidate=None):
    time.sleep(0.002)  # times are kept to the millisecond
    made_up(folder / "a", 3 + NOISE[0])
    made_up(folder / "b", 2 + NOISE[1] if candidate is None else candidate)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


@pytest.mark.parametrize(
    ("count", "draw"),
    [
        (6, lambda random, count: random.normal(0, 1, count)),
        (12, lambda random, count: random.standard_t(5, count)),
        (20, lambda random, count: random.exponential(1, count) - 1),
    ],
    ids=["normal", "heavy tails", "skewed"],
)
def test_the_interval_covers_the_true_mean_as_often_as_it_says(monkeypatch, count, draw):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 1000)
    random = np.random.default_rng(0)
    intervals = np.array([bootstrap.paired_interval(0.3 + draw(random, count)) for _ in range(1000)])
    assert 0.92 <= np.mean((intervals[:, 0] <= 0.3) & (intervals[:, 1] >= 0.3)) <= 0.98


def test_only_a_rule_that_was_declared_first_and_kept_promotes(plan, capsys):
    assert main(["compare", str(plan), "--declare"]) == 0
    run_both(plan.parent)
    assert main(["compare", str(plan)]) == 0
    found = rtctl.compare(plan)
    assert found["interval"][0] < -1 < found["interval"][1] and found["order"]["reference_first"] == 12
    plan.write_text(f"# a remark\n{PLAN}")
    assert rtctl.compare(plan)["promoted"]
    plan.write_text(PLAN.replace("0.5", "0.4"))
    assert "changed after" in rtctl.compare(plan)["exploratory"]
    rtctl.declare_comparison(plan)
    capsys.readouterr()
    assert main(["compare", str(plan), "--json"]) == 1
    assert "declared after" in json.loads(capsys.readouterr().out)["exploratory"]
    assert rtctl.compare(plan.parent / "a", plan.parent / "b")["exploratory"]


@pytest.mark.parametrize(
    ("candidate", "objection"),
    [([None, *(2 + NOISE[1, 1:])], "1 more failed"), (2.5 + NOISE[1], "does not show"), ([2.0] * 4, "4 whole pairs")],
)
def test_failures_a_small_gain_or_few_pairs_do_not_promote(plan, candidate, objection):
    rtctl.declare_comparison(plan)
    run_both(plan.parent, candidate)
    found = rtctl.compare(plan)
    assert not found["promoted"] and objection in found["objections"][0]


def test_drift_of_the_reference_is_reported(tmp_path):
    drifting, steady = made_up(tmp_path / "a", 3 + NOISE[0] + 0.2 * np.arange(12)), made_up(tmp_path / "b", NOISE[1])
    (drift,) = rtctl.compare(drifting, steady)["reference_drift"]
    assert drift["drifts"] and drift["slope_interval"][0] < 0.2 < drift["slope_interval"][1]
    assert not rtctl.compare(steady, drifting)["reference_drift"][0]["drifts"]


def test_a_protocols_reference_trials_show_drift_and_stay_out_of_the_pairs(tmp_path):
    errors = [2.0 if index % 3 else 9.0 + index for index in range(12)]
    found = rtctl.compare(made_up(tmp_path / "a", [3.0] * 8), made_up(tmp_path / "b", errors, range(0, 12, 3)))
    assert (found["pairs"], found["mean_difference"]) == (8, -1)
    assert [row["slope_per_trial"] for row in found["reference_drift"]] == pytest.approx([0, 1])


def test_each_participant_counts_once_however_many_trials_they_gave(plan):
    for person, gain in enumerate([1, -1, 0.5, -0.4, 0.2]):
        made_up(plan.parent / f"a{person}", [3.0] * (200 if person == 0 else 3))
        made_up(plan.parent / f"b{person}", [3.0 - gain] * (200 if person == 0 else 3))
    plan.write_text("".join(f'[[pairs]]\nreference = "a{n}"\ncandidate = "b{n}"\n' for n in range(5)))
    found = rtctl.compare(plan)
    assert (found["paired_by"], found["pairs"], found["rule_met"]) == ("participant", 5, False)
    assert found["mean_difference"] == pytest.approx(-0.06)


def test_logbooks_in_different_units_are_not_compared(tmp_path):
    for name, unit in (("a", "rad"), ("b", "N m")):
        with Logbook.open(made_up(tmp_path / name, [1.0])) as book, book.transaction():
            book.set_facts(units=[unit])
    with pytest.raises(rtctl.InputError, match=r"in rad and .* in N m"):
        rtctl.compare(tmp_path / "a", tmp_path / "b")
