"""A protocol on a small simulated rig, through the session and the command line."""

from datetime import datetime

import numpy as np
import pytest

import rtctl
from rtctl import InputError, RunError, people
from rtctl.cli import main
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl.people.ledger import Ledger
from rtctl.realtime.control.plan import SETTLE_S
from rtctl.service.study.participation import lasted_s
from rtctl_safety.modes import Mode
from tests.rigs import write_experiment
from tests.support.mock_hardware import install


@pytest.fixture
def experiment(tmp_path):
    def write(keys=None, who="P07", **protocol):
        table = {f"protocol.{key}": value for key, value in protocol.items()}
        return write_experiment(tmp_path, {"learning.law": "pd", "participant.id": who} | table | (keys or {}))

    return write


def run(experiment, trials, book="book", **options):
    return rtctl.run(experiment, experiment.parent / book, trials, in_process=True, **options)


def test_a_protocol_runs_to_its_end_across_restarts(experiment, tmp_path):
    blocks = [{"kind": "learning", "trials": 3}, {"kind": "evaluation", "trials": 2}]
    path = experiment(blocks=blocks, reference_every=2, rest_s=0.3)
    trials = run(path, 3) + run(path, 2) + run(path, 99)
    assert [trial.metrics["kind"][0] for trial in trials] == list("llrlere")
    assert [trial.command for trial in trials] == [0, 1, 0, 2, 3, 0, 3]
    assert [decision["trial"] for decision in rtctl.status(tmp_path / "book")["decisions"]] == [None, 0, 1, 3]
    with Ledger("P07") as ledger:
        attempts = ledger.rows("SELECT * FROM attempts")
    starts = [datetime.fromisoformat(attempt["time"]).timestamp() for attempt in attempts]
    assert all(starts[index + 1] - starts[index] >= 0.3 for index in range(6))
    assert [attempt["exposure_s"] for attempt in attempts] == pytest.approx(
        [SETTLE_S + rtctl.check(path)["cycle_s"]] * 7, abs=0.02
    )
    with pytest.raises(RunError, match="finished its protocol"):
        run(path, 1)
    assert rtctl.replay_logbook(tmp_path / "book").identical


def test_a_faulted_trial_counts_and_nothing_passes_the_cap(experiment, tmp_path):
    with pytest.raises(RunError, match="fault"):
        run(experiment({"driver.faults": [{"kind": "nan_position", "trial": 0, "time_s": 0.1}]}, max_trials=2), 5)
    with pytest.raises(RunError, match="the cap is 2"):
        run(experiment(max_trials=50), 5)
    assert len(rtctl.status(tmp_path / "book")["trials"]) == 2
    assert main(["run", str(experiment()), "--logbook", str(tmp_path / "new"), "--trials", "1", "--lockstep"]) == 1
    assert not (tmp_path / "new").exists()


def test_a_paced_trial_starts_only_if_its_longest_wait_fits_under_the_cap(experiment):
    with pytest.raises(RunError, match="would pass the cap of 20 s"):
        run(experiment({"phase.source": "pace", "phase.timeout_s": 19}, max_exposure_s=20), 1)


def test_missed_ticks_count_as_exposure(experiment, tmp_path):
    with rtctl.Session(experiment(), tmp_path / "book", in_process=True) as session:
        session.arm()
        ticks = read_segment(session.book.folder, session.book.file(session.run_trial().file)).ticks
    thinned = np.delete(ticks, range(300, 310))
    thinned["sample"]["head"]["sequence"] = range(len(thinned))
    assert lasted_s(session.planned, False, thinned) == pytest.approx(people.overview("P07")["total"]["exposure_s"])


def test_nothing_moves_during_a_rest(experiment, tmp_path):
    with rtctl.Session(experiment(rest_s=600), tmp_path / "book", in_process=True) as session:
        session.arm()
        session.run_trial()
        session.rollback()
        with pytest.raises(RunError, match="must rest"):
            session.run_trial()
    with rtctl.Session(experiment(), tmp_path / "new", in_process=True) as session:
        for power in (session.arm, session.commission):
            with pytest.raises(RunError, match="must rest"):
                power()
        assert session.mode == Mode.DISABLED
    assert people.overview("P07")["total"]["trials"] == 1


def test_a_stop_ends_the_wait_for_a_rest(experiment, tmp_path):
    def stop_when_resting(event):
        if event["event"] == "rest":
            session.stop()

    with rtctl.Session(experiment(rest_s=20), tmp_path / "book", lockstep=True, listener=stop_when_resting) as session:
        session.arm()
        session.run_trial()
        with pytest.raises(RunError, match="stopped"):
            session.wait_for_rest()


