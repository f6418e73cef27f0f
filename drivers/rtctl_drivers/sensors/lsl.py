"""A Lab Streaming Layer stream, with its source's own timestamps."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pylsl
from pydantic import Field
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from rtctl_drivers.section import Positive, Section, read_section
from rtctl_drivers.sensors.sensor import Sensor, require_channels
from rtctl_safety.errors import InputError

SEARCH_S = 1.0  # the library's advice, for every stream on a network to answer


class LslSettings(Section):
    name: str
    source_id: str | None = None
    columns: dict[str, str | Annotated[int, Field(ge=0)]] = Field(default_factory=dict)  # a label, or an index
    timeout_s: Annotated[Positive, Field(le=60)] = 5.0


class LslStream(Sensor):
    """A Lab Streaming Layer stream."""

    may_stop = False  # anyone on the network can offer a stream under any name

    def __init__(self, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        chosen = _read_settings(settings, channels, folder)
        found = _find_stream(chosen)
        if found.channel_format() == pylsl.cf_string:
            raise InputError(f"sensors.settings.name: the stream {chosen.name!r} carries text, not numbers")
        # A source that came back would have another clock, so a lost stream stays lost.
        self._inlet = pylsl.StreamInlet(found, max_buflen=1, max_chunklen=1, recover=False)
        try:
            labels = _labels(self._inlet.info(chosen.timeout_s))
        except (LostError, LslTimeoutError):
            raise InputError(
                f"sensors.settings.name: the stream {chosen.name!r} does not accept a connection"
            ) from None
        self._columns = [_column(name, chosen.columns.get(name, name), labels) for name in channels]

    @classmethod
    def preview(cls, settings: dict[str, Any], channels: Sequence[str], folder: Path) -> None:
        _read_settings(settings, channels, folder)

    def read(self) -> tuple[float, Sequence[float]]:
        """The first call subscribes, so that no sample waits for the host."""
        values = None
        try:
            while values is None:
                values, stamp = self._inlet.pull_sample(timeout=1.0)
        except LostError as error:
            raise ConnectionError("the stream's source has gone") from error
        return stamp, [values[column] for column in self._columns]


def _read_settings(settings: dict[str, Any], channels: Sequence[str], folder: Path) -> LslSettings:
    chosen = read_section(LslSettings, settings, folder, "sensors.settings")
    require_channels(chosen.columns, channels, "columns")
    return chosen


def _find_stream(chosen: LslSettings) -> Any:
    """Two rigs in one laboratory may use the same name, and the first to answer could be the other's."""
    deadline = time.monotonic() + chosen.timeout_s
    while True:
        streams = pylsl.resolve_streams(SEARCH_S)
        fitting = [one for one in streams if one.name() == chosen.name and chosen.source_id in (None, one.source_id())]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise InputError(f"sensors.settings.source_id must tell these streams apart: {_list(fitting)}")
        if time.monotonic() > deadline:
            source = f" from {chosen.source_id!r}" if chosen.source_id is not None else ""
            raise InputError(
                f"sensors.settings.name: there is no stream {chosen.name!r}{source}; found {_list(streams)}"
            )


def _list(streams: Sequence[Any]) -> str:
    return ", ".join(sorted(f"{one.name()!r} from {one.source_id()!r}" for one in streams)) or "none"


def _labels(description: Any) -> list[str | None]:
    """Labels count only if there is one for each channel."""
    labels, count = description.get_channel_labels() or [], description.channel_count()
    return labels if len(labels) == count else [None] * count


def _column(name: str, wish: str | int, labels: list[str | None]) -> int:
    if isinstance(wish, int) and wish < len(labels):
        return wish
    if isinstance(wish, str) and labels.count(wish) == 1:
        return labels.index(wish)
    known = ", ".join(label for label in labels if label) or "none"
    raise InputError(
        f"sensors.settings.columns.{name} should be an index from 0 to {len(labels) - 1}, or a label that the stream "
        f"has once, not {wish!r}; its labels are {known}"
    )
