"""Finds the experiments that ship with rtctl."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def example(name: str) -> Path:
    """A wheel carries `configs` inside the package, and a checkout beside it."""
    packaged = _PACKAGE / "configs"
    return (packaged if packaged.is_dir() else _PACKAGE.parent / "configs") / name
