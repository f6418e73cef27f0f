"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "nan", "-nan", "-nan(ind)"}
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\u2019": "'"})
# One to three digits, a mark, three digits: a thousand and something, or one and a bit.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def parse_number(cell: str, decimal: str, grouped: bool = False) -> float | None:
    """The cell's value, NaN if it is marked as missing, or None if it is not a number.

    The mark that is not `decimal` may group thousands if `grouped` says so, or where the cell has both.
    """
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    other = "," if decimal == "." else "."
    if other in cell or " " in cell or "'" in cell:
        marks = " '" + (other if grouped or decimal in cell else "")
        if not re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+([{decimal}]\d*)?", cell):
            return None
        cell = re.sub(f"[{marks}]", "", cell)
    if cell.lower() in _MISSING:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    values = (parse_number(cell, decimal) for decimal in ".,")
    return any(value is not None and not math.isnan(value) for value in values)


def decimal_mark(cells: Iterable[str]) -> tuple[str, str | None]:
    """The decimal mark of the first cell that shows it, or else a cell that could be read either way."""
    suspect = None
    for cell in cells:
        if ("," in cell or "." in cell) and is_number(cell):
            if not _EITHER_WAY.fullmatch(cell):
                return ("," if cell.rfind(",") > cell.rfind(".") else "."), None
            if "," in cell:
                suspect = suspect or cell
    return ".", suspect
