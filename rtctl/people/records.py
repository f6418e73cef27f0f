"""What the ledgers say, as plain data."""

from pathlib import Path
from typing import Any

from rtctl.people.clock import system_clock
from rtctl.people.ledger import DATABASE, Ledger, ledgers_folder
from rtctl.people.ownership import Mark, read_mark
from rtctl.people.standing import Rules
from rtctl_safety.errors import InputError


def participants() -> list[str]:
    return sorted(path.parent.name for path in ledgers_folder().glob(f"*/{DATABASE}"))


def overview(participant: str) -> dict[str, Any]:
    """The JSON document of `rtctl participant show`."""
    with known_ledger(participant) as ledger:
        now, (found, missing) = system_clock(), find_logbooks(ledger)
        (total,) = ledger.rows("SELECT count(*) AS trials, total(exposure_s) AS exposure_s FROM attempts")
        return {
            "participant": ledger.participant,
            "visit": ledger.standing().under(Rules(), now).summary(now),
            "total": total,
            "limits": ledger.limits(),
            "logbooks": list(map(str, found)),
            "missing_logbooks": list(map(str, missing)),
            "remarks": ledger.rows("SELECT * FROM remarks ORDER BY id"),
        }


def known_ledger(participant: str) -> Ledger:
    ledger = Ledger(participant)
    if not ledger.exists:
        known = ", ".join(participants()) or "nobody"
        raise InputError(f"{ledgers_folder()}: there is no participant {ledger.participant}; it holds {known}")
    return ledger


def find_logbooks(ledger: Ledger, *moved: Path) -> tuple[list[Path], list[Path]]:
    """The folders that hold the participant's logbooks, and the last known places of those that none holds."""
    for folder in moved:
        if (mark := read_mark(folder)) is None or mark.participant != ledger.participant:
            raise InputError(f"{folder}: it is not a logbook of participant {ledger.participant}")
    places = [(Path(row["path"]), row["token"]) for row in ledger.rows("SELECT * FROM folders ORDER BY rowid")]
    marks = {folder: read_mark(folder) for folder in [*(path for path, _ in places), *map(Path.resolve, moved)]}
    found = [folder for folder, mark in marks.items() if mark and mark.participant == ledger.participant]
    missing = {token: path for path, token in places if Mark(ledger.participant, token) not in marks.values()}
    return found, list(missing.values())