@pytest.mark.parametrize("other", ["P08", None])
def test_what_was_learned_on_one_person_never_loads_for_another(experiment, tmp_path, other):
    run(experiment(), 1)
    for options in ({}, {"book": "new", "warm_start": tmp_path / "book"}):
        with pytest.raises(InputError, match="belongs to participant P07"):
            run(experiment(who=other), 1, **options)
    rtctl.export_policy(tmp_path / "book", tmp_path / "policy.npz")
    with pytest.raises(InputError, match="belongs to participant P07"):
        rtctl.import_policy(experiment(who=other), tmp_path / "new", tmp_path / "policy.npz")
    assert not (tmp_path / "new").exists()
    assert rtctl.import_policy(experiment(), tmp_path / "new", tmp_path / "policy.npz").active == 1


@pytest.mark.parametrize("reference_every", [1, 50])
def test_a_command_that_faults_gives_way_to_the_last_learned_one(experiment, tmp_path, reference_every):
    """A reference trial runs the baseline, which would throw all learning away."""
    before = len(run(experiment(reference_every=reference_every), 4))
    learned = [trial for trial in rtctl.status(tmp_path / "book")["trials"] if trial["command"]][-1]["command"]
    push = {"kind": "push", "trial": before, "time_s": 0.1, "size": 15.0, "duration_s": 0.3}
    with pytest.raises(RunError, match="velocity"):
        run(experiment({"driver.faults": [push]}, reference_every=reference_every), 1)
    assert rtctl.status(tmp_path / "book")["active_command"] == learned


def test_file_mode_refuses_a_rig_that_touches_a_person(tmp_path):
    with pytest.raises(InputError, match="takes no participant"):
        rtctl.export_command(write_experiment(tmp_path, {"touches_person": True}), tmp_path / "b", tmp_path / "c.csv")
    assert not (tmp_path / "b").exists()


def test_no_file_leads_around_the_protocol_or_over_the_logbooks_owner(experiment, tmp_path):
    run(experiment(), 1)
    with pytest.raises(InputError, match="takes no participant"):
        rtctl.export_command(experiment(), tmp_path / "book", tmp_path / "command.csv")
    with pytest.raises(InputError, match="part of the logbook"):
        rtctl.export(tmp_path / "book", 0, tmp_path / "book" / "participant.json")


def test_own_limits_tighten_the_experiments_and_never_loosen_them(experiment, tmp_path):
    for key, value in {"torque": 500.0, "position": [-0.5, 1.5], "torque_rate": 900.0, "velocity": 9.0}.items():
        people.set_limit("P07", key, value)
    path = experiment({"participant.limits.torque": {"shoulder": [-15, 100]}})
    run(path, 1)
    with Logbook.open(tmp_path / "book") as book:
        (joint,), (motor,) = (book.fact("limits")[side] for side in ("measured", "commanded"))
    assert [joint[key] for key in ("lower", "upper", "speed")] == [-0.5, 1.5, 4]
    assert [motor[key] for key in ("lower", "upper", "fall", "rise")] == [-15, 20, 900, 900]
    people.set_limit("P07", "velocity", 0.5)
    for attempt in (lambda: rtctl.check(path), lambda: run(path, 1, "new")):
        with pytest.raises(InputError, match=r"0\.5"):
            attempt()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"protocol.blocks": [{"kind": "zero_torque", "trials": 1}]}, "wearable"),
        ({"protocol.blocks": [{"kind": "ramp_in", "trials": 1}]}, "wearable"),
        ({"protocol.blocks": [{"kind": "learning", "trials": 1, "level": 0.5}]}, "wearable"),
        ({"participant": None, "protocol.rest_s": 5}, "needs participant.id"),
        ({"driver.kind": "bench"}, "without stop.input, protocol.max_trials, protocol.max_exposure_s"),
        ({"driver.kind": "bench", "participant": None, "touches_person": True}, "without stop.input, participant.id"),
    ],
)
def test_a_refusal_writes_nothing(experiment, tmp_path, ledgers, monkeypatch, capsys, keys, message):
    monkeypatch.setenv("PYTHONPATH", install(tmp_path / "plugins"))
    monkeypatch.syspath_prepend(tmp_path / "plugins")
    assert main(["run", str(experiment(keys)), "--logbook", str(tmp_path / "book"), "--trials", "1", "--armed"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "book").exists() and not ledgers.exists()
