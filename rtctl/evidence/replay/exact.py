"""Exact replay: every tick and every decision is computed again, and must come out as it was recorded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.evidence.replay.shadow import Redone
from rtctl.evidence.replay.ticks import require_same_ticks, ticks_again
from rtctl.logbook.book import Logbook
from rtctl.logbook.imported import is_imported, motion_error, read_imported
from rtctl.logbook.provenance import LEARNER, arithmetic
from rtctl.logbook.seal import ASIDE, broken_seals
from rtctl.logbook.segment import Segment, read_alone, read_segment
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError, RunError

# With another processor or other numerical libraries. Fits and solvers iterate, which magnifies rounding.
TICK_TOLERANCE = 1e-9  # absolute plus relative
UPDATE_TOLERANCE = 1e-3  # of the trust region for a command, and relative for a decision's figures


@dataclass
class Replay:
    identical: bool = False
    ticks_compared: int = 0
    difference: str | None = None  # the first thing that differs or is damaged
    decisions_compared: int = 0
    bit_for_bit: bool = True  # or within the tolerances, as it was recorded with other arithmetic
    same_learner: bool = True  # or its decisions are left out, since this learner would take others
    imports_compared: int = 0  # trials of another system, whose error was computed again


def replay_logbook(logbook: str | Path, *, ticks_only: bool = False) -> Replay:
    """Of a logbook, or of one tick file. Comparing nothing is a failure."""
    found = Replay()
    try:
        if Path(logbook).is_file():
            return _replay_file(Path(logbook), found)
        with Logbook.open(Path(logbook)) as book:
            _require_intact(book)
            found.bit_for_bit = all(receipt["arithmetic"] == arithmetic() for receipt in _receipts(book))
            found.same_learner = has_same_learner(book)
            _compare_ticks(book, found)
            if not ticks_only:
                _compare_imports(book, found)
            if found.same_learner and not ticks_only:
                _compare_decisions(book, found)
        if not found.ticks_compared + found.imports_compared + found.decisions_compared:
            raise RunError("the logbook holds no ticks" + ("" if ticks_only else " and no decisions of this learner"))
        found.identical = True
    except RunError as error:
        found.difference = str(error)
    return found


def _replay_file(path: Path, found: Replay) -> Replay:
    segment, damage = read_alone(path)
    again = ticks_again(str(path), segment)
    if "arithmetic" in segment.opening:
        found.bit_for_bit = segment.opening["arithmetic"] == arithmetic()
    else:  # only its logbook says where it was recorded
        found.bit_for_bit = again.tobytes() == segment.ticks.tobytes()
    require_same_ticks(str(path), segment.ticks, again, 0.0 if found.bit_for_bit else TICK_TOLERANCE)
    found.ticks_compared, found.identical, found.difference = len(again), damage is None, damage
    return found


def has_same_learner(book: Logbook) -> bool:
    return all(receipt["versions"].get("learner") == LEARNER for receipt in _receipts(book))


def _receipts(book: Logbook) -> Iterator[dict[str, Any]]:
    return filter(None, [book.facts.origin, *(book.facts.receipt(run["id"]) for run in book.runs())])


def _require_intact(book: Logbook) -> None:
    for name, fault in broken_seals(book.folder).items():
        if name not in ASIDE:
            raise RunError(f"{book.folder / name} {fault}")
    book.require_intact_inputs()
    book.require_intact_commands()


def _compare_ticks(book: Logbook, found: Replay) -> None:
    for entry in book.files():
        if segment := read_segment(book.folder, entry):
            _require_recorded_command(book, entry.path, segment)
            again = ticks_again(entry.path, segment)
            require_same_ticks(entry.path, segment.ticks, again, 0.0 if found.bit_for_bit else TICK_TOLERANCE)
            found.ticks_compared += len(again)


def _compare_imports(book: Logbook, found: Replay) -> None:
    for trial in book.trials():
        if is_imported(trial.file) and trial.rms_error is not None:
            again = motion_error(read_imported(book.folder, book.file(trial.file)), book.facts.names)
            if not _agree(trial.rms_error, again, 0.0 if found.bit_for_bit else TICK_TOLERANCE):
                raise RunError(f"{trial.file}: rms_error was {trial.rms_error} and is now {again}")
            found.imports_compared += 1


def _require_recorded_command(book: Logbook, name: str, segment: Segment) -> None:
    if segment.opening["trial"] is None:
        return
    command = book.trial(segment.opening["trial"]).command
    for plan in segment.plans.values():
        if not np.array_equal(plan["inputs"]["feedforward"], book.command(command)):
            raise RunError(f"{name} did not play command {command}")


def _compare_decisions(book: Logbook, found: Replay) -> None:
    from rtctl.evidence.replay.decisions import decide_again  # the learner is slow to load
    from rtctl.evidence.replay.restored import plan_again

    bounds, tolerance = book.facts.bounds_in_turn, 0.0 if found.bit_for_bit else UPDATE_TOLERANCE
    try:
        for step in decide_again(book, plan_again(book), bounds):
            for field, then, now in _differences(book, step, tolerance, bounds[0].trust_region.max_step):
                after = "" if step.recorded.trial is None else f" after trial {step.recorded.trial}"
                raise RunError(f"the decision{after}: {field} was {then} and is now {now}")
            found.decisions_compared += 1
    except InputError as error:
        raise RunError(f"what was accepted then is refused now: {error}") from error


def _differences(book: Logbook, step: Redone, tolerance: float, max_step: Vector) -> Iterator[tuple[str, Any, Any]]:
    recorded, again = step.recorded, step.decision
    if again is None:
        yield "kind", recorded.kind, "none"
        return
    fields = {name: (getattr(recorded, name), getattr(again, name)) for name in ("kind", "active", "baseline")}
    for name in sorted(recorded.figures.keys() | again.figures.keys()):
        fields[f"figures.{name}"] = recorded.figures.get(name), again.figures.get(name)
    if not tolerance:  # they hold rounded figures
        fields["reasons"] = tuple(recorded.reasons), tuple(again.reasons)
    yield from ((name, then, now) for name, (then, now) in fields.items() if not _agree(then, now, tolerance))
    if step.table is not None:
        table = book.command(recorded.active)
        for row, column in np.argwhere(~(np.abs(step.table - table) <= tolerance * max_step)):
            yield f"command {recorded.active}[{row}, {column}]", table[row, column], step.table[row, column]


def _agree(then: Any, now: Any, tolerance: float) -> bool:
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=tolerance) or (math.isnan(then) and math.isnan(now))
    return bool(then == now)
