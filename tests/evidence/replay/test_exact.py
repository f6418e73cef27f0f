import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

import rtctl
from rtctl.config.examples import example
from rtctl.evidence.replay import exact
from rtctl.learn.learner import Learner
from tests.learn.campaigns import fault, learn
from tests.rigs import write_experiment
from tests.service.exchange.test_file_mode import Bench
from tests.support.stored_logbook import KEYS

STORED = Path(__file__).parent / "stored"
OUTCOME = {"site": "tool", "time_s": 0.2, "target": [-0.27], "sensitivity": [[1, 0, 0, 0.1, 0, 0]]}


def run(folder, trials, keys=None, **options):
    rtctl.run(write_experiment(folder, keys), folder / "book", trials, in_process=True, **options)


def run_example(name, folder, trials, change=("", "")):
    shutil.copytree(example(name).parent, folder, dirs_exist_ok=True)
    experiment = folder / Path(name).name
    experiment.write_text(experiment.read_text().replace(*change))
    rtctl.run(experiment, folder / "book", trials, in_process=True)


def absolute_paths(folder):
    run(folder, 2, {"model.file": str(folder / "model.xml"), "reference.file": f"../{folder.name}/motion.csv"})
    return {"accepted"}


def position(folder):
    run_example("servo-arm/reach.toml", folder, 2)
    return {"accepted"}


def paced(folder):
    run(folder, 2, {"phase.source": "pace", "driver.start_jitter_s": 0.02, "driver.tempo_variation": 0.03})
    return {"accepted"}


def continuous(folder):
    run_example("ankle/walk.toml", folder, 4)
    rtctl.rollback(folder / "book", 1)
    run_example("ankle/walk.toml", folder, 3, ("[limits]", "[learning]\nmax_step = 0.02\n[limits]"))
    return {"accepted", "rollback", "amended"}


def file_mode(folder):
    bench = Bench(folder)
    for _ in range(2):
        bench.hand_in(bench.play())
    rtctl.export_policy(bench.book, folder / "policy.npz", 1)
    rtctl.import_policy(bench.experiment, bench.book, folder / "policy.npz")
    return {"accepted", "imported"}


def warm_start(folder):
    run(folder / "first", 1)
    run(folder, 2, warm_start=folder / "first" / "book")
    return {"accepted"}


def operator(folder):
    with rtctl.Session(write_experiment(folder), folder / "book", in_process=True) as session:
        session.arm()
        for approves in (False, True, None):
            session.run_trial()
            session.rollback() if approves is None else session.learn(approve=lambda _, answer=approves: answer)
        session.promote(1)
    run(folder, 1, {"learning.max_step": 0.001, "learning.max_drift": 0.0005})
    return {"declined", "accepted", "rollback", "promoted", "amended"}


def outcomes(folder):
    learn(folder, 2, {"learning.outcome": OUTCOME}, outcome=lambda table: [-table["shoulder.position"].max() / 2.7])
    return {"accepted"}


def gaps_and_a_fault(folder):
    keys = {"driver.faults": [fault("stall", 0, duration_s=0.012), fault("push", 1, size=19.0)]}
    with pytest.raises(rtctl.RunError, match="fault"):
        run(folder, 3, keys)
    run(folder, 1, keys)
    assert rtctl.status(folder / "book")["trials"][0]["metrics"]["missed_ticks"] > 0
    return {"accepted", "rollback"}


@pytest.mark.parametrize(
    "record", [absolute_paths, position, paced, continuous, file_mode, warm_start, operator, outcomes, gaps_and_a_fault]
)
def test_every_mode_replays_from_a_moved_logbook_without_its_inputs(tmp_path, record):
    kinds = record(tmp_path / "lab")
    book = (tmp_path / "lab" / "book").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "lab")
    decisions = [decision["kind"] for decision in rtctl.status(book)["decisions"]]
    assert kinds <= set(decisions)
    found = rtctl.replay_logbook(book)
    assert (found.identical, found.bit_for_bit, found.difference) == (True, True, None)
    assert found.decisions_compared == sum(kind not in ("baseline", "amended") for kind in decisions)
    assert (found.ticks_compared > 0) == (record is not file_mode)
    assert rtctl.verify(book)["intact"]
    assert rtctl.receipts(book)[-1]["trials"] > 0
    assert rtctl.metrics(book)["rows"]


