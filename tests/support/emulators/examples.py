"""The examples in configs/, each wired to emulated actuators."""

import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from tests.support.emulators.can_motors import CanMotors
from tests.support.emulators.servos import Servos

CONFIGS = Path(__file__).parents[3] / "configs"
EXAMPLES = {
    "can": CONFIGS / "can-leg" / "swing.toml",
    "current": CONFIGS / "dynamixel-arm" / "current.toml",
    "position": CONFIGS / "dynamixel-arm" / "position.toml",
}
Emulator = CanMotors | Servos


def emulate(example: str, folder: Path, keys: Mapping[str, Any] | None = None) -> tuple[Path, Emulator]:
    """Copy the example into `folder`, with these keys changed and the emulator's port for its own."""
    source = EXAMPLES[example]
    path = shutil.copytree(source.parent, folder, dirs_exist_ok=True) / source.name
    experiment = rewrite(path, keys or {})
    kind = CanMotors if example == "can" else Servos
    emulator = kind(folder / experiment["model"]["file"], experiment["driver"]["joints"])
    slcan = {"driver.interface": "slcan", "driver.channel": emulator.port, "driver.options.sleep_after_open": 0}
    rewrite(path, slcan if example == "can" else {"driver.port": emulator.port})
    return path, emulator


def rewrite(path: Path, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys are dotted, and None removes one."""
    experiment = tomllib.loads(path.read_text())
    for key, value in keys.items():
        *tables, last = key.split(".")
        table = experiment
        for name in tables:
            table = table.setdefault(name, {})
        table[last] = value
        if value is None:
            del table[last]
    path.write_text(tomli_w.dumps(experiment))
    return experiment


def garble(reply: bytes) -> bytes:
    """Spoil one byte of the position."""
    at = 8 if reply.startswith(b"t") else -5
    return reply if len(reply) < 12 else reply[:at] + (b"Z" if reply[at] != ord("Z") else b"Y") + reply[at + 1 :]
