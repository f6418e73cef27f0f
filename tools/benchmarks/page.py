"""Markdown for the page of figures."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def figure(value: Any) -> str:
    """Three digits. A sample that never came is endless."""
    if isinstance(value, str | int):
        return f"{value:,}" if isinstance(value, int) else value
    if not math.isfinite(value):
        return "not run" if math.isnan(value) else "missed"
    return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")


def percentile(samples: Any, which: float) -> float:
    return float(np.percentile(samples, which, method="nearest"))


def spread(samples: Any, scale: float, *percentiles: float) -> list[float]:
    return [scale * percentile(samples, which) for which in percentiles]


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = ["| " + " | ".join(map(figure, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def targets(*rows: tuple[str, Any, bool]) -> str:
    """Each is the target in words, what was found, and whether that meets it."""
    return table(("Target", "Found", "Met"), ((*row[:2], "yes" if row[2] else "**no**") for row in rows))


def replace_section(page: Path, name: str, section: str) -> None:
    """What stands outside the row's two marks is written by hand, and kept."""
    marks = rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)"
    text, count = re.subn(marks, lambda _: section + "\n", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"{page} should have one pair of marks for {name}, not {count}")
    page.write_text(text, encoding="utf-8")
