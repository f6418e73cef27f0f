"""Walks: it answers each cycle's end with the next tables, within the participant's protocol."""

from collections import deque

from rtctl.continuous.planner import Gait
from rtctl.continuous.strides import Splitter, Stride
from rtctl.control.circular import LONGEST
from rtctl.control.plan import Plan
from rtctl.logbook.entries import Trial
from rtctl.logbook.segment import read_segment
from rtctl.people import Slot, Visit
from rtctl.service.interrupts import uninterrupted
from rtctl.service.live import Live
from rtctl.service.stride_book import StrideBook
from rtctl_safety.errors import RunError
from rtctl_safety.modes import Event, Mode

CREDIT = 3  # cycles that a leg may assist for without another word from the service
FREE_WALKING = Slot(0, "learning", "learning", 1.0, True, False, False)


class Walk:
    """One stretch from arming to the stop. The first leg's cycles are the protocol's attempts."""

    def __init__(self, gait: Gait, live: Live, strides: StrideBook, visit: Visit | None) -> None:
        self._gait, self._live, self._strides, self._visit = gait, live, strides, visit
        self._legs = list(range(len(gait.gates)))
        self._splitter = Splitter(len(self._legs))
        self._table = strides.table(strides.active).copy()
        self._slots = [deque([(0, FREE_WALKING)], 8) for _ in self._legs]  # each with the first cycle that it is for
        self._counting, self._finished = False, False
        self._valid_at = live.time
        self.trials: list[Trial] = []

    def walk(self, wanted: int) -> None:
        """Until `wanted` valid cycles, a rest, a cap or the protocol's end. Every way out stops the rig."""
        live = self._live
        live.prepare_to_arm()
        live.recorder.perform(Event.ARM, self._offer([]))
        live.require_mode(Mode.HOLDING)
        self._enter_files()
        event, due = Event.RUN, self._legs
        try:
            while not self._finished and sum(trial.valid for trial in self.trials) < wanted:
                live.require_disk_space()
                live.recorder.perform(event, self._offer(due))
                event, due = Event.SWAP, self._enter_files()
                live.require_mode(Mode.RUNNING)
                if live.time - self._valid_at > self._gait.experiment.phase.timeout_s:
                    raise RunError(f"there has been no valid cycle for {self._gait.experiment.phase.timeout_s:g} s")
        except BaseException as error:
            self._wind_up(str(error) or "it was stopped")
            raise
        self._wind_up(None)

    def _offer(self, legs: list[int]) -> Plan:
        """A leg that has yet to take its last table keeps that one: the loop may be copying it."""
        states, strides = self._live.recorder.last["legs"], self._strides
        legs = [leg for leg in legs if not states["pending"][leg]] if self._live.mode == Mode.RUNNING else legs
        slot, credit = self._next_slot()
        command = strides.book.latest().baseline if slot.uses_baseline else strides.active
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

    def _enter_files(self, stopping: bool = False) -> list[int]:
        """Learns from what is on the disk. Returns the legs that have begun a cycle."""
        live, book, turned = self._live, self._strides.book, set()
        live.recorder.cut()
        names = live.recorder.take_finished()
        live.file(names)
        for name in names:
            if (segment := read_segment(book.folder, book.file(name))) is None:
                continue
            running = segment.ticks[segment.ticks["trace"]["mode"] == Mode.RUNNING]
            turned |= set(running["legs"]["turned"].nonzero()[1].tolist())
            for stride in self._splitter.feed(name, segment.ticks):
                trial = self._enter(stride, None)
                if stride.leg == 0:
                    self._count(trial, stopping)
        if 0 in turned and not (self._counting or self._finished or stopping):
            self._count(None, stopping)
        return sorted(turned)

    def _enter(self, stride: Stride, ending: str | None) -> Trial:
        cycle, known = stride.states["cycle"][0], self._slots[stride.leg]
        slot = next((slot for first, slot in reversed(known) if first <= cycle), known[0][1])
        more = {"block": slot.block, "kind": slot.kind} if self._visit else {}
        trial, decision = self._strides.enter(stride, ending, slot.learns, more)
        self.trials.append(trial)
        self._live.log.info("trial", **vars(trial))
        if decision:
            self._valid_at = self._live.time
            self._live.log.info("decision", **vars(decision))
        return trial

    def _count(self, ended: Trial | None, stopping: bool) -> None:
        """One attempt ends as the next begins. The loop assists only in those that were allowed beforehand."""
        visit, longest = self._visit, LONGEST * self._gait.length
        if visit and ended and self._counting:
            visit.end(ended.valid, ended.metrics["duration_s"])
        slot = visit.upcoming() if visit else None
        self._counting = not (stopping or self._finished) and (visit is None or visit.may_continue(longest))
        self._finished = not self._counting
        if visit and slot and self._counting:
            visit.begin(slot, longest)

    def _wind_up(self, cause: str | None) -> None:
        """A cycle that trouble cut short is kept as an invalid trial. One that the plan ended is no trial."""
        live = self._live
        if live.recorder.failure:
            return
        with uninterrupted():
            live.recorder.perform(Event.STOP)
            self._enter_files(stopping=True)
            cut = self._splitter.unfinished()
            for stride in cut if cause else ():
                self._enter(stride, cause)
            if self._visit and self._counting:
                self._visit.end(
                    False, sum(stride.duration for stride in cut if stride.leg == 0) + self._gait.limits.rig.stop_time
                )
