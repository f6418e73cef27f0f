"""Recognises a log that has been imported before, however it was saved since."""

import itertools
import math
from pathlib import Path

import numpy as np

from rtctl.logbook.book import Logbook
from rtctl.logbook.folder import digest
from rtctl.logbook.imported import Columns, is_imported, read_imported
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

MEASURED = (".position", ".command", ".torque")
ROUNDING = 0.6  # of the last digit: half of it, and a little for a number that was rounded twice
SHARED_ROWS = 0.9  # of the shorter log
MOST_DIGITS = 12


def require_new(book: Logbook, log: Path, columns: Columns) -> None:
    """Learning twice from one log would correct an error that is gone.

    Where the learner has asked for a command again, it is not gone, and a drive without noise gives the same log.
    """
    latest, trials = book.latest(), book.trials()
    asked_again = [one for one in trials if one.valid and one.command == latest.active and "learning" in latest.figures]
    given = digest(log) if log.is_file() else None
    excused = tuple(one.file.removesuffix(".npz") for one in asked_again)
    same_bytes = (entry.path for entry in book.files() if entry.sha256 == given and not entry.path.startswith(excused))
    learned = (one.file for one in reversed(trials) if one.valid and is_imported(one.file) and one not in asked_again)
    same_numbers = (name for name in learned if _is_same(columns, read_imported(book.folder, book.file(name))))
    for name in itertools.chain(same_bytes, same_numbers):
        raise InputError(f"{log}: it was imported before, as {name}; run the active command and log it anew")


def _is_same(new: Columns, old: Columns) -> bool:
    """Whether every measurement that both hold agrees, to the digits of the one that has fewer."""
    times = old["time_s"]
    nearest = np.interp(new["time_s"], times, np.arange(len(times))).round().astype(int)
    shared = np.abs(times[nearest] - new["time_s"]) < 0.45 * np.median(np.diff(times))
    pairs = ((new[name][shared], old[name][nearest[shared]]) for name in new if name.endswith(MEASURED) and name in old)
    return shared.sum() >= SHARED_ROWS * min(len(shared), len(times)) and all(
        (np.abs(one - other) <= ROUNDING * np.maximum(_last_digit(one), _last_digit(other))).all()
        for one, other in pairs
    )


def _last_digit(values: Vector) -> Vector:
    """What it is worth in each value: they may have been in degrees, written with an exponent, or 32-bit floats."""
    sizes = [np.abs(values) * 10.0**-MOST_DIGITS]
    digits = np.arange(1, MOST_DIGITS + 1)[:, None]
    for unit in (1.0, math.radians(1)):
        leading = unit * 10 ** np.floor(np.log10(np.abs(values / unit) + 1e-280))
        for first in (np.full(len(values), leading.max()), leading):
            places = first * 10.0 ** (1 - digits)
            fits = (np.abs(values / places - np.round(values / places)) < 1e-3).all(axis=1)
            sizes += list(places[fits][:1])
    single = values.astype(np.float32)
    if np.array_equal(single, values) or np.array_equal(single.astype(str).astype(float), values):
        sizes.append(2 * np.spacing(np.abs(single)))
    return np.max(sizes, axis=0)
