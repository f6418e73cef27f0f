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


def cycles(
    file: Path,
    *,
    channel: str,
    out: Path | None = None,
    time_column: str | None = None,
    time_unit: Literal["s", "ms", "us", "ns"] | None = None,
    sample_rate_hz: float | None = None,
    decimal: Literal[".", ","] | None = None,
    topic: str | None = None,
    json: bool = False,
) -> None:
    """Find the repetitions in a recording. The options for reading it are those of `inspect`.

    Parameters
    ----------
    channel
        The column that shows them best, such as a vertical ground force or a knee angle.
    out
        Write the mean of the valid cycles here, every channel of it, as a CSV that loads as a reference.
    """
    from rtctl.analysis.repetitions import repetitions

    reading = {"time_column": time_column, "time_unit": time_unit, "sample_rate_hz": sample_rate_hz}
    found = repetitions(file, channel, out, **reading, decimal=decimal, topic=topic)
    if json:
        print_json({"cycles": [cycle._asdict() for cycle in found]})
        return
    for cycle in found:
        verdict = "" if cycle.valid else f"  not valid: {cycle.reason}"
        print(f"at {cycle.start_s:9.3f} s for {cycle.duration_s:.3f} s{verdict}")
    valid = sum(cycle.valid for cycle in found)
    print(f"{valid} of {len(found)} cycles are valid" if found else f"{channel} shows no repetitions")


COMMANDS = (
    inspect,
    cycles,
)
