"""Figures as people read them, on a page or at a terminal."""

from collections.abc import Iterator
from typing import Any


def cell(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {cell(part)}" for name, part in value.items()) or "–"
    if isinstance(value, list):
        return ", ".join(map(cell, value)) or "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "–" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def flat(receipt: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in receipt.items():
        if isinstance(value, dict) and value and "missing" not in value:
            yield from ((f"{name}: {inner}", part) for inner, part in value.items())
        else:
            yield name, value


def column_names(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))
