"""How results look at a terminal."""

import json
from typing import Any


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(["", *map(str.ljust, row, widths)]).rstrip())


def figure(value: float | None, scale: float = 1.0) -> str:
    return "-" if value is None else f"{value * scale:.3g}"
