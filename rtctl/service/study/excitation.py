"""A command that runs once to show more of the plant. It never becomes the active one."""

from typing import NamedTuple

import numpy as np

from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.vetting import vet_command
from rtctl.logbook.book import Logbook
from rtctl.people import Visit
from rtctl_safety.compiled import Matrix
from rtctl_safety.errors import InputError
from rtctl_safety.gate import ROUNDING


class Excitation(NamedTuple):
    table: Matrix
    parent: int  # the command that it adds to
    kind: str


def require_safe(excitation: Excitation, estimate: ModelEstimate, book: Logbook, visit: Visit | None) -> None:
    """The session trusts nobody who made one, so it checks again what it can without their models."""
    vet_command(estimate, excitation.table)
    step = np.abs(excitation.table - book.command(excitation.parent))
    if (step > estimate.planned.trust_region.max_step * (1 + 1e3 * ROUNDING)).any():
        raise InputError(f"the excitation lies further from command {excitation.parent} than learning.max_step allows")
    if visit and (slot := visit.upcoming()) and not slot.learns:
        raise InputError(f"the protocol's next trial is for {slot.kind}, so it cannot carry an excitation")


def note_excitation(book: Logbook, excitation: Excitation | None) -> int | None:
    """Before the next trial, so that a recovery finds it too. Returns the command's id."""
    slot = book.facts.slot(trial := book.next_trial())
    if excitation is None and not slot.get("excited"):  # a mark is left over if that trial never began
        return None
    with book.transaction():
        book.facts.set_slot(trial, excitation and slot | {"kind": excitation.kind, "learns": False, "excited": True})
        return excitation and book.add_command(excitation.table, excitation.parent, f"{excitation.kind} excitation")
