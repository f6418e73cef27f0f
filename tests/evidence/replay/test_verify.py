import random

import pytest

import rtctl
from rtctl.api.notes import Notes
from rtctl.cli import main
from rtctl.logbook.book import Logbook


def files(book):
    return sorted(path for path in book.rglob("*") if path.is_file())


def test_any_flipped_bit_is_found(book):
    assert main(["verify", str(book)]) == 0
    choose = random.Random(0)
    for path in files(book):
        whole = path.read_bytes()
        for place in [-1, *choose.sample(range(100, len(whole)), 6)]:
            flipped = bytearray(whole)
            flipped[place] ^= 1 << choose.randrange(8)
            path.write_bytes(flipped)
            problems = rtctl.verify(book)["problems"]
            assert problems and (path.name == "seal.json" or path.name in problems[0])
        assert path.name in ("events.jsonl", "seal.json") or not rtctl.replay_logbook(book, ticks_only=True).identical
        path.write_bytes(whole)


def test_any_absent_or_added_file_is_found(book, tmp_path):
    for path in files(book):
        path.rename(tmp_path / "away")
        assert rtctl.verify(book)["problems"] == [f"{path.relative_to(book)} is missing"]
        (tmp_path / "away").rename(path)
    (book / "trials" / "000099.mcap").touch()
    assert main(["verify", str(book)]) == 1


def test_writing_on_does_not_hide_an_altered_database(book):
    with Logbook.open(book) as unlocked, unlocked.transaction():
        unlocked.set_ending(0, "edited")
    rtctl.rollback(book)
    assert rtctl.verify(book)["problems"] == ["logbook.sqlite has changed since it was recorded"]


def test_a_logbook_in_use_is_intact_but_not_sealed(book):
    with Logbook.open(book, write=True) as writer:
        with writer.transaction():
            writer.add_run({"seed": 0, "simulated": False, "lockstep": False, "refused": []})
        assert [rtctl.verify(book)[name] for name in ("intact", "sealed")] == [True, False]
    assert rtctl.verify(book)["sealed"]
    first, bare = rtctl.receipts(book)
    assert first.keys() == bare.keys()
    assert all("missing" in bare[name] for name in ("ending", "seed", "source", "integrator", "round_trip_median_s"))
    assert (first["ending"], first["rate_hz"], first["gate_decisions"]) == ("done", 500, {"accepted": 3})
    assert first["config_sha256"] == first["input_sha256"]["inputs/experiment.toml"]


def test_a_note_that_is_added_later_is_no_damage(book):
    Notes(book).add("the strap slipped", 3)
    assert rtctl.verify(book)["intact"]


def test_what_is_no_logbook_is_refused(tmp_path):
    with pytest.raises(rtctl.InputError, match="no logbook"):
        rtctl.verify(tmp_path)
