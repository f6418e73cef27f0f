"""How results look at a terminal."""

import json
from typing import Any


def print_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def figure(value: float | None, scale: float = 1.0) -> str:
    return "-" if value is None else f"{value * scale:.3g}"
