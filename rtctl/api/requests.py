"""What a client may ask."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from rtctl.people.remarks import MAX_CHARACTERS
from rtctl_safety.errors import InputError

Index = Annotated[int, Field(ge=0, lt=2**62)]
Anyones = Literal["stop", "state", "heartbeat", "recent", "proposal", "take_control", "note"]
Readings = Literal["about", "scene", "history", "trial", "change", "plant"]
Controls = Literal[
    "release_control", "arm", "run", "pause", "approve", "reject", "outcome", "review", "rollback", "promote", "reset"
]


class Request(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    do: Literal[Anyones, Readings, Controls]
    id: int | None = None
    client: Annotated[str, Field(max_length=64)] = ""
    seen: FiniteFloat = 0.0  # the stamp of the state that the client acted on
    trials: Annotated[int, Field(ge=1, le=10**6)] = 1
    trial: Index | None = None
    command: Index | None = None
    on: bool = True
    text: Annotated[str, Field(max_length=MAX_CHARACTERS)] = ""
    values: list[FiniteFloat] = Field(default_factory=list)
    known: dict[Literal["trials", "decisions", "commands", "notes"], Index] = Field(default_factory=dict)

    @classmethod
    def read(cls, message: Any) -> Self:
        try:
            return cls.model_validate(message)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
