"""Walks: it answers each cycle's end with the next tables, within the participant's protocol."""

import math
import threading
from collections import deque

from rtctl.logbook.entries import Trial
from rtctl.logbook.segment import read_segment
from rtctl.people import Slot, Visit
from rtctl.realtime.control.circular import LONGEST, WITHDRAWN
from rtctl.realtime.control.plan import Plan
from rtctl.service.recording.filing import unfiled
from rtctl.service.rig.interrupts import uninterrupted
from rtctl.service.rig.live import Live
from rtctl.service.tasks.cycles.planner import Gait
from rtctl.service.tasks.cycles.stride_book import StrideBook
from rtctl.service.tasks.cycles.strides import Splitter, Stride
from rtctl_safety.errors import RunError
from rtctl_safety.modes import Event, Mode

CREDIT = 3  # cycles that a leg may assist for without another word from the service
FREE_WALKING = Slot(0, "learning", "learning", 1.0, True, False, False)


class Walk:
    """One stretch from the hold after arming to the stop. The first leg's cycles are the protocol's attempts."""

    def __init__(
        self, gait: Gait, live: Live, strides: StrideBook, visit: Visit | None, wanted: int, paused: threading.Event
    ) -> None:
        self._gait, self._live, self._strides, self._visit = gait, live, strides, visit
        self._legs = list(range(len(gait.gates)))
        self._splitter = Splitter(len(self._legs))
        self._table = strides.table(strides.active).copy()
        self._slots = [deque([(0, FREE_WALKING)], 8) for _ in self._legs]  # each with the first cycle that it is for
        self._counting, self._finished = False, False
        self._wanted, self._paused = wanted, paused
        self._valid_at = self._counted_at = -math.inf
        self._credited_for: dict[int, float] = {}
        self._closed: list[str] = []  # the files that are being entered
        self.trials: list[Trial] = []

    def walk(self) -> list[Trial]:
        """Until enough cycles are valid, a pause, a rest, a cap or the protocol's end. Every way out stops the rig."""
        live = self._live
        try:
            event, due, self._valid_at = Event.RUN, self._legs, live.time
            while not (self._finished or self._has_enough):
                live.require_disk_space()
                event, due = Event.SWAP, self._perform(event, self._offer(due))
                if live.time - self._valid_at > self._gait.experiment.phase.timeout_s:
                    raise RunError(f"there has been no valid cycle for {self._gait.experiment.phase.timeout_s:g} s")
            if event == Event.SWAP:  # the other leg may be at its peak now, and a stop would let go of that at once
                self._perform(event, self._gait.plan(self._table, -1, [], 0.0, WITHDRAWN))
        except BaseException as error:
            self._wind_up(str(error) or "it was stopped")
            raise
        self._wind_up("it was stopped")
        return self.trials

    @property
    def _has_enough(self) -> bool:
        return self._paused.is_set() or sum(trial.valid for trial in self.trials) >= self._wanted

    def _perform(self, event: Event, plan: Plan) -> list[int]:
        """Returns the legs that have begun a cycle meanwhile."""
        self._live.perform(event, plan)
        self._live.require_mode(Mode.RUNNING)
        return self._enter_files()

    def _offer(self, legs: list[int]) -> Plan:
        """A leg that has yet to take its last table keeps that one: the loop may be copying it."""
        states, strides = self._live.last["legs"], self._strides
        legs = [leg for leg in legs if not states["pending"][leg]] if self._live.mode == Mode.RUNNING else legs
        slot, credit = self._next_slot()
        if self._visit and self._live.time - self._counted_at > CREDIT * self._gait.length:
            legs = [leg for leg in legs if leg == 0]  # the others assist only while the first one's cycles are counted
        if self._visit and self._live.mode == Mode.RUNNING:  # and each count renews their credit only once
            legs = [leg for leg in legs if leg == 0 or self._credited_for.get(leg) != self._counted_at]
            self._credited_for |= dict.fromkeys(legs, self._counted_at)
        command = strides.book.latest().baseline if slot.uses_baseline else strides.active
        if self._visit:
            self._visit.reserve(credit, LONGEST * self._gait.length)
        self._table[:, legs] = strides.table(command)[:, legs]
        for leg in legs:
            self._slots[leg].append((int(states["cycle"][leg]) + 1, slot))
        return self._gait.plan(self._table, command, legs, slot.level if credit else 0.0, credit)

    def _next_slot(self) -> tuple[Slot, int]:
        """And for how many cycles the caps, the rests and the block allow it."""
        visit, longest = self._visit, LONGEST * self._gait.length
        if visit is None:
            return FREE_WALKING, CREDIT
        slot, credit = visit.upcoming() or FREE_WALKING, 0
        while credit < CREDIT and visit.may_continue((credit + 1) * longest, credit + 1):
            if (visit.upcoming(credit) or slot).level < slot.level:
                break
            credit += 1
        return slot, credit

    def _enter_files(self) -> list[int]:
        """Learns from what is on the disk. Returns the legs that have begun a cycle."""
        live, book, turned = self._live, self._strides.book, set()
        names = self._closed = live.commander.finished_files(cut=True)
        live.file(names)
        for name in names:
            if (segment := read_segment(book.folder, book.file(name))) is None:
                continue
            running = segment.ticks[segment.ticks["trace"]["mode"] == Mode.RUNNING]
            turned |= set(running["legs"]["turned"].nonzero()[1].tolist())
            for stride in self._splitter.feed(name, segment.ticks):
                self._enter(stride, None, may_learn=True)
        if self._splitter.has_begun(0) and not self._has_enough:
            self._begin_attempt()
        return sorted(turned)

    def _enter(self, stride: Stride, ending: str | None, may_learn: bool) -> None:
        slot, following = (self._slot_of(stride.leg, stride.states["cycle"][0] + ahead) for ahead in (0, 1))
        may_learn &= following.kind != "evaluation"  # it has begun, and this update would come in its middle
        more = {"block": slot.block, "kind": slot.kind} if self._visit else {}
        if stride.leg == 0:
            self._begin_attempt()  # a service that is late finds cycles that began and ended unseen
        trial, decision = self._strides.enter(stride, ending, slot.learns and may_learn, more)
        self.trials.append(trial)
        if stride.leg == 0:
            self._end_attempt(trial.valid, stride.duration)
        self._live.log.info("trial", **vars(trial))
        if decision:
            self._valid_at = self._live.time
            self._live.log.info("decision", **vars(decision))

    def _slot_of(self, leg: int, cycle: int) -> Slot:
        known = self._slots[leg]
        return next((slot for first, slot in reversed(known) if first <= cycle), known[0][1])

    def _begin_attempt(self) -> None:
        """Unless one is under way. The loop assists only in those that were allowed beforehand."""
        visit, longest = self._visit, LONGEST * self._gait.length
        if visit is None or self._counting or self._finished:
            return
        self._finished = not visit.may_continue(longest)
        if not self._finished and (slot := visit.upcoming()):
            visit.begin(slot, longest)
            self._counting, self._counted_at = True, self._live.time

    def _end_attempt(self, valid: bool, duration_s: float) -> None:
        if self._visit and self._counting:
            self._counting = False
            self._visit.end(valid, duration_s)

    def _wind_up(self, cause: str) -> None:
        """Trouble can come at any line, so the disk says which cycles are left. One cut short is an invalid trial."""
        live = self._live
        if live.failure:
            return
        with uninterrupted():
            live.perform(Event.STOP)
            self._closed += live.commander.finished_files(cut=True)
            live.file([name for name in unfiled(self._strides.book) if name in self._closed])
            for stride, ending in self._strides.unentered(cause):
                self._enter(stride, ending, may_learn=False)
            self._end_attempt(False, live.time - self._counted_at)
            if self._visit:
                self._visit.reserve(0, 0.0)
