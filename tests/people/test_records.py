import csv
import io
import json
import math
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from rtctl.cli import main
from rtctl.config.people import Participant, Protocol
from rtctl.logbook.book import Logbook
from rtctl.people import Visit, own_ranges
from rtctl.people.clock import system_clock
from rtctl_safety.errors import InputError, RunError


def command(*words):
    return main(["participant", *map(str, words)])


@pytest.fixture
def take_part(tmp_path):
    def make(name, who="P07", clock=system_clock):
        (tmp_path / "rig.toml").write_text("")
        Logbook.create(tmp_path / name, [tmp_path / "rig.toml"], {}, np.zeros((2, 1))).close()
        with Visit(Participant(id=who), Protocol(max_trials=5), tmp_path / name, clock=clock) as visit:
            visit.begin(visit.upcoming(), 2.0)
            visit.end(True, 1.5)
        return tmp_path / name

    return make


def test_remarks_are_timestamped_and_can_be_made_during_a_run_but_limits_cannot(visit, attempt, capsys):
    with visit() as today:
        attempt(today)
        assert command("note", "p07", "strap moved; '); DROP TABLE remarks") == 0
        assert command("fatigue", "P07", 3.5) == command("adverse-event", "P07", "Blase am Fuß") == 0
        assert command("limit", "P07", "torque", 5) == command("delete", "P07", "--confirm", "P07") == 2
    assert command("show", "P07") == 0
    assert "fatigue 3.5" in capsys.readouterr().out
    assert command("show", "P07", "--json") == 0
    remarks = json.loads(capsys.readouterr().out)["remarks"]
    assert [(remark["kind"], remark["rating"], remark["attempt"]) for remark in remarks] == [
        ("note", None, 1),
        ("fatigue", 3.5, 1),
        ("adverse_event", None, 1),
    ]
    assert remarks[2]["text"] == "Blase am Fuß"
    assert abs((datetime.now(UTC) - datetime.fromisoformat(remarks[0]["time"])).total_seconds()) < 600


@pytest.mark.parametrize(
    "words",
    [
        "note ../P07 hello",
        "fatigue P07 11",
        "fatigue P07 nan",
        "limit P07 torque",
        "limit P07 torque inf",
        "limit P07 torque -5",
        "limit P07 torque 5 10",
        "limit P07 position 1 -1",
        "limit P07 velocity -1 1",
        "limit P07 torque --remove",
        "show P07",
        "delete P07 --confirm P07",
    ],
)
def test_bad_input_writes_nothing(ledgers, words):
    assert command(*words.split()) == 2
    assert not ledgers.exists()


def test_the_tightest_of_all_own_limits_holds():
    person = Participant(id="P07", limits={"torque": {"hip": 4.0}})
    assert command("limit", "P07", "torque", 10) == command("limit", "P07", "torque", -20, 5, "--joint", "knee") == 0
    assert own_ranges(person, "torque", ["hip", "knee", "ankle"]) == [(-4, 4), (-10, 5), (-10, 10)]
    assert own_ranges(person, "velocity", ["hip"]) == [(-math.inf, math.inf)]
    with pytest.raises(InputError, match=r"torque\.knee is not one of the joints"):
        own_ranges(person, "torque", ["hip", "knee_r"])
    assert command("limit", "P07", "torque", "--remove") == 0
    assert own_ranges(person, "torque", ["hip", "knee"]) == [(-4, 4), (-20, 5)]


def test_an_export_holds_all_of_one_participant_and_nobody_else(take_part, tmp_path):
    first, _, _ = take_part("first"), take_part("second"), take_part("other", "P08")
    command("note", "P07", "=1+1")
    out, moved = tmp_path / "all.zip", first.rename(tmp_path / "moved")
    assert command("export", "P07", "--out", out) == 2
    assert command("export", "P07", "--out", out, "--moved", tmp_path / "other") == 2
    assert command("export", "P07", "--out", moved / "logbook.sqlite", "--moved", moved) == 2
    assert command("export", "P07", "--out", out, "--moved", moved) == 0
    with zipfile.ZipFile(out) as archive:
        archive.extractall(tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out" / "logbooks").iterdir()) == ["1-second", "2-moved"]
    with Logbook.open(tmp_path / "out" / "logbooks" / "2-moved") as book:
        assert book.command(0).shape == (2, 1)
    remarks, attempts = (
        list(csv.DictReader(io.StringIO((tmp_path / "out" / name).read_text("utf-8-sig"))))
        for name in ("remarks.csv", "attempts.csv")
    )
    assert [remark["text"] for remark in remarks] == ["'=1+1"]
    assert [attempt["exposure_s"] for attempt in attempts] == ["1.5", "1.5"]


def test_a_deletion_needs_confirming_and_takes_only_that_participants_data(take_part, ledgers):
    mine, shared, other = take_part("mine"), take_part("shared"), take_part("other", "P08")
    (shared / "thesis.tex").write_text("years of work")
    assert command("delete", "P07") == command("delete", "P07", "--confirm", "P08") == 2
    assert (mine / "logbook.sqlite").exists()
    assert command("delete", "P07", "--confirm", "p07") == 0
    assert not mine.exists()
    assert [path.name for path in shared.iterdir()] == ["thesis.tex"]
    assert (other / "logbook.sqlite").exists()
    assert not any(
        "P07" in path.name or (path.is_file() and b"P07" in path.read_bytes()) for path in ledgers.rglob("*")
    )


def test_a_deletion_does_not_renew_the_caps(take_part, ledgers):
    take_part("first")
    for _ in range(2):
        assert command("delete", "P07", "--confirm", "P07") == 0
        assert command("note", "P07", "back again") == 0
    with pytest.raises(RunError, match="deleted during a visit"):
        take_part("second")
    tomorrow = replace(system_clock(), uptime_s=system_clock().uptime_s + 86_400)
    take_part("third", clock=lambda: tomorrow)
    assert [path.name for path in ledgers.iterdir()] == ["P07"]
