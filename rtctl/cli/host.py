"""The commands that set up this computer."""

from pathlib import Path

from rtctl.cli.output import print_json


def doctor(*, seconds: float = 1.5, rate_hz: float | None = None, json: bool = False) -> int:
    """Measure this computer's timing, and say which rate it holds and how to improve it. Nothing moves.

    Parameters
    ----------
    seconds
        How long to run each rate. Rare stalls show only in a long run.
    rate_hz
        Measure only this rate.
    json
        Print the findings as JSON.
    """
    from rtctl.workflows.doctor.examine import examine

    found = examine(seconds, rate_hz)
    if json:
        print_json(found)
        return 0 if found["holds_hz"] else 1
    print("rate Hz  lateness µs (p99)  round trip µs (p99)   missed  longest gap ms  holds")
    for rate in found["rates"]:
        lateness, round_trip = (
            f"{1e6 * rate[f'{what}_median_s']:.1f} ({1e6 * rate[f'{what}_p99_s']:.0f})"
            for what in ("lateness", "round_trip")
        )
        print(
            f"{rate['rate_hz']:7g}  {lateness:>17}  {round_trip:>19}  {rate['missed_share']:7.2%}  "
            f"{1e3 * rate['longest_gap_s']:14.1f}  {'yes' if rate['holds'] else 'no'}"
        )
    held = f"{found['holds_hz']:g} Hz" if found["holds_hz"] else "none of these rates"
    print(f"Over {seconds:g} s on core {found['core']}, this computer held {held}. A driver's own work comes on top.")
    for line in found["advice"]:
        print(f"- {line}")
    return 0 if found["holds_hz"] else 1


def keys(folder: Path) -> None:
    """Generate the CURVE keys that a link beyond loopback needs."""
    from rtctl_drivers.sockets import generate_keys

    generate_keys(folder)
    print(f"Keys are in {folder}. Name that folder in link.keys, and keep the .key_secret files private.")


COMMANDS = (doctor, keys)
