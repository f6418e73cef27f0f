"""Files that a user asks for appear whole or not at all, and never replace a part of the logbook."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.logbook.folder import BETWEEN, DAMAGED, DATABASE, INPUTS, SEAL, TRIALS
from rtctl.logbook.seal import ASIDE
from rtctl_safety.errors import InputError

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def write_columns(path: Path, table: dict[str, Any]) -> None:
    """As CSV, with every digit."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, table))
        writer.writerows(zip(*(column.tolist() for column in table.values()), strict=True))


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with path.open("wb") as file:  # given a name, NumPy would add a suffix to it
        np.savez_compressed(file, **arrays)


@contextmanager
def writing(out: Path, logbook: Path | None = None) -> Iterator[Path]:
    """Yields the path to write to."""
    target = out.resolve()
    for part in (DATABASE, INPUTS, TRIALS, BETWEEN, SEAL, DAMAGED, *ASIDE) if logbook else ():
        if logbook and target.is_relative_to((logbook / part).resolve()):
            raise InputError(f"{out}: that is a part of the logbook; choose another place")
    is_stream = out.exists() and not out.is_file()
    draft = out if is_stream else target.with_name(f".{os.getpid()}-{target.name}")
    try:
        yield draft
        if not is_stream:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{out}: it cannot be written: {error.strerror}") from error
    finally:
        if not is_stream and draft.exists():
            draft.unlink()


def as_text(cell: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_MARKS) else cell
