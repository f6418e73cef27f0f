"""All of one participant's data, ledger and logbooks: exported whole, or deleted whole."""

import csv
import io
import json
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from rtctl.logbook import folder as layout
from rtctl.logbook.output import as_text, writing
from rtctl.people.bars import leave_bar, lift_old_bars
from rtctl.people.clock import system_clock
from rtctl.people.ledger import DATABASE, Ledger
from rtctl.people.ownership import MARK
from rtctl.people.records import find_logbooks, known_ledger, overview
from rtctl_safety.errors import InputError, RunError

# A logbook's folder may hold other files too. In this order, a deletion that is cut short can be repeated.
_PARTS: tuple[str, ...] = (
    layout.INPUTS,
    layout.TRIALS,
    layout.BETWEEN,
    layout.DAMAGED,
    layout.REBUILDING,
    layout.EVENTS,
    layout.SEAL,
    f"{layout.SEAL}.new",
)
_PARTS += (f"{layout.DATABASE}-journal", layout.DATABASE)


def export_participant(
    participant: str, out: str | Path, *, moved: Sequence[str | Path] = (), skip_missing: bool = False
) -> list[Path]:
    """Write a ZIP file, and return the logbooks in it. `moved` gives the new places of logbooks."""
    out = Path(out)
    with _held(participant, moved, skip_missing) as (ledger, logbooks):
        parts = [part for folder in logbooks for part in _parts(folder)]
        if any(out.resolve().is_relative_to(place.resolve()) for place in [ledger.folder.parent, *parts]):
            raise InputError(f"{out}: that is a part of what is to be exported; choose another place")
        with writing(out) as path, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr("participant.json", json.dumps(overview(participant), indent=1))
            for table in ("attempts", "remarks"):
                archive.writestr(f"{table}.csv", _as_csv(ledger.rows(f"SELECT * FROM {table} ORDER BY id")))
            with ledger.transaction() as database:
                archive.writestr(DATABASE, database.serialize())
            for number, folder in enumerate(logbooks, 1):
                for file in (file for part in _parts(folder) for file in [part, *sorted(part.rglob("*"))]):
                    archive.write(file, Path("logbooks", f"{number}-{folder.name}", file.relative_to(folder)))
        return logbooks


def delete_participant(
    participant: str,
    *,
    confirm: Callable[[list[Path]], bool],
    moved: Sequence[str | Path] = (),
    skip_missing: bool = False,
) -> list[Path]:
    """`confirm` sees the logbooks that would go. Returns the folders that remain because they hold other files."""
    with _held(participant, moved, skip_missing) as (ledger, logbooks):
        if not confirm(logbooks):
            raise InputError(f"the deletion of participant {ledger.participant} was not confirmed; nothing is deleted")
        lift_old_bars(ledger, system_clock())
        leave_bar(ledger, system_clock())
        try:
            for folder in logbooks:
                for part in _parts(folder):
                    shutil.rmtree(part) if part.is_dir() else part.unlink()
                with suppress(OSError):
                    folder.rmdir()
            shutil.rmtree(ledger.folder.resolve())
        except OSError as error:
            raise RunError(f"participant {ledger.participant} is only partly deleted: {error}") from error
        return [folder for folder in logbooks if folder.exists()]


@contextmanager
def _held(participant: str, moved: Sequence[str | Path], skip_missing: bool) -> Iterator[tuple[Ledger, list[Path]]]:
    with known_ledger(participant) as ledger, ExitStack() as locks:
        ledger.lock()
        logbooks, missing = find_logbooks(ledger, *map(Path, moved))
        if missing and not skip_missing:
            raise InputError(
                f"{', '.join(map(str, missing))}: participant {ledger.participant}'s logbook is no longer there; "
                "give its new place with --moved, or pass --skip-missing if it is gone"
            )
        for folder in logbooks:
            locks.callback(os.close, layout.lock(folder))
        yield ledger, logbooks


def _parts(folder: Path) -> list[Path]:
    names = (*_PARTS, MARK) if layout.exists(folder) else (MARK,)
    return [folder / name for name in names if (folder / name).exists()]


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(list(row) for row in rows[:1])
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows)
    return text.getvalue().encode("utf-8-sig")
