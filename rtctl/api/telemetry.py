"""Thins the ticks into frames for viewers, away from the thread that takes them in."""

import time
from collections import deque
from typing import Any

import numpy as np

from rtctl.service.session.connection import ARMED
from rtctl_drivers.frames import Drive
from rtctl_safety.compiled import Matrix, Records
from rtctl_safety.limits import Limits

FRAME_S = 0.02
POINTS_HZ = 200
RECENT_S = 8.0
BACKLOG = 1000  # batches of ticks; past it the viewers miss some, and the logbook does not


def curves(ticks: Records) -> dict[str, list[list[float]]]:
    """Each by channel, then by time. A rig that is not armed has no reference."""
    armed = np.isin(ticks["trace"]["mode"], ARMED)[:, None]
    tables: dict[str, Matrix] = {
        "reference": np.where(armed, ticks["command"]["targets"]["value"], np.nan),
        "measured": ticks["sample"]["readings"]["value"],
        "feedforward": ticks["efforts"]["feedforward"],
        "feedback": ticks["efforts"]["feedback"],
        "command": ticks["command"]["values"]["value"],
    }
    return {name: table.T.tolist() for name, table in tables.items()}


class Telemetry:
    def __init__(self, limits: Limits, signal_names: list[str], first: Any) -> None:
        self._limits, self._signal_names, self._last = limits, signal_names, first
        self._period = float(limits.rig.period)
        self._stride = max(1, round(1 / (POINTS_HZ * self._period)))
        self._waiting: deque[Records] = deque(maxlen=BACKLOG)
        self._heard, self._skipped = time.monotonic(), 0
        self.recent: deque[dict[str, Any]] = deque(maxlen=round(RECENT_S / FRAME_S))

    def take(self, ticks: Records) -> None:
        self._waiting.append(ticks)

    def frame(self) -> dict[str, Any] | None:
        """The ticks since the last frame. A point's timing is the worst of the ticks that it stands for."""
        batches = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not batches:
            return None
        # Joining records field by field would cost more than all the rest.
        ticks = np.frombuffer(b"".join(batch.tobytes() for batch in batches), batches[0].dtype)
        head, starts = ticks["sample"]["head"], np.arange(0, len(ticks), self._stride)
        intervals = np.diff(head["time"], prepend=self._last["sample"]["head"]["time"])
        self._skipped += int(np.maximum(np.round(intervals / self._period) - 1, 0).sum())
        self._last, self._heard = ticks[-1], time.monotonic()
        frame = curves(ticks[starts]) | {
            "time": head["time"][starts].tolist(),
            "round_trip": np.fmax.reduceat(head["round_trip"], starts).tolist(),
            "interval": np.fmax.reduceat(intervals, starts).tolist(),
        }
        self.recent.append(frame)
        while self.recent[0]["time"][-1] < head["time"][starts[-1]] - RECENT_S:  # frames that came late are long
            self.recent.popleft()
        return frame

    def health(self) -> dict[str, Any]:
        sample = self._last["sample"]
        head = sample["head"]
        ages = head["time"] - sample["signals"]["time"] if self._signal_names else np.zeros(0)
        fresh = ages <= self._limits.signals["max_age"]
        return {
            "drive": Drive(head["drive"]).name.lower(),
            "silent_s": time.monotonic() - self._heard,
            "skipped_ticks": self._skipped,
            "heat": float(self._last["trace"]["heat"]),
            "limited": bool(self._last["trace"]["limited"]),
            "signals": dict(zip(self._signal_names, fresh.tolist(), strict=True)),
        }
