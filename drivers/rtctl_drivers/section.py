"""What every table of an experiment file has in common."""

import difflib
import os
import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from rtctl_safety.errors import InputError


class Section(BaseModel):
    """Strict, because pydantic would otherwise take `true`, `"5"` or `inf` as a limit."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


def _beside_the_experiment(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not value or "\0" in str(value):
        raise ValueError("should be a path in quotes")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / os.path.expanduser(value)  # noqa: PTH111 (pathlib's raises for a name like ~draft.csv)


FilePath = Annotated[Path, BeforeValidator(_beside_the_experiment)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
SomeSection = TypeVar("SomeSection", bound=Section)


def read_section(kind: type[SomeSection], table: dict[str, Any], folder: Path, prefix: str = "") -> SomeSection:
    """Validate `table`, or raise one message that names the key. `prefix` is the table's own name."""
    try:
        return kind.model_validate(table, context={"folder": folder})
    except ValidationError as failure:
        error = max(failure.errors(), key=lambda error: _relevance(table, error["type"], error["loc"]))
        key = _key(table, error["loc"])
        if error["type"] == "missing":
            key.append(str(error["loc"][-1]))
            cause = "is missing"
        elif error["type"] == "extra_forbidden":
            meant = _nearest(key, _keys_of(kind))
            cause = "is not a known key" + (f"; did you mean {meant}?" if meant else "")
        else:
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
            cause += "" if isinstance(error["input"], dict) else f", not {reprlib.repr(error['input'])}"
        raise InputError(f"{'.'.join(filter(None, [prefix, *key]))} {cause}".strip()) from None


def _relevance(table: Any, kind: str, location: tuple[str | int, ...]) -> tuple[bool, int, bool]:
    """A misspelt key also makes the right one missing, and a union fails once for each member."""
    return kind == "extra_forbidden", len(_key(table, location)), not kind.endswith("_type")


def _key(table: Any, location: tuple[str | int, ...]) -> list[str]:
    """The parts of `location` that the user wrote, without pydantic's names for the members of a union."""
    key = []
    for part in location:
        if (isinstance(table, dict) and part in table) or (isinstance(table, list) and isinstance(part, int)):
            key.append(str(part))
            table = table[part]  # type: ignore[index]
    return key


def _keys_of(kind: Any) -> list[tuple[str, ...]]:
    if isinstance(kind, type) and issubclass(kind, Section):
        fields = kind.model_fields.items()
        return [(name, *key) for name, field in fields for key in [(), *_keys_of(field.annotation)]]
    return [key for member in get_args(kind) for key in _keys_of(member)]


def _nearest(key: list[str], known: list[tuple[str, ...]]) -> str | None:
    """A key may be misspelt, or stand under the wrong table. One of its own table goes by its short name."""
    table = tuple(part for part in key[:-1] if not part.isdigit())
    spelt = {path[-1]: ".".join(path) for path in sorted(known, key=len, reverse=True)}  # the shallowest wins
    spelt |= {path[-1]: path[-1] for path in known if path[:-1] == table}
    return next((spelt[name] for name in difflib.get_close_matches(key[-1], spelt, n=1)), None)


def per_joint(value: Any, names: Sequence[str], key: str, default: Any = None) -> list[Any]:
    """A per-joint value is one value, or a table by joint name; `default` is one value or one per joint."""
    defaults = default if isinstance(default, list) else [default] * len(names)
    if not isinstance(value, dict):
        return defaults if value is None else [value] * len(names)
    for name in value:
        if name not in names:
            raise InputError(f"{key}.{name} is not one of the joints it applies to: {', '.join(names)}")
    return [value.get(name, fallback) for name, fallback in zip(names, defaults, strict=True)]
