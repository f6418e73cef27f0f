"""An experiment's table with some keys changed."""

import copy
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from rtctl_safety.errors import InputError

Table = dict[str, Any]


def with_changes(table: Table, changes: Table) -> Table:
    """`changes` has dotted keys, nested tables, or both."""
    changed = copy.deepcopy(table)
    for key, value in dotted(changes):
        *parents, name = key.split(".")
        place = changed
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise InputError(f"{key} cannot be set, as the experiment gives {parent} as one value")
        place[name] = value
    return changed


def dotted(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def parse_changes(assignments: Iterable[str]) -> Table:
    """Each is a line of TOML. A bare word stands for itself, since a shell removes the quotes."""
    changes: Table = {}
    for line in assignments:
        key, _, value = (part.strip() for part in line.partition("="))
        try:
            changes |= dotted(tomllib.loads(line))
        except tomllib.TOMLDecodeError as error:
            if not value.replace("-", "_").isidentifier():
                raise InputError(f"{line!r} should be KEY=VALUE, as in TOML: {error}") from error
            changes[key] = value
    return changes
