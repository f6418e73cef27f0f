"""A sensor driver that plays a recording in real time, to try a rig's pacing without a person."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from rtctl.config.reading import TimeUnit
from rtctl.motion.read import read_recording
from rtctl_drivers.section import FilePath, Section, read_section
from rtctl_drivers.sensors.sensor import Sensor
from rtctl_safety.errors import InputError


class PlayerSettings(Section):
    file: FilePath
    columns: dict[str, str] = Field(default_factory=dict)  # channel to column, where they differ
    time_unit: TimeUnit | None = None
    repeat: bool = False


class Player(Sensor):
    """A recorded file, played back as a sensor.

    After the last sample it falls silent, as a sensor that is unplugged does, unless it is to repeat.
    """

    def __init__(self, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        chosen = read_section(PlayerSettings, settings, folder, "sensors.settings")
        try:
            recording = read_recording(chosen.file, time_unit=chosen.time_unit)
        except InputError as error:
            raise InputError(str(error).replace("reference.time_unit", "sensors.settings.time_unit")) from error
        if len(recording.time) < 2:
            raise InputError(f"{chosen.file}: one sample is too few to play")
        self._values = np.column_stack([recording.channel(chosen.columns.get(name, name)).values for name in channels])
        self._times, self._repeat = recording.time - recording.time[0], chosen.repeat
        self._length = self._times[-1] + float(np.median(np.diff(self._times)))
        self._played, self._began = 0, 0.0

    @classmethod
    def preview(cls, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        cls(settings, channels, folder)

    def read(self) -> tuple[float, Sequence[float]]:
        self._began = self._began or time.monotonic()
        rounds, row = divmod(self._played, len(self._times))
        while rounds and not self._repeat:
            time.sleep(60)
        self._played += 1
        due = rounds * self._length + self._times[row]
        time.sleep(max(0.0, self._began + due - time.monotonic()))
        return due, self._values[row]
