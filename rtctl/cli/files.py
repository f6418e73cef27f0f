"""The commands that read users' files."""

from pathlib import Path

from rtctl.cli.output import figure, print_json
from rtctl.cli.reading import AS_IT_SAYS, Reading


def inspect(
    file: Path,
    *,
    reading: Reading = AS_IT_SAYS,
    json: bool = False,
) -> None:
    """Say what a motion file holds."""
    from rtctl.motion import describe

    found = describe(file, **vars(reading))
    if json:
        print_json(found)
        return
    span = "with no time; give --sample-rate-hz" if found["duration_s"] is None else f"over {found['duration_s']:g} s"
    print(f"{found['samples']} samples {span}")
    for channel in found["channels"]:
        print(f"  {channel['name']}: {figure(channel['min'])} to {figure(channel['max'])} {channel['unit'] or ''}")


def cycles(
    file: Path,
    *,
    channel: str,
    out: Path | None = None,
    reading: Reading = AS_IT_SAYS,
    json: bool = False,
) -> None:
    """Find the repetitions in a recording.

    Parameters
    ----------
    channel
        The column that shows them best, such as a vertical ground force or a knee angle.
    out
        Write the mean of the valid cycles here, every channel of it, as a CSV that loads as a reference.
    """
    from rtctl.evidence.analysis.repetitions import repetitions

    found = repetitions(file, channel, out, **vars(reading))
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
