"""Cuts the stream of ticks into each leg's cycles, and says which of them count."""

from typing import NamedTuple

import numpy as np

from rtctl.realtime.control.circular import STEADY_CYCLES, WITHDRAWN
from rtctl_safety.compiled import Record, Records
from rtctl_safety.modes import Mode

KEPT_PIECES = 12  # whole, of a cycle that goes on and on, as when the person stands; it will be rejected anyway


class Stride(NamedTuple):
    leg: int
    ticks: Records  # from its event up to the next, which is the last tick
    files: list[str]

    @property
    def states(self) -> Records:
        return self.ticks["legs"][:-1, self.leg]

    @property
    def duration(self) -> float:
        times = self.ticks["sample"]["head"]["time"]
        return float(times[-1] - times[0])

    @property
    def sequences(self) -> list[int]:
        """Of its first and last tick."""
        return self.ticks["sample"]["head"]["sequence"][[0, -1]].tolist()

    def flaw(self) -> str | None:
        """Why the loop could not be sure of this cycle's phase."""
        states, closing = self.states, self.ticks["legs"][-1, self.leg]
        if states["bounced"].any():
            return "its event came twice"
        if states["steady"][0] < STEADY_CYCLES:
            return "the cycles before it were not steady, so it was not assisted"
        if closing["steady"] <= states["steady"][0]:
            return f"it lasted {self.duration:.3g} s, not about {states['period'][0]:.3g} s: a stumble or wrong event"
        if states["credit"][0] <= 0:
            return "the service had not allowed it in time, so it was not assisted"
        return None


class Splitter:
    """A leg's first cycles only find the rhythm, and a planned end fades its last. Neither is a trial."""

    def __init__(self, legs: int) -> None:
        self._open: list[list[tuple[str, Records]] | None] = [None] * legs

    def feed(self, file: str, ticks: Records) -> list[Stride]:
        """The cycles that end within `ticks`, in that order."""
        ticks = ticks[ticks["trace"]["mode"] == Mode.RUNNING]
        strides, starts = [], [0] * len(self._open)
        for row, leg in np.argwhere(ticks["legs"]["turned"]).tolist():
            if (pieces := self._open[leg]) is not None:
                strides.append(_join(leg, [*pieces, (file, ticks[starts[leg] : row + 1])]))
            if pieces is not None or _is_assisted(ticks["legs"][row, leg]):
                self._open[leg], starts[leg] = [], row
        for leg, pieces in enumerate(self._open):
            if pieces is not None and starts[leg] < len(ticks):
                if len(pieces) >= KEPT_PIECES:
                    pieces[-1] = pieces[-1][0], pieces[-1][1][-1:].copy()
                pieces.append((file, ticks[starts[leg] :]))
        return [stride for stride in strides if _is_trial(stride)]

    def has_begun(self, leg: int) -> bool:
        return self._open[leg] is not None

    def unfinished(self) -> list[Stride]:
        """What a stop has cut short. The next run of ticks begins afresh."""
        cut = [_join(leg, pieces) for leg, pieces in enumerate(self._open) if pieces]
        self._open = [None] * len(self._open)
        return [stride for stride in cut if _is_trial(stride)]


def _is_assisted(state: Record) -> bool:
    return state["steady"] >= STEADY_CYCLES and state["credit"] > 0


def _is_trial(stride: Stride) -> bool:
    return len(stride.ticks) > 1 and stride.ticks["legs"]["credit"][-1, stride.leg] != WITHDRAWN


def _join(leg: int, pieces: list[tuple[str, Records]]) -> Stride:
    return Stride(leg, np.concatenate([ticks for _, ticks in pieces]), list(dict.fromkeys(file for file, _ in pieces)))
