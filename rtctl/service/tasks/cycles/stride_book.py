"""The logbook of a continuous experiment: each cycle is a trial, and each update a command for all legs."""

import functools
from dataclasses import asdict
from typing import Any

import numpy as np

from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Decision, Trial
from rtctl.logbook.figures import known_rms
from rtctl.logbook.segment import read_segment
from rtctl.service.recording.assess import UNFINISHED, side_metrics, timing, why_mistimed
from rtctl.service.tasks.cycles.feedback import CHANNELS
from rtctl.service.tasks.cycles.learner import LegLearner, LegMemory
from rtctl.service.tasks.cycles.planner import Gait
from rtctl.service.tasks.cycles.strides import Splitter, Stride
from rtctl_safety.modes import Mode


class StrideBook:
    def __init__(self, book: Logbook, gait: Gait) -> None:
        self.book, self._gait = book, gait
        stored, active = book.facts.learner, book.latest().active
        # After an operator's rollback, the earlier cycles say nothing about the command in use.
        memories = stored["legs"] if stored and stored["expected"] == active else [{}] * len(gait.gates)
        self._learners = [LegLearner(gait, leg, LegMemory(**memory)) for leg, memory in enumerate(memories)]
        self.table = functools.lru_cache(16)(book.command)

    @property
    def active(self) -> int:
        return self.book.latest().active

    def enter(
        self, stride: Stride, ending: str | None, learns: bool, more: dict[str, Any]
    ) -> tuple[Trial, Decision | None]:
        """The trial, its update and the learner's state are written together or not at all."""
        book, active = self.book, self.active
        trial = assess_stride(self._gait, stride, book.next_trial(), ending, more | {"learns": learns})
        update = self._learners[stride.leg].learn(stride, self.table, active) if trial.valid and learns else None
        with book.transaction():
            book.add_trial(trial)
            if not trial.valid:
                return trial, None
            if update and update.table is not None:
                active = book.add_command(update.table, active, f"learned from trial {trial.index}")
            verdict = (update.kind, update.reasons, update.figures) if update else ("kept", (), {})
            decision = Decision(verdict[0], trial.index, active, book.latest().baseline, *verdict[1:])
            book.add_decision(decision)
            book.facts.learner = {"expected": active, "legs": [asdict(one.memory) for one in self._learners]}
        return trial, decision

    def recover(self) -> None:
        """Enter the cycles that the last run saved and did not live to enter. Nothing is learned from them."""
        if any(run["ending"] != "done" for run in self.book.runs()[-1:]):
            for stride, ending in self.unentered(UNFINISHED):
                self.enter(stride, ending, False, {"recovered": True})

    def unentered(self, cause: str) -> list[tuple[Stride, str | None]]:
        """The last run's cycles that are in its files and not among the trials, with `cause` if they were cut short."""
        book, run = self.book, self.book.runs()[-1]["id"]
        names = {entry.path for entry in book.files() if entry.run == run}
        latest = {trial.metrics["leg"]: trial.metrics for trial in book.trials() if trial.file in names}
        lasts = [latest.get(leg.name, {"files": [""], "sequences": [0, 0]}) for leg in self._gait.experiment.legs]
        first, splitter = min(last["files"][0] for last in lasts), Splitter(len(lasts))
        found: list[tuple[Stride, str | None]] = []
        for name in sorted(name for name in names if name >= first):
            if segment := read_segment(book.folder, book.file(name)):
                found += [(stride, None) for stride in splitter.feed(name, segment.ticks)]
                if segment.ticks["trace"]["mode"][-1] != Mode.RUNNING:
                    found += [(stride, cause) for stride in splitter.unfinished()]
        found += [(stride, cause) for stride in splitter.unfinished()]
        return [pair for pair in found if pair[0].sequences[0] >= lasts[pair[0].leg]["sequences"][1]]


def assess_stride(gait: Gait, stride: Stride, index: int, ending: str | None, more: dict[str, Any]) -> Trial:
    """`ending` is what cut it short, if anything did."""
    ticks = stride.ticks[:-1]
    states = stride.states
    channel = CHANNELS * stride.leg
    leg = gait.experiment.legs[stride.leg]
    targets = ticks["command"]["targets"]["value"][:, channel]
    outputs = [output.name for output in gait.experiment.outputs] if stride.leg == 0 else []
    metrics = timing(stride.ticks, gait.step) | side_metrics(
        ticks, gait.signals.names, outputs, gait.limits.signals, states["phase"]
    )
    metrics |= more | {
        "leg": leg.name,
        "duration_s": stride.duration,
        "level": float(np.median(states["level"])),
        "rms_feedback": known_rms(ticks["efforts"]["feedback"][:, stride.leg]),
        "files": stride.files,
        "sequences": stride.sequences,
    }
    if (true_error := known_rms(ticks["sample"]["truth"]["positions"]["value"][:, channel] - targets)) is not None:
        metrics["true_rms_error"] = true_error
    silent = f"{leg.event} went silent" if metrics["signals"][leg.event]["stale"] else None
    reason = ending or silent or stride.flaw() or why_mistimed(metrics, gait.step)
    error = known_rms(ticks["sample"]["readings"]["value"][:, channel] - targets)
    return Trial(index, max(0, int(states["command"][0])), stride.files[-1], reason is None, reason, error, metrics)
