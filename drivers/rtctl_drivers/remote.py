"""The `[driver]` table of a rig whose driver another computer serves."""

from pathlib import Path
from typing import Literal

from rtctl_drivers.driver import Driver, DriverConfig
from rtctl_drivers.section import Section, read_section

REMOTE = "remote"


class RemoteSettings(Section):
    kind: Literal["remote"]


class Remote(Driver):
    """A driver that already runs at link.endpoint, as `rtctl driver serve` does.

    It stays abstract: its settings and its device are on the other computer.
    """

    @classmethod
    def preview(cls, config: DriverConfig) -> None:
        read_section(RemoteSettings, config.settings, Path(config.folder), "driver")
