"""Text files as lines and cells."""

import csv
import pickle
import re
from pathlib import Path

import webencodings

from rtctl.motion.size import MAX_SAMPLES, check_size
from rtctl_safety.errors import InputError

# None stands for any run of spaces and tabs.
Separator = str | None
_TEXT_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".dat", ".log", ".json", ".mot", ".sto", ".trc", ".yaml", ".yml", ".bvh"}
_OPEN_CELL = re.compile(r'(^|[,;|\t])"([^"]|"")*$')
_REMARK = re.compile(r"\s*(```|#(?!N/A|[A-Z/0]+[!?]|#+[,;\t]))")


def read_text(path: Path) -> str:
    content = path.read_bytes()
    text, _ = webencodings.decode(content, "utf-8")
    if "\0" in text:
        if kind := _binary_kind(path, content):
            raise InputError(f"{path}: it is {kind}, which rtctl does not read; export the motion from it as CSV")
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: binary data where text belongs; save the file as UTF-8 text")
    return text


def _binary_kind(path: Path, content: bytes) -> str | None:
    """None for what is meant to be text."""
    import filetype

    if content[:1] == pickle.PROTO:
        return "a Python pickle"
    if known := filetype.guess(content):
        return f"a binary .{known.extension} file ({known.mime})"
    return None if path.suffix.lower() in _TEXT_SUFFIXES else f"a binary {path.suffix} file"


def read_lines(path: Path) -> list[str]:
    """The last line is empty if the file ends with a line break."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    check_size(path, text.count("\n"), MAX_SAMPLES, "lines")
    return text.split("\n")


def join_quoted_lines(lines: list[str]) -> list[str]:
    """Put a cell with line breaks on its row's first line. The others stay, empty, to keep the numbering."""
    unbalanced = (index for index, line in enumerate(lines) if '"' in line and line.count('"') % 2)
    for first in unbalanced:
        if _OPEN_CELL.search(lines[first]) and (last := next(unbalanced, None)) is not None:
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)
    return lines


def split_cells(line: str, separator: Separator) -> list[str]:
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(separator)]
    line = line if separator else line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))]


def is_row(line: str) -> bool:
    """Not blank, a comment, or the fence around a pasted table. A row may open with a spreadsheet's #N/A."""
    return line[:1].isdigit() or not (is_blank(line) or _REMARK.match(line))


def is_blank(line: str) -> bool:
    """Spreadsheets save an empty row as its separators."""
    return not line.strip(' \t,;|"\xa0\x1a')
