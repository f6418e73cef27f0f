"""All that it takes to start a rig, whatever kind of experiment runs on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from rtctl.config.experiment import LinkSettings
from rtctl.config.signals import SensorSettings
from rtctl.realtime.control.settings import ControllerSettings
from rtctl_drivers.driver import Description
from rtctl_safety.limits import Limits


@dataclass(frozen=True)
class Setup:
    folder: Path  # that the driver's and the sensors' paths are relative to
    driver: dict[str, Any] | None
    link: LinkSettings | None
    sensors: Sequence[SensorSettings]
    wanted: Description
    signal_names: Sequence[str]
    first_pose: list[float]
    limits: Limits
    controller_settings: ControllerSettings
    plan_rows: int
    gain_rows: int


class Runnable(Protocol):
    @property
    def setup(self) -> Setup: ...
