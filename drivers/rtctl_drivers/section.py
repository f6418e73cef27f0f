"""What every table of an experiment file has in common."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from rtctl_safety.errors import InputError


class Section(BaseModel):
    """Strict, because pydantic would otherwise take `true`, `"5"` or `inf` as a limit."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


def _beside_the_experiment(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("should be a path in quotes")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / Path(value).expanduser()


FilePath = Annotated[Path, BeforeValidator(_beside_the_experiment)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
SomeSection = TypeVar("SomeSection", bound=Section)


def read_section(kind: type[SomeSection], table: dict[str, Any], folder: Path, prefix: str = "") -> SomeSection:
    """Validate `table`, or raise one message that names the key. `prefix` is the table's own name."""
    try:
        return kind.model_validate(table, context={"folder": folder})
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, and a union fails once for each member.
        error = max(failure.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(_key(table, e["loc"]))))
        key = _key(table, error["loc"])
        if error["type"] == "missing":
            key.append(str(error["loc"][-1]))
            cause = "is missing"
        elif error["type"] == "extra_forbidden":
            near = difflib.get_close_matches(key[-1], _keys_of(kind), n=1)
            cause = "is not a known key" + (f"; did you mean {near[0]}?" if near else "")
        else:
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
            cause += "" if isinstance(error["input"], dict) else f", not {error['input']!r}"
        raise InputError(f"{'.'.join(filter(None, [prefix, *key]))} {cause}".strip()) from None


def _key(table: Any, location: tuple[str | int, ...]) -> list[str]:
    """The parts of `location` that the user wrote, without pydantic's names for the members of a union."""
    key = []
    for part in location:
        if (isinstance(table, dict) and part in table) or (isinstance(table, list) and isinstance(part, int)):
            key.append(str(part))
            table = table[part]  # type: ignore[index]
    return key


def _keys_of(kind: Any) -> list[str]:
    if isinstance(kind, type) and issubclass(kind, Section):
        fields = kind.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys_of(field.annotation))]
    return [key for member in get_args(kind) for key in _keys_of(member)]


def per_joint(value: Any, names: Sequence[str], key: str, default: Any = None) -> list[Any]:
    """A per-joint value is one value, or a table by joint name; `default` is one value or one per joint."""
    defaults = default if isinstance(default, list) else [default] * len(names)
    if not isinstance(value, dict):
        return defaults if value is None else [value] * len(names)
    for name in value:
        if name not in names:
            raise InputError(f"{key}.{name} is not one of the joints it applies to: {', '.join(names)}")
    return [value.get(name, fallback) for name, fallback in zip(names, defaults, strict=True)]
