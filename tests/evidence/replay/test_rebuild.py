"""A damaged database takes no trial with it."""

import json
import shutil

import numpy as np
import pytest

import rtctl
from rtctl.cli import main
from rtctl.logbook.book import Logbook
from tests.evidence.replay.test_exact import STORED
from tests.rigs import write_experiment
from tests.service.exchange.test_file_mode import Bench, read_csv
from tests.service.tasks.cycles.walks import write_walk
from tests.support.stored_logbook import KEYS

PAGE = 4096
DAMAGE = {
    "end cut": lambda data: data[:-PAGE],
    "end cut within a page": lambda data: data[:-4000],
    "start cut": lambda data: data[PAGE:],
    "middle cut": lambda data: data[:20_000] + data[20_000 + PAGE :],
    "emptied": lambda data: b"",
}


def damage(book, change):
    (book / "logbook.sqlite").write_bytes(damaged := change((book / "logbook.sqlite").read_bytes()))
    return damaged


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rebuild_and_compare(whole, book, change):
    """Returns the status."""
    damaged, before = damage(book, change), contents(book)
    if main(["rebuild", str(book)]) or not (book / "damaged").exists():
        assert damaged == (whole / "logbook.sqlite").read_bytes()
        return rtctl.status(book)
    after, then, now = contents(book), rtctl.status(whole), rtctl.status(book)
    for name, data in before.items():
        assert after["damaged/1" / name if name.name in ("logbook.sqlite", "seal.json") else name] == data
    assert now["trials"] == then["trials"]
    assert now["decisions"][-1]["kind"] == "rebuilt"
    last = then["trials"][-1]["index"]
    np.testing.assert_equal(rtctl.trial_table(book, last), rtctl.trial_table(whole, last))
    assert rtctl.verify(book)["intact"] and rtctl.verify(book)["rebuilds"] and rtctl.receipts(book)
    assert rtctl.replay_logbook(book, ticks_only=not now["trials"][0]["file"].endswith("npz")).identical
    return now


@pytest.mark.parametrize("change", DAMAGE.values(), ids=DAMAGE)
def test_a_rebuilt_logbook_has_every_trial_and_goes_on_learning(learned, book, change):
    rebuild_and_compare(learned, book, change)
    with Logbook.open(book) as rebuilt, Logbook.open(learned) as whole:
        assert all(np.array_equal(rebuilt.command(number), whole.command(number)) for number in range(3))
    trials = rtctl.run(learned.parent / "experiment.toml", book, 2, in_process=True)
    assert [trial.index for trial in trials] == [3, 4]
    assert max(trial.rms_error for trial in trials) < rtctl.status(book)["trials"][0]["rms_error"] / 10
    found = rtctl.replay_logbook(book)
    assert found.identical and found.decisions_compared >= 2


def test_any_page_of_the_stored_format_may_be_lost(tmp_path):
    for start in range(0, (STORED / "logbook.sqlite").stat().st_size, PAGE):
        book = shutil.copytree(STORED, tmp_path / str(start))
        rebuild_and_compare(STORED, book, lambda data, at=start: data[:at] + bytes(PAGE) + data[at + PAGE :])


def test_the_tick_files_and_inputs_are_enough(tmp_path):
    book = shutil.copytree(STORED, tmp_path / "book")
    for name in ("logbook.sqlite", "events.jsonl", "seal.json"):
        (book / name).unlink()
    with pytest.raises(rtctl.InputError, match="rtctl rebuild"):
        rtctl.status(book)
    assert rtctl.rebuild(book).active == 0
    errors = [[trial["rms_error"] for trial in rtctl.status(one)["trials"]] for one in (book, STORED)]
    assert errors[0] == pytest.approx(errors[1])
    assert rtctl.run(write_experiment(tmp_path, KEYS), book, 1, in_process=True)[0].valid


def test_imported_trials_and_a_wearables_cycles_are_rebuilt_too(tmp_path):
    bench, walk = Bench(tmp_path / "files"), write_walk(tmp_path)
    for _ in range(2):
        bench.hand_in(bench.play())
    rtctl.run(walk, tmp_path / "book", 3, in_process=True)
    for book in (bench.book, tmp_path / "book"):
        rebuild_and_compare(shutil.copytree(book, tmp_path / "whole" / book.parent.name), book, DAMAGE["emptied"])
    assert rtctl.export_command(bench.experiment, bench.book, bench.command) == 1
    assert rtctl.run(walk, tmp_path / "book", 1, in_process=True)[0].valid


