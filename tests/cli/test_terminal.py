"""Nobody's text can send an order to the terminal."""

import json
import subprocess
import sys
import unicodedata

import pytest

import rtctl
from rtctl.cli.progress import Progress
from tests.rigs import swing, write_experiment, write_motion

HOSTILE = "a\x1b]0;title\x07\x1b[41m\x9b2J\x08\u202ez"
SPELLED = r"a\x1b]0;title\x07\x1b[41m\x9b2J\x08\u202ez"


def controls(text):
    return {letter for letter in text if unicodedata.category(letter) in ("Cc", "Cf")} - {"\n"}


def test_a_name_or_path_is_printed_with_its_control_characters_spelled_out(cli, tmp_path):
    motion = write_motion(tmp_path / "motion.csv", *swing(), names=[HOSTILE])
    rtctl.run(write_experiment(tmp_path / "rig"), tmp_path / "book", 1, in_process=True)
    claims = tmp_path / "claims.toml"
    claims.write_text(f'[[claims]]\nname = {json.dumps(HOSTILE)}\nmetric = "faults"\nat_most = 0')
    for command in (
        ("inspect", motion),
        ("report", tmp_path / "book", "--out", tmp_path / "table.csv", "--claims", claims),
        ("status", tmp_path / HOSTILE),
        ("export-policy", tmp_path / "book", "--out", tmp_path / f"{HOSTILE}.npz"),
        ("status", f"--{HOSTILE}"),
    ):
        printed = "".join(cli(*command)[1:])
        assert SPELLED in printed and not controls(printed), command
    assert json.loads(cli("inspect", motion, "--json")[1])["channels"][0]["name"] == HOSTILE


@pytest.mark.parametrize(
    "event",
    [
        {"event": "run ended", "device_error": HOSTILE},
        {"event": "commissioning", "joint": HOSTILE},
        {"event": "run started", "simulated": True, "lockstep": True, "refused": [HOSTILE], "error_unit": "rad"},
    ],
)
def test_the_spinner_moves_the_cursor_and_the_text_beside_it_does_not(capsys, monkeypatch, event):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Progress(lines_to_stderr=True) as progress:
        progress(event)
    printed = capsys.readouterr().err
    assert "\x1b[?25l" in printed and r"a\x1b]0;title" in printed
    assert not any(order in printed for order in ("\x1b]0", "\x1b[41m", "\x9b", "\u202e"))


@pytest.mark.parametrize("says", ["print({!r}, file=sys.stderr)", "print({!r}, flush=True)", "raise OSError({!r})"])
def test_so_is_all_that_a_child_process_prints(tmp_path, says):
    (tmp_path / "talker.py").write_text(f"import sys\ndef main(parent): {says.format(HOSTILE)}")
    words = [sys.executable, "-c", "from rtctl_drivers.lifeline import live; live('talker')"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        printed = child.stderr.read()
    assert SPELLED in printed and not controls(printed)
