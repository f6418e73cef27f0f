"""Time that nobody can move forward by setting the date."""

import ctypes
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronised to a reliable server
_TIMEX_BYTES = 512  # more than any struct timex; all zero, it only reads


@dataclass(frozen=True)
class Moment:
    uptime_s: float
    wall_s: float = 0.0
    boot: str = ""
    host: str = ""
    synchronised: bool = False

    @property
    def stamp(self) -> str:
        return datetime.fromtimestamp(self.wall_s, UTC).isoformat(timespec="milliseconds")

    def since(self, earlier: "Moment") -> float:
        """The seconds that have certainly passed."""
        if self.boot == earlier.boot:
            return max(0.0, self.uptime_s - earlier.uptime_s)
        by_date = max(0.0, self.wall_s - earlier.wall_s)
        if self.synchronised and earlier.synchronised:
            return by_date
        return self.uptime_s if self.host == earlier.host else min(self.uptime_s, by_date)


Clock = Callable[[], Moment]


def system_clock() -> Moment:
    """CLOCK_BOOTTIME runs on through a suspend. Setting the date by hand marks the clock as unsynchronised."""
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return Moment(time.clock_gettime(time.CLOCK_BOOTTIME), time.time(), boot, platform.node(), 0 <= state < _TIME_ERROR)
