"""Timestamped notes, fatigue ratings and adverse events. They can be added while a run goes on."""

from typing import Any

from rtctl.people.clock import system_clock
from rtctl.people.ledger import Ledger
from rtctl_safety.errors import InputError

MAX_CHARACTERS = 10_000
MAX_FATIGUE = 10


def add_note(participant: str, text: str) -> dict[str, Any]:
    return _add(participant, "note", text)


def add_adverse_event(participant: str, text: str) -> dict[str, Any]:
    return _add(participant, "adverse_event", text)


def add_fatigue(participant: str, rating: float, text: str = "") -> dict[str, Any]:
    if isinstance(rating, bool) or not 0 <= rating <= MAX_FATIGUE:
        raise InputError(f"a fatigue rating goes from 0 (none) to {MAX_FATIGUE} (the most), not {rating}")
    return _add(participant, "fatigue", text, float(rating))


def insert_remark(ledger: Ledger, kind: str, text: str, rating: float | None = None) -> dict[str, Any]:
    """Ends a transaction that is open, so that a change and its remark are written together."""
    insert = "INSERT INTO remarks VALUES (NULL, ?, ?, (SELECT max(id) FROM attempts), ?, ?)"
    with ledger.transaction() as database:
        row = database.execute(insert, (system_clock().stamp, kind, rating, text)).lastrowid
    return ledger.rows("SELECT * FROM remarks WHERE id = ?", row)[0]


def _add(participant: str, kind: str, text: str, rating: float | None = None) -> dict[str, Any]:
    if rating is None and not text.strip():
        raise InputError("the text is empty")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text has {len(text)} characters, and may have {MAX_CHARACTERS}")
    with Ledger(participant) as ledger:
        return insert_remark(ledger, kind, text.encode(errors="replace").decode(), rating)
