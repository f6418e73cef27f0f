"""The commands that set up this computer."""

from pathlib import Path


def keys(folder: Path) -> None:
    """Generate the CURVE keys that a link beyond loopback needs."""
    from rtctl_drivers.sockets import generate_keys

    generate_keys(folder)
    print(f"Keys are in {folder}. Name that folder in link.keys, and keep the .key_secret files private.")


COMMANDS = (keys,)
