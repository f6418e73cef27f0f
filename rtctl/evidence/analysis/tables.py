"""Rows of figures as CSV or NPZ."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.evidence.analysis.cells import column_names
from rtctl.logbook.output import as_text, write_arrays, writing
from rtctl_safety.errors import InputError

Row = dict[str, Any]
SUFFIXES = (".csv", ".npz")


def write_rows(out: Path, rows: list[Row], logbook: Path | None = None) -> None:
    """By the suffix of `out`. What is not known is an empty cell in CSV, and NaN or empty text in NPZ."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"{out}: the name should end in {' or '.join(SUFFIXES)}")
    columns = {name: [row.get(name) for row in rows] for name in column_names(rows)}
    with writing(out, logbook) as path:
        if out.suffix.lower() == ".npz":
            write_arrays(path, {name: _array(cells) for name, cells in columns.items()})
            return
        with path.open("w", newline="", encoding="utf-8") as file:
            lines = [list(columns), *zip(*columns.values(), strict=True)]
            cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
            csv.writer(file, lineterminator="\n").writerows(cells)


def _array(cells: list[Any]) -> Any:
    if all(isinstance(cell, int | float | None) for cell in cells):
        return np.array([np.nan if cell is None else cell for cell in cells])
    return np.array(["" if cell is None else str(cell) for cell in cells])
