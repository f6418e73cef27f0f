"""A serial port on which each line holds the same few numbers: a load cell, a foot switch, a stop button."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import serial
from pydantic import Field

from rtctl_drivers.section import Positive, Section, per_joint, read_section
from rtctl_drivers.sensors.sensor import Sensor, require_channels
from rtctl_safety.errors import InputError

LONGEST_LINE = 2048
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_SEPARATOR = re.compile(rb"\s*[,;]\s*|\s+")
_LINE_END = re.compile(rb"[\r\n]")


class SerialSettings(Section):
    port: str
    baudrate: Annotated[int, Field(gt=0)]
    scale: float | dict[str, float] = 1.0
    offset: float | dict[str, float] = 0.0
    timeout_s: Annotated[Positive, Field(le=60)] = 5.0  # opening the port restarts many boards


def parse_line(line: bytes, count: int) -> list[float] | None:
    """Anything but exactly `count` numbers is no reading: a part of a line would be a wrong one."""
    fields = _SEPARATOR.split(line.strip().rstrip(b",;"))
    is_sound = len(fields) == count and len(line) <= LONGEST_LINE and all(map(_NUMBER.fullmatch, fields))
    return [float(field) for field in fields] if is_sound else None


class SerialLine(Sensor):
    """Lines of numbers on a serial port."""

    def __init__(self, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        chosen = read_section(SerialSettings, settings, folder, "sensors.settings")
        self._calibration = _calibration(chosen, channels)
        try:
            self._port = serial.Serial(chosen.port, chosen.baudrate, timeout=0.1, exclusive=True)
        except (OSError, ValueError) as error:
            raise InputError(f"sensors.settings.port: {error}") from None
        self._start_afresh()
        self._require_numbers(chosen)
        self._is_started = False

    @classmethod
    def preview(cls, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        _calibration(read_section(SerialSettings, settings, folder, "sensors.settings"), channels)

    def read(self) -> tuple[float, Sequence[float]]:
        if not self._is_started:  # lines that waited for the host would be stamped as new
            self._start_afresh()
            self._is_started = True
        while (numbers := parse_line(self._next_line(), len(self._calibration))) is None:
            pass
        pairs = zip(numbers, self._calibration, strict=True)
        return time.monotonic(), [scale * number + offset for number, (scale, offset) in pairs]

    def _start_afresh(self) -> None:
        self._port.reset_input_buffer()
        self._pending, self._is_mid_line = b"", True

    def _next_line(self) -> bytes:
        """Empty if there is no whole line yet."""
        if not _LINE_END.search(self._pending):
            self._pending += self._port.read(max(1, self._port.in_waiting))
        line, *rest = _LINE_END.split(self._pending, maxsplit=1)
        if not rest:
            if len(line) > LONGEST_LINE:
                self._pending, self._is_mid_line = b"", True
            return b""
        self._pending, was_cut, self._is_mid_line = rest[0], self._is_mid_line, False
        return b"" if was_cut else line

    def _require_numbers(self, chosen: SerialSettings) -> None:
        deadline, last, count = time.monotonic() + chosen.timeout_s, b"", len(self._calibration)
        while time.monotonic() < deadline:
            last = self._next_line() or last
            if parse_line(last, count):
                return
        self._port.close()
        seen = f"the last was {last[:60]!r}" if last else "check the baud rate, and that it sends without being asked"
        raise InputError(
            f"sensors.settings.port: {chosen.port} sent no line with one number for each of the {count} channels "
            f"in {chosen.timeout_s:g} s; {seen}"
        )


def _calibration(chosen: SerialSettings, channels: Sequence[str]) -> list[tuple[float, float]]:
    for key, value in (("scale", chosen.scale), ("offset", chosen.offset)):
        require_channels(value if isinstance(value, dict) else (), channels, key)
    return list(
        zip(
            per_joint(chosen.scale, channels, "scale", 1.0),
            per_joint(chosen.offset, channels, "offset", 0.0),
            strict=True,
        )
    )