def test_a_logbook_with_nothing_to_compare_fails(tmp_path):
    found = rtctl.replay_logbook(Bench(tmp_path).book)
    assert not found.identical and "no ticks" in found.difference


def nudge_updates(monkeypatch, size):
    original = Learner.learn

    def nudged(*arguments):
        update = original(*arguments)
        table = update.table.copy()
        table[7, 0] += size
        return replace(update, table=table)

    monkeypatch.setattr(Learner, "learn", nudged)


def nudge_ticks(monkeypatch, size):
    original = exact.ticks_again

    def nudged(*arguments):
        ticks = original(*arguments)
        ticks["efforts"]["feedback"][5] += size
        return ticks

    monkeypatch.setattr(exact, "ticks_again", nudged)


@pytest.mark.parametrize(
    ("nudge", "field"), [(nudge_updates, "trial 0: command 1[7, 0]"), (nudge_ticks, "tick 5: efforts[0].feedback")]
)
@pytest.mark.parametrize(
    ("elsewhere", "size", "agrees"), [(False, 1e-13, False), (True, 1e-13, True), (True, 0.1, False)]
)
def test_the_first_field_that_differs_is_named(learned, monkeypatch, nudge, field, elsewhere, size, agrees):
    nudge(monkeypatch, size)
    if elsewhere:
        monkeypatch.setattr(exact, "arithmetic", lambda: {"processor": "another"})
    found = rtctl.replay_logbook(learned)
    assert (found.identical, found.bit_for_bit) == (agrees, not elsewhere)
    assert agrees or field in found.difference


def test_another_verdict_is_named(learned, monkeypatch):
    original = Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda *given: replace(original(*given), kind="rejected", table=None))
    assert "kind was accepted and is now rejected" in rtctl.replay_logbook(learned).difference


def test_the_stored_format_still_reads_and_replays():
    assert rtctl.verify(STORED)["intact"]
    found = rtctl.replay_logbook(STORED)
    assert (found.difference, found.identical, found.same_learner, found.decisions_compared) == (None, True, False, 0)
    assert [trial["command"] for trial in rtctl.status(STORED)["trials"]] == [0, 1, 0]
    assert [receipt["ending"] for receipt in rtctl.receipts(STORED)] == ["done", "done"]


def test_a_logbook_of_the_stored_format_resumes_and_goes_on_learning(tmp_path):
    book = shutil.copytree(STORED, tmp_path / "book")
    trials = rtctl.run(write_experiment(tmp_path, KEYS | {"learning.max_step": 0.05}), book, 2, in_process=True)
    assert trials[-1].rms_error < 0.5 * rtctl.status(book)["trials"][0]["rms_error"]
    assert rtctl.replay_logbook(book).identical


def test_imported_trials_replay_under_another_learner_and_a_wrong_error_is_named(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    bench.hand_in(bench.play())
    monkeypatch.setattr("rtctl.evidence.replay.exact.LEARNER", "another")
    found = rtctl.replay_logbook(bench.book)
    assert (found.identical, found.imports_compared, found.decisions_compared) == (True, 1, 0)
    monkeypatch.setattr("rtctl.evidence.replay.exact.motion_error", lambda *_: 1.0)
    assert "rms_error was" in rtctl.replay_logbook(bench.book).difference


def test_the_official_reader_decodes_a_trial():
    with (STORED / "trials" / "000001.mcap").open("rb") as file:
        ticks = [tick for *_, tick in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages()]
    positions = [tick.sample.readings[0].value for tick in ticks if tick.command.head.trial == 1]
    np.testing.assert_array_equal(positions, rtctl.trial_table(STORED, 1)["shoulder.position"])