def test_a_sound_database_is_left_alone_and_a_second_damaged_one_is_kept_beside_the_first(book):
    before = contents(book)
    assert rtctl.rebuild(book) is None and contents(book) == before
    kept = [(damage(book, DAMAGE["end cut"]), rtctl.rebuild(book))[0] for _ in range(2)]
    assert [(book / f"damaged/{number}/logbook.sqlite").read_bytes() for number in (1, 2)] == kept


def test_a_tick_file_exports_and_replays_alone(learned, tmp_path, capsys):
    alone, out = shutil.copy(learned / "trials/000001.mcap", tmp_path), tmp_path / "trial.csv"
    rtctl.export(learned, 1, tmp_path / "expected.csv")
    assert main(["export", alone, "--out", str(out)]) == 0
    assert out.read_bytes() == (tmp_path / "expected.csv").read_bytes()
    assert main(["replay", alone, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ticks_compared"] >= len(read_csv(out)["time_s"])
    for move in (learned / "between").iterdir():
        assert rtctl.replay_logbook(move).identical
    assert "idle" in rtctl.trial_table(min((learned / "between").iterdir()))["stage"]
    for arguments in ([alone, "--out", alone], [alone, "--trial", "2", "--out", str(out)], [str(out), "--out", alone]):
        assert main(["export", *arguments]) == 2


def test_a_tick_file_that_is_cut_gives_what_is_whole_and_says_so(learned, tmp_path):
    data, cut = (learned / "trials/000001.mcap").read_bytes(), tmp_path / "cut.mcap"
    cut.write_bytes(data[: -len(data) // 3])
    assert main(["export", str(cut), "--out", str(tmp_path / "cut.csv")]) == 1
    assert 0 < len(read_csv(tmp_path / "cut.csv")["time_s"]) < len(rtctl.trial_table(learned, 1)["time_s"])
    assert not rtctl.replay_logbook(cut).identical


def test_a_tick_file_of_the_stored_format_takes_its_names_from_a_damaged_logbook(tmp_path):
    book = shutil.copytree(STORED, tmp_path / "book")
    damage(book, DAMAGE["end cut"])
    with pytest.raises(rtctl.RunError, match="rtctl rebuild"):
        rtctl.status(book)
    np.testing.assert_equal(rtctl.trial_table(book / "trials/000001.mcap"), rtctl.trial_table(STORED, 1))
    assert rtctl.replay_logbook(book / "trials/000001.mcap").identical


@pytest.mark.parametrize("change", DAMAGE.values(), ids=DAMAGE)
def test_a_rollback_between_runs_outlives_the_database(book, change):
    with (book / "events.jsonl").open("a") as events:
        events.write('{"cut short by a cra')
    for command in (1, 2, 1):
        rtctl.rollback(book, command)
    decided = [(one["kind"], one["active"]) for one in rtctl.status(book)["decisions"]]
    damage(book, change)
    assert rtctl.rebuild(book).active == 1
    assert [(one["kind"], one["active"]) for one in rtctl.status(book)["decisions"][:-1]] == decided


def test_a_withdrawn_command_does_not_stand_in_for_a_lost_one(book):
    rtctl.rollback(book, 1)
    (book / "trials/000001.mcap").unlink()
    damage(book, DAMAGE["emptied"])
    assert rtctl.rebuild(book).active == 0


def test_the_event_log_has_each_committed_decision_once(book):
    with Logbook.open(book, write=True) as opened:
        with pytest.raises(ZeroDivisionError), opened.transaction():
            opened.add_decision(opened.latest())
            raise ZeroDivisionError
        with opened.transaction():
            kinds = [decision.kind for decision in opened.decisions(skip=1)]
    events = map(json.loads, (book / "events.jsonl").read_text().splitlines())
    assert [event["kind"] for event in events if event["event"] == "decision"] == kinds
