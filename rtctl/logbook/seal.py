"""Hashes of the files that keep changing, taken whenever a writer leaves. The database holds those of all others."""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rtctl.logbook.folder import DATABASE, EVENTS, SEAL, digest, sync

ASIDE = (EVENTS, "participant.json")  # no result depends on them
_SEALED = (DATABASE, *ASIDE)


class _Seal(NamedTuple):
    sha256: dict[str, str] | None  # None while a writer is at work
    event_bytes: int  # a note may be appended with no writer about, so the hash is of this many
    damage: dict[str, str]


def seal(folder: Path, damage: dict[str, str]) -> None:
    if (folder / f"{DATABASE}-journal").exists():  # a write failed, and the next reader will undo it
        return
    size = (folder / EVENTS).stat().st_size if (folder / EVENTS).is_file() else 0
    hashes = {name: _hash(folder / name, size) for name in _SEALED if (folder / name).is_file()}
    _write(folder, _Seal(hashes, size, damage))


def unseal(folder: Path, is_new: bool = False) -> dict[str, str]:
    """Before the first write. Returns the damage so far, which stays on record so that no later seal hides it."""
    damage = {} if is_new else broken_seals(folder)
    _write(folder, _Seal(None, 0, damage))
    sync(folder)
    return damage


def is_sealed(folder: Path) -> bool:
    """It is not while a writer is at work, nor after one was killed."""
    found = _read(folder)
    return found is not None and found.sha256 is not None


def broken_seals(folder: Path) -> dict[str, str]:
    """What is wrong, by file."""
    found = _read(folder)
    if found is None:
        return {SEAL: "is damaged" if (folder / SEAL).exists() else "is missing"}
    hash_of = functools.partial(_hash, event_bytes=found.event_bytes)
    faults = {name: fault_of(folder / name, wanted, hash_of) for name, wanted in (found.sha256 or {}).items()}
    if _read(folder) != found:  # a writer has just begun
        return found.damage
    return found.damage | {name: fault for name, fault in faults.items() if fault}


def fault_of(path: Path, sha256: str, hash_of: Callable[[Path], str] = digest) -> str | None:
    if not path.is_file():
        return "is missing"
    return None if hash_of(path) == sha256 else "has changed since it was recorded"


def _hash(path: Path, event_bytes: int) -> str:
    if path.name != EVENTS:
        return digest(path)
    with path.open("rb") as file:
        return hashlib.sha256(b"%d " % event_bytes + file.read(event_bytes)).hexdigest()


def _read(folder: Path) -> _Seal | None:
    try:
        found = _Seal(**json.loads((folder / SEAL).read_bytes()))
        is_whole = found.sha256 is None or DATABASE in found.sha256.keys() <= set(_SEALED)
        return found if is_whole and isinstance(found.event_bytes, int) and isinstance(found.damage, dict) else None
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def _write(folder: Path, content: _Seal) -> None:
    draft = folder / f"{SEAL}.new"
    draft.write_text(json.dumps(content._asdict()))
    sync(draft)
    draft.replace(folder / SEAL)
