"""Binds a logbook to its experiment. Limits may tighten, on record; any other change needs a new logbook."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from rtctl.config.changes import dotted
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision
from rtctl.logbook.facts import Bounds, FirstFacts
from rtctl_drivers.section import Section
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError

# What does not change the meaning of a command: where things are, who is asked, and rehearsed mishaps.
_FREE = {"link", "homing", "limits", "driver.faults", "driver.start_position", "reference", "model.file"}
_FREE |= {
    "model.ignore_collisions",
    "learning.ask_before_update",
    "learning.max_step",
    "learning.max_drift",
    "participant.limits",
    "protocol",
    "stop.may_fall",
    "stop.park",
}
_SITE = "limits.workspace.site"

# Each has a key, the joints' names, 1 for an upper limit or -1 for a lower one, and the joints' values.
LimitRows = list[tuple[str, Any, int, Any]]


@dataclass(frozen=True)
class Binding:
    """What a task puts into a new logbook, and holds an old one to."""

    path: Path
    identity: dict[str, Any]  # must stay the same
    bounds: Bounds  # may tighten
    limit_rows: Callable[[Bounds], LimitRows]
    inputs: list[Path]
    facts: FirstFacts
    baseline: Matrix

    def create(self, folder: Path, **more_facts: Unpack[FirstFacts]) -> Logbook:
        facts = {**self.facts, **self.bounds.to_message(), "identity": self.identity, **more_facts}
        return Logbook.create(folder, self.inputs, facts, self.baseline)

    def tightenings(self, book: Logbook) -> list[str]:
        """In words. Raises InputError if a limit has been loosened, or anything else has changed."""
        then, now = book.facts.identity, self.identity
        then[_SITE] = then.get(_SITE) or now.get(_SITE)  # a first workspace only tightens
        if changed := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
            raise InputError(
                f"{self.path}: {', '.join(changed)} changed since {book.folder} was begun, and its commands are "
                "bound to the old experiment; use a new logbook (--warm-start carries a fitted model over)"
            )
        before, changes = self._limits(book.facts.bounds), []
        for (key, name, side), new in self._limits(self.bounds).items():
            old = before[key, name, side]
            if key == "limits.peak_time_s" and math.inf in (old, new):
                continue  # a motor that may hold its torque limit for ever has no peak time
            change = f"{key}{name and ' of ' + name} from {old:g} to {new:g}"
            if side * new > side * old:
                raise InputError(f"{self.path}: it loosens {change}; within {book.folder} a limit may only tighten")
            if side * new < side * old:
                changes.append(change)
        return changes

    def amend(self, book: Logbook, tightenings: list[str]) -> None:
        latest = book.latest()
        with book.transaction():
            book.facts.earlier_bounds = [bounds.to_message() for bounds in book.facts.bounds_in_turn]
            book.facts.identity, book.facts.bounds = self.identity, self.bounds
            book.add_decision(Decision("amended", None, latest.active, latest.baseline, tuple(tightenings)))

    def _limits(self, bounds: Bounds) -> dict[tuple[str, str, int], float]:
        return {
            (key, name, side): float(value)
            for key, names, side, values in self.limit_rows(bounds)
            for name, value in zip(names, values, strict=True)
        }


def bound_settings(experiment: Section) -> dict[str, Any]:
    settings = dotted(experiment.model_dump(mode="json", exclude_defaults=True))
    free = tuple(f"{key}." for key in _FREE)  # each with all the keys below it
    return {key: value for key, value in settings if not f"{key}.".startswith(free)}
