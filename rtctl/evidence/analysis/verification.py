"""Finds each file of a logbook that is altered or absent."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtctl.logbook import folder as layout
from rtctl.logbook.book import Logbook
from rtctl.logbook.seal import broken_seals, fault_of, is_sealed
from rtctl_safety.errors import RunError


def verify(logbook: str | Path) -> dict[str, Any]:
    """Unless it is `sealed`, a writer is at work or was killed, and of the database only the commands are checked."""
    folder, checked, rebuilds = Path(logbook), 0, []
    if not (folder / layout.SEAL).exists():
        Logbook.open(folder).close()  # refuses what is no logbook
    damage, sealed = broken_seals(folder), is_sealed(folder)
    try:
        if layout.DATABASE not in damage or _is_readable(folder):
            with Logbook.open(folder) as book:
                recorded = book.facts.input_sha256 | {entry.path: entry.sha256 for entry in book.files()}
                checked = len(recorded)
                damage |= _faults(folder, recorded) | dict(_strays(folder, recorded) if sealed else ())
                book.require_intact_commands()
                rebuilds = [list(decision.reasons) for decision in book.rebuilds().values()]
    except (RunError, ValueError, TypeError, AttributeError) as error:
        damage.setdefault(layout.DATABASE, f"cannot be read: {error}")
    problems = [f"{name} {fault}" for name, fault in damage.items()]
    found = {"intact": not problems, "sealed": sealed, "files_checked": checked + sealed, "problems": problems}
    return found | {"rebuilds": rebuilds}


def _faults(folder: Path, recorded: dict[str, str]) -> dict[str, str]:
    return {name: fault for name, sha256 in recorded.items() if (fault := fault_of(folder / name, sha256))}


def _is_readable(folder: Path) -> bool:
    try:
        Logbook.open(folder).close()
    except Exception:  # a flipped bit may pass for a newer version, or for another program's database
        return False
    return True


def _strays(folder: Path, recorded: dict[str, str]) -> Iterator[tuple[str, str]]:
    for part in (layout.TRIALS, layout.BETWEEN):
        for path in sorted((folder / part).glob("[!.]*.mcap")):
            if (name := f"{part}/{path.name}") not in recorded:
                yield name, "is not on record"
