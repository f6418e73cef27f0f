"""The examples in configs/, each wired to emulated actuators."""

import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from tools.emulators.can_motors import CanMotors
from tools.emulators.servos import Servos

CONFIGS = Path(__file__).parents[2] / "configs"
EXAMPLES = {
    "can": CONFIGS / "can-leg" / "swing.toml",
    "current": CONFIGS / "dynamixel-arm" / "current.toml",
    "position": CONFIGS / "dynamixel-arm" / "position.toml",
}
Emulator = CanMotors | Servos


def emulate(example: str, folder: Path, keys: Mapping[str, Any] | None = None) -> tuple[Path, Emulator]:
    """Copy the example into `folder` with its port changed, and its dotted `keys`; None removes one."""
    source = EXAMPLES[example]
    shutil.copytree(source.parent, folder, dirs_exist_ok=True)
    experiment = tomllib.loads(source.read_text())
    for key, value in (keys or {}).items():
        *tables, last = key.split(".")
        table = experiment
        for name in tables:
            table = table.setdefault(name, {})
        table[last] = value
        if value is None:
            del table[last]
    driver, model = experiment["driver"], folder / experiment["model"]["file"]
    emulator: Emulator
    if example == "can":
        emulator = CanMotors(model, driver["joints"])
        driver |= {"interface": "slcan", "channel": emulator.port, "options": {"sleep_after_open": 0}}
    else:
        emulator = Servos(model, driver["joints"])
        driver["port"] = emulator.port
    (folder / source.name).write_text(tomli_w.dumps(experiment))
    return folder / source.name, emulator


def garble(reply: bytes) -> bytes:
    """Spoil one byte of the position."""
    at = 8 if reply.startswith(b"t") else -5
    return reply if len(reply) < 12 else reply[:at] + (b"Z" if reply[at] != ord("Z") else b"Y") + reply[at + 1 :]
