"""Which code runs, and on what."""

import functools
import hashlib
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import rtctl_drivers
import rtctl_native
import rtctl_safety

LEARNER = "3"  # raise it whenever the same trials would lead to other decisions
_NUMERICAL = ("numpy", "scipy", "numba", "llvmlite", "mujoco")
_PACKAGE = Path(__file__).parents[1]


def missing(why: str) -> dict[str, str]:
    """Stands in a receipt for what is not known."""
    return {"missing": why}


def provenance() -> dict[str, Any]:
    host = {"name": platform.node(), "system": platform.system(), "release": platform.release()}
    return {"source": source(), "versions": _versions(), "host": host, "arithmetic": arithmetic()}


@functools.cache
def arithmetic() -> dict[str, str]:
    """All that may change the last bit of a result."""
    from llvmlite import binding

    features = hashlib.sha256(binding.get_host_cpu_features().flatten().encode()).hexdigest()[:12]
    processor = f"{platform.machine()} {binding.get_host_cpu_name()} {features}"
    return {"processor": processor, "libc": " ".join(platform.libc_ver())} | {n: _versions()[n] for n in _NUMERICAL}


@functools.cache
def source() -> dict[str, Any]:
    """The hash also tells two edits of one revision apart."""
    content = hashlib.sha256()
    for package in (
        _PACKAGE,
        *(Path(part.__file__ or "").parent for part in (rtctl_drivers, rtctl_safety, rtctl_native)),
    ):
        for file in sorted(package.rglob("*.py")):
            content.update(file.read_bytes())
    revision, changes = _git("rev-parse", "HEAD"), _git("status", "--porcelain")
    unknown = missing("rtctl does not run from a Git checkout, or Git cannot read it")
    dirty = unknown if changes is None else bool(changes)
    return {"revision": revision or unknown, "dirty": dirty, "sha256": content.hexdigest()}


@functools.cache
def _versions() -> dict[str, str]:
    names = ("rtctl", *_NUMERICAL, "pyzmq", "mcap")
    return {"python": platform.python_version(), "learner": LEARNER} | {name: version(name) for name in names}


def _git(*arguments: str) -> str | None:
    if not (_PACKAGE.parent / ".git").exists():  # or Git would describe the project that rtctl is installed in
        return None
    try:
        command = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
