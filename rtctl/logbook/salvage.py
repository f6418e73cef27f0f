"""Reads the rows that are still whole in a damaged database. The file itself is only copied."""

import hashlib
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rtctl.logbook.folder import DATABASE, new_database
from rtctl_drivers.messages import unpack

Row = dict[str, Any]

_TYPES = {"INTEGER": int, "REAL": float, "TEXT": str, "BLOB": bytes}
_JSON_COLUMNS = ("conditions", "metrics", "reasons", "figures")
_NEVER_EMPTY = ("facts", "commands", "decisions")
_PAGE_COUNT = slice(28, 32)  # in SQLite's header; zero tells it to go by the file's size
_ROWS_PER_PAGE = 1000  # more than a page of 4 KiB can hold


class Remains(NamedTuple):
    rows: dict[str, list[Row]]  # by table, in their order
    damaged: set[str]  # the tables that may have had more


def salvage(folder: Path) -> Remains:
    """The first page says where the tables begin. That is the same in every logbook, so a new one stands in for it."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, DATABASE)
        with closing(new_database(copy)) as empty:
            page = empty.execute("PRAGMA page_size").fetchone()[0]
            tables = [name for (name,) in empty.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        first_page, least = bytearray(copy.read_bytes()[:page]), copy.stat().st_size
        first_page[_PAGE_COUNT] = bytes(4)
        copy.write_bytes(b"")
        with suppress(FileNotFoundError):
            shutil.copyfile(folder / DATABASE, copy)
        whole_pages = copy.stat().st_size // page  # SQLite would read the rest of a cut one as zeros
        with copy.open("r+b") as file:
            file.truncate(whole_pages * page)
            file.truncate(max(whole_pages * page, least))
            file.write(first_page)
        with closing(sqlite3.connect(copy)) as database:
            database.row_factory = sqlite3.Row
            found = {table: _read_table(database, table) for table in tables}
    rows = {table: rows for table, (rows, _) in found.items()}
    return Remains(rows, {table for table, (_, is_whole) in found.items() if not is_whole})


def _read_table(database: sqlite3.Connection, table: str) -> tuple[list[Row], bool]:
    """Row by row, since a scan ends at the first bad page. Also whether that was all."""
    columns = database.execute(f"PRAGMA table_info({table})").fetchall()
    rows, is_whole, place, failures = [], False, 0, 0
    with suppress(sqlite3.DatabaseError):  # a damaged page may hide rows without raising an error
        is_whole = database.execute(f"PRAGMA integrity_check({table})").fetchone()[0] == "ok"
    while failures < _ROWS_PER_PAGE:
        try:
            row = database.execute(f"SELECT rowid AS place, * FROM {table} WHERE rowid >= ? LIMIT 1", [place])
            if (found := row.fetchone()) is None:
                break
            plain = dict(found)
            place = max(place, plain.pop("place"))
            _require_sound(plain, columns)
            rows.append(plain)
            failures = 0
        except (sqlite3.DatabaseError, ValueError):
            is_whole, failures = False, failures + 1
        place += 1
    return rows, is_whole and bool(rows or table not in _NEVER_EMPTY)


def _require_sound(row: Row, columns: list[sqlite3.Row]) -> None:
    for column in columns:
        value, may_be_null = row[column["name"]], not (column["notnull"] or column["pk"])
        if not (isinstance(value, _TYPES[column["type"]]) or (value is None and may_be_null)):
            raise ValueError("it is a row of another table")
        if column["name"] in _JSON_COLUMNS:
            json.loads(str(value))
        elif _has_blanked_text(unpack(value) if isinstance(value, bytes) else value):
            raise ValueError("a part of it has been overwritten")
    if "feedforward" in row and hashlib.sha256(row["feedforward"]).hexdigest() != row["sha256"]:
        raise ValueError("the command fails its hash")


def _has_blanked_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_blanked_text, [*value, *value.values()] if isinstance(value, dict) else value))
    return isinstance(value, str) and "\0" in value
