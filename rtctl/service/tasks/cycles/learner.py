"""The model-free law, for one leg:

    u ← baseline + forgetting Q (u + gain authority e(phase + lead) - baseline)

`authority` is the feedback's own gain on torque, so `gain` is the share of the error that one step removes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from rtctl.learn.filters import lowpass_gain
from rtctl.learn.projection import project
from rtctl.learn.step_size import next_gain
from rtctl.learn.update import Update
from rtctl.service.tasks.cycles.feedback import CHANNELS
from rtctl.service.tasks.cycles.planner import Gait
from rtctl.service.tasks.cycles.strides import Stride
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.gate import Rehearsal
from rtctl_safety.norms import rms

LEAD_ANGLE = 2.4  # radians of lead at the usual bandwidth
OUTLIER = 3.0  # times the recent cycles' median
HARM = 2.5  # the recent cycles' median, over the best that it has been
RECENT = 5
NARROWING = 0.6
RESPONSES = {"expected": 1.0, "weaker": 0.5, "stronger": 1.5}


@dataclass
class LegMemory:
    share: float = 1.0  # of the experiment's gain
    narrowing: float = 1.0
    errors: list[float] = field(default_factory=list)
    shapes: list[Vector] = field(default_factory=list)  # of the last two cycles' errors
    best_error: float = np.inf
    best_command: int | None = None
    rolled_back: bool = False


class LegLearner:
    def __init__(self, gait: Gait, leg: int, memory: LegMemory) -> None:
        settings = self._settings = gait.experiment.learning
        self._gait, self._leg, self._gate, self.memory = gait, leg, gait.gates[leg], memory
        lead = (gait.design.lead or 0.0) if settings.lead_s is None else settings.lead_s
        self._lead_rows, self._phases = round(lead / gait.step), np.arange(len(gait.torque)) * gait.step
        self._bandwidth = (
            2 * np.pi * settings.bandwidth_hz if settings.bandwidth_hz else LEAD_ANGLE / (lead + gait.step)
        )

    def learn(self, stride: Stride, tables: Callable[[int], Matrix], active: int) -> Update:
        """The stride ran an older command than the `active` one, since an update waits for the next event."""
        states, memory = stride.states, self.memory
        command, level = int(states["command"][0]), states["wanted_level"][0]
        if self._settings.law == "off" or not level > 0 or (states["level"] < level).any():
            return Update("kept")
        channel, ticks = CHANNELS * self._leg, stride.ticks[:-1]
        missed = ticks["command"]["targets"]["value"][:, channel] - ticks["sample"]["readings"]["value"][:, channel]
        errors = np.interp(self._phases, states["phase"], missed / level, right=0.0)
        smooth = self._lowpass(errors, self._bandwidth)
        size, usual = rms(smooth), np.median(memory.errors or [np.inf])
        memory.errors = [*memory.errors[1 - RECENT :], size]
        latest = tables(active)
        if len(memory.errors) == RECENT and (update := self._watch_for_harm(command, tables, latest)):
            return update
        if size > OUTLIER * usual:
            return Update("kept", (f"its error is {size / usual:.2g} times the usual one",))
        if self._settings.shrink and len(memory.shapes) == 2:
            memory.share = next_gain(memory.share, memory.shapes[0], smooth)  # that update is the one that ran now
        memory.shapes = [*memory.shapes[-1:], smooth]
        return self._step(tables(command)[:, self._leg], latest, errors, smooth)

    def _step(self, ran: Vector, latest: Matrix, errors: Vector, smooth: Vector) -> Update:
        gait, gate, parent = self._gait, self._gate, latest[:, self._leg]
        gain, baseline = self._settings.gain * self.memory.share, gait.design.feedforward
        ideal = ran + np.roll(gait.design.authority * errors, -self._lead_rows)
        learned = self._lowpass(parent + gain * (ideal - parent) - baseline, self._bandwidth * self.memory.narrowing)
        candidate = project((baseline + self._settings.forgetting * learned)[:, None], gate.bounds(parent[:, None]))
        measured = (gait.torque - smooth)[:, None]

        def rehearse(table: Matrix) -> Iterator[Rehearsal]:
            """With no model of the person, the change is taken to act as the law assumes, or half more or less."""
            shift = (np.roll(table[:, 0] - ran, self._lead_rows) / gait.design.authority)[:, None]
            for name, response in RESPONSES.items():
                torque = measured + response * shift
                yield Rehearsal(name, torque, np.gradient(torque, gait.step, axis=0), table)

        verdict = gate.judge(candidate, parent[:, None], measured, gate.reference, rehearse)
        table = None if verdict.table is None else self._with_column(latest, verdict.table[:, 0])
        return Update(verdict.outcome, verdict.reasons, table, figures={"gain": gain})

    def _watch_for_harm(self, command: int, tables: Callable[[int], Matrix], latest: Matrix) -> Update | None:
        memory, level = self.memory, float(np.median(self.memory.errors))
        if level > HARM * memory.best_error and memory.best_command is not None and not memory.rolled_back:
            best = self._with_column(latest, tables(memory.best_command)[:, self._leg])
            growth = level / memory.best_error
            reason = f"the error is {growth:.2g} times its best, so this leg returns to command {memory.best_command}"
            if self._gate.check_table(best[:, [self._leg]]) is None:
                memory.narrowing *= NARROWING
                memory.errors = []
                memory.shapes = []
                memory.rolled_back = True
                return Update("rollback", (reason,), best)
        if memory.rolled_back and level > HARM * memory.best_error:  # so the person changed, and learning did no harm
            memory.narrowing, memory.share, memory.best_error = min(1.0, memory.narrowing / NARROWING), 1.0, np.inf
        memory.rolled_back = False
        if level < memory.best_error:
            memory.best_error, memory.best_command = level, command
        return None

    def _with_column(self, table: Matrix, column: Vector) -> Matrix:
        changed = table.copy()
        changed[:, self._leg] = column
        return changed

    def _lowpass(self, values: Vector, bandwidth: float) -> Vector:
        """Zero-phase, and around the circle."""
        frequencies = 2 * np.pi * np.fft.rfftfreq(len(values), self._gait.step)
        return np.fft.irfft(np.fft.rfft(values) * lowpass_gain(frequencies, bandwidth), len(values))
