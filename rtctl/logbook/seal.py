"""Hashes of the files that keep changing, taken whenever a writer leaves. The database holds those of all others."""

import json
from pathlib import Path

from rtctl.logbook.folder import DATABASE, EVENTS, SEAL, digest, sync

ASIDE = (EVENTS, "participant.json")  # no result depends on them
_SEALED = (DATABASE, *ASIDE)


def seal(folder: Path, damage: dict[str, str]) -> None:
    if (folder / f"{DATABASE}-journal").exists():  # a write failed, and the next reader will undo it
        return
    _write(folder, {name: digest(folder / name) for name in _SEALED if (folder / name).is_file()}, damage)


def unseal(folder: Path, is_new: bool = False) -> dict[str, str]:
    """Before the first write. Returns the damage so far, which stays on record so that no later seal hides it."""
    damage = {} if is_new else broken_seals(folder)
    _write(folder, None, damage)
    sync(folder)
    return damage


def is_sealed(folder: Path) -> bool:
    """It is not while a writer is at work, nor after one was killed."""
    found = _read(folder)
    return found is not None and found[0] is not None


def broken_seals(folder: Path) -> dict[str, str]:
    """What is wrong, by file."""
    found = _read(folder)
    if found is None:
        return {SEAL: "is damaged" if (folder / SEAL).exists() else "is missing"}
    hashes, earlier = found
    now = {name: fault for name, wanted in (hashes or {}).items() if (fault := fault_of(folder / name, wanted))}
    return earlier | now if _read(folder) == found else earlier  # else a writer has just begun


def fault_of(path: Path, sha256: str) -> str | None:
    if not path.is_file():
        return "is missing"
    return None if digest(path) == sha256 else "has changed since it was recorded"


def _read(folder: Path) -> tuple[dict[str, str] | None, dict[str, str]] | None:
    try:
        found = json.loads((folder / SEAL).read_bytes())
        hashes, damage = found["sha256"], dict(found["damage"])
        return (hashes, damage) if hashes is None or DATABASE in hashes.keys() <= set(_SEALED) else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _write(folder: Path, hashes: dict[str, str] | None, damage: dict[str, str]) -> None:
    draft = folder / f"{SEAL}.new"
    draft.write_text(json.dumps({"sha256": hashes, "damage": damage}))
    sync(draft)
    draft.replace(folder / SEAL)
