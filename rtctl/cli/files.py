"""The commands that read users' files."""

import math
from pathlib import Path
from typing import Literal

from rtctl.cli.output import figure, print_json
from rtctl_safety.errors import InputError


def inspect(
    file: Path,
    *,
    time_column: str | None = None,
    time_unit: Literal["s", "ms", "us", "ns"] | None = None,
    sample_rate_hz: float | None = None,
    decimal: Literal[".", ","] | None = None,
    topic: str | None = None,
    json: bool = False,
) -> None:
    """Say what a motion file holds. The options settle what it leaves open, like the keys of [reference]."""
    from rtctl.motion import describe

    if sample_rate_hz is not None and not 0 < sample_rate_hz < math.inf:
        raise InputError(f"--sample-rate-hz should be greater than 0, not {sample_rate_hz:g}")
    found = describe(
        file,
        time_column=time_column,
        time_unit=time_unit,
        sample_rate_hz=sample_rate_hz,
        decimal=decimal,
        topic=topic,
    )
    if json:
        print_json(found)
        return
    print(f"{found['samples']} samples over {found['duration_s']:g} s")
    for channel in found["channels"]:
        print(f"  {channel['name']}: {figure(channel['min'])} to {figure(channel['max'])} {channel['unit'] or ''}")


COMMANDS = (inspect,)
