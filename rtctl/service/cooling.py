"""Carries the motors' heat across a restart: real hardware rests unpowered until the last run's heat is gone."""

from dataclasses import asdict

import numpy as np

from rtctl.logbook.book import Logbook
from rtctl.people.clock import Moment, system_clock
from rtctl_safety.limits import Limits


def time_to_cool(limits: Limits, heat: float) -> float:
    """From `heat`, a fraction of the budget, for the motor that cools slowest."""
    rated = limits.commanded[np.isfinite(limits.commanded["heat"])]
    return heat * float(np.max(rated["heat"] / rated["continuous"] ** 2, initial=0.0))


def note_heat(book: Logbook, limits: Limits, heat: float | None) -> None:
    """Unknown heat counts as the whole budget, and as starting to cool only when the next run begins."""
    since = None if heat is None else asdict(system_clock())
    with book.transaction():
        book.set_facts(cooling={"seconds": time_to_cool(limits, 1.0 if heat is None else heat), "since": since})


def cooling_left(book: Logbook) -> float:
    cooling = book.fact("cooling") or {"seconds": 0.0, "since": None}
    passed = system_clock().since(Moment(**cooling["since"])) if cooling["since"] else 0.0
    return max(0.0, float(cooling["seconds"]) - passed)
