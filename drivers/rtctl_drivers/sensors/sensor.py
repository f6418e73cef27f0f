"""What a sensor driver is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Sensor(ABC):
    """Found through the entry point group `rtctl.sensors`."""

    @abstractmethod
    def __init__(self, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        """Check the settings, raising InputError, and open the device. Paths are relative to `folder`."""

    @classmethod  # noqa: B027
    def preview(cls, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        """Optional. Check the settings without opening the device."""

    @abstractmethod
    def read(self) -> tuple[float, Sequence[float]]:
        """Wait for the next sample. Returns its time in seconds on any steady clock, and a value for each channel."""
