"""What a sensor driver is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rtctl_safety.errors import InputError


class Sensor(ABC):
    """Found through the entry point group `rtctl.sensors`."""

    may_stop = True  # False where another device could take its place unseen, and report a stop button as released

    @abstractmethod
    def __init__(self, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        """Check the settings, raising InputError, and open the device. Paths are relative to `folder`."""

    @classmethod  # noqa: B027
    def preview(cls, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        """Optional. Check the settings without opening the device."""

    @abstractmethod
    def read(self) -> tuple[float, Sequence[float]]:
        """Wait for the next sample. Returns its time in seconds on any steady clock, and a value for each channel.

        An OSError means that the device has gone. Its signals then fall silent.
        """


def require_channels(names: Iterable[str], channels: Sequence[str], key: str) -> None:
    for name in names:
        if name not in channels:
            raise InputError(f"sensors.settings.{key}.{name} is not one of the channels: {', '.join(channels)}")
