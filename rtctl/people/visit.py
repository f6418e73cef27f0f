"""Leads one participant through a protocol, and stands between them and every attempt."""

import math
from pathlib import Path
from typing import Any, Self

from rtctl.config.people import Participant, Protocol
from rtctl.people.bars import lift_old_bars
from rtctl.people.clock import Clock, Moment, system_clock
from rtctl.people.ledger import Ledger
from rtctl.people.ownership import new_mark, read_mark, require_owner, write_mark
from rtctl.people.schedule import Schedule, Slot
from rtctl.people.standing import Rules, Standing
from rtctl_safety.errors import InputError, RunError


class Visit:
    """Opening one writes nothing.

    with Visit(participant, protocol, logbook) as visit:
        while slot := visit.upcoming():
            time.sleep(visit.rest_left())
            visit.begin(slot, expected_s)
            ...
            visit.end(valid, actual_s)

    An invalid discrete trial is repeated. Strides are planned ahead, so with `continuous` each uses up its slot.
    """

    def __init__(
        self,
        participant: Participant,
        protocol: Protocol | None,
        logbook_folder: Path,
        *,
        continuous: bool = False,
        clock: Clock = system_clock,
    ) -> None:
        protocol = protocol or Protocol()
        self.participant, self._folder, self._continuous, self._clock = participant, logbook_folder, continuous, clock
        self._rules, self._schedule = Rules.of(protocol, continuous), Schedule(protocol, participant.id)
        self._running: tuple[int, Slot] | None = None
        self._claimed = self._closed = False
        self._reserved: list[tuple[float, bool]] = []
        self._ledger = Ledger(participant.id)
        try:
            if self._ledger.exists:
                self._ledger.lock()
            self._load()
            self._limits = self._ledger.limits()
        except BaseException:
            self._ledger.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """An attempt that is still open ends invalid, and counts for at least its expected time."""
        try:
            if self._running:
                self.end(False, self._standing.running_s + max(0.0, self._standing.idle_s(self._clock())))
        finally:
            self._closed, self._running = True, None
            self._ledger.close()

    def upcoming(self, ahead: int = 0) -> Slot | None:
        """What the next `begin` takes, or the one so many later. None when the protocol is finished."""
        return self._schedule.slot((self._running[1].index + 1 if self._running else self._position) + ahead)

    def rest_left(self) -> float:
        now = self._clock()
        return self._standing_at(now).rest_left_s(now)

    def may_continue(self, ahead_s: float, attempts: int = 1) -> bool:
        """Whether so many further attempts, of `ahead_s` in all, can follow at once with no rest between."""
        now = self._clock()
        standing, each_s = self._standing_at(now), _duration(ahead_s) / attempts
        for ahead in range(attempts):
            slot = self.upcoming(ahead)
            if slot is None or standing.rest_left_s(now) or standing.cap_in_the_way(each_s):
                return False
            standing = standing.begun(now, each_s, slot.ends_block, self._continuous)
        return True

    def require_allowance(self, expected_s: float) -> Slot:
        """The upcoming slot, unless the protocol is finished or a cap is in the way. Resting changes neither."""
        standing, slot = self._standing_at(self._clock()), self.upcoming()
        if slot is None:
            raise RunError(f"{self._folder}: participant {self.participant.id} has finished its protocol")
        if cap := standing.cap_in_the_way(_duration(expected_s)):
            raise RunError(
                f"participant {self.participant.id} {cap}; "
                f"a new visit begins after {standing.rules.recovery_s / 3600:g} h without a trial"
            )
        return slot

    def require_rested(self) -> None:
        if left := self.rest_left():
            raise RunError(f"participant {self.participant.id} must rest for another {math.ceil(left)} s")

    def claim(self) -> None:
        """Bind the logbook to the participant, and list it for their export and deletion. `begin` does it too."""
        if self._closed:
            raise RunError("the visit is closed")
        if self._claimed:
            return
        self._ledger.lock()
        self._load()  # a ledger that did not exist could not be locked, so another run may have come between
        if self._ledger.limits() != self._limits:
            raise RunError(f"participant {self.participant.id}'s limits have changed since this run was planned")
        with self._ledger.transaction() as database:
            token = self._mark.token
            database.execute("INSERT OR IGNORE INTO logbooks VALUES (?, ?, 0)", (token, self._schedule.digest))
            database.execute("INSERT OR IGNORE INTO folders VALUES (?, ?)", (str(self._folder.resolve()), token))
        lift_old_bars(self._ledger, self._clock())
        write_mark(self._folder, self._mark)
        self._claimed = True

    def begin(self, slot: Slot, expected_s: float, trial: int | None = None) -> None:
        """Count the attempt and its exposure on disk. Nothing may move before this returns."""
        if self._running:
            raise RunError("the last attempt has not ended")
        expected_s = _duration(expected_s)
        self._admit(slot, expected_s)
        if not self._claimed:
            self.claim()
            self._admit(slot, expected_s)
        now = self._clock()
        standing = self._standing_at(now).begun(now, expected_s, slot.ends_block, self._continuous)
        row = now.stamp, self._mark.token, trial, slot.block, slot.kind, slot.level, expected_s
        insert = "INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)"
        self._running = self._commit(standing, slot.index + self._continuous, insert, row), slot

    def end(self, valid: bool, actual_s: float) -> None:
        if not self._running:
            raise RunError("no attempt has begun")
        attempt, slot = self._running
        done = bool(valid) or self._continuous
        standing = self._standing.ended(self._clock(), _duration(actual_s), slot.ends_block and done)
        update = "UPDATE attempts SET exposure_s = ?, valid = ? WHERE id = ?"
        self._commit(standing, slot.index + done, update, (float(actual_s), bool(valid), attempt))
        self._running = None

    def reserve(self, attempts: int, each_s: float) -> None:
        """The loop may go on for so many attempts unasked, so the disk counts them until they are given back."""
        self.claim()
        slots = filter(None, map(self.upcoming, range(attempts)))
        if (reserved := [(each_s, slot.ends_block) for slot in slots]) != self._reserved:
            self._reserved = reserved
            with self._ledger.transaction():
                self._store(self._standing)

    def _store(self, standing: Standing) -> None:
        now = self._clock()
        for each_s, ends_block in self._reserved:
            standing = standing.under(self._rules, now).begun(now, each_s, ends_block, self._continuous)
        self._ledger.set_standing(standing)

    def summary(self) -> dict[str, Any]:
        """Plain data for a console. Any thread may call this."""
        now, running = self._clock(), self._running
        slot = running[1] if running else self._schedule.slot(self._position)
        return {
            "participant": self.participant.id,
            "block": slot and slot.block,
            "kind": slot and slot.kind,
            "level": slot and slot.level,
            "finished": slot is None,
            **self._standing_at(now).summary(now),
        }

    def _admit(self, slot: Slot, expected_s: float) -> None:
        if slot != self.require_allowance(expected_s):
            raise RunError(f"trial {slot.index} of the protocol is not the one that comes next")
        self.require_rested()

    def _standing_at(self, now: Moment) -> Standing:
        return self._standing if self._running else self._standing.under(self._rules, now)

    def _load(self) -> None:
        require_owner(self._folder, self.participant)
        self._mark = read_mark(self._folder) or new_mark(self.participant.id)
        self._standing = self._ledger.standing()
        known = self._ledger.rows("SELECT design, position FROM logbooks WHERE token = ?", self._mark.token)
        if known and known[0]["design"] != self._schedule.digest:
            raise InputError(
                f"{self._folder}: the protocol's blocks have changed since it was begun; use a new logbook"
            )
        self._position: int = known[0]["position"] if known else 0

    def _commit(self, standing: Standing, position: int, statement: str, values: tuple[Any, ...]) -> int:
        with self._ledger.transaction() as database:
            row = database.execute(statement, values).lastrowid
            database.execute("UPDATE logbooks SET position = ? WHERE token = ?", (position, self._mark.token))
            self._store(standing)
        self._standing, self._position = standing, position
        return row or 0


def _duration(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise RunError(f"an attempt cannot last {seconds} s")
    return float(seconds)
