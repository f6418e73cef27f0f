"""The MCAP file that holds a trial's ticks: one protobuf message for each, and named attachments."""

import ast
import errno
import functools
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel
from mcap.writer import CompressionType, Writer
from numpy.typing import NDArray

from rtctl.logbook.container import CHUNK_BYTES, RECORD_PREFIX, checked_records, stream_of
from rtctl.logbook.folder import sync
from rtctl.logbook.protobuf import MESSAGE_NAME, Rows, TickCodec
from rtctl_safety.errors import RunError

TOPIC = "/ticks"

# A killed writer loses less than either of these.
FLUSH_TICKS = 250
FLUSH_NS = 250_000_000

_MAX_SECONDS = 1e9  # keeps log times within 64 bits
_MESSAGE_HEADER = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time


class DamagedFile(RunError):
    """A tick file is unreadable, unfinished or altered."""


@dataclass(frozen=True, eq=False)
class TickFile:
    rows: Rows
    attachments: dict[str, bytes]
    start_ns: int


class TickWriter:
    """Writes a new tick file. An OSError closes it, and `salvage_ticks` then reads what is whole."""

    def __init__(self, path: Path, dtype: np.dtype[Any], start_ns: int) -> None:
        self._codec = TickCodec(dtype)
        schema = self._codec.schema()
        self._path = path
        self._start_ns = self._now_ns = self._flushed_ns = int(start_ns)
        self._ticks = self._flushed_ticks = 0
        self._file = path.open("xb")
        self._mcap = Writer(self._file, CHUNK_BYTES, CompressionType.LZ4, enable_data_crcs=True)
        with self._writing():
            self._mcap.start()
            schema_id = self._mcap.register_schema(MESSAGE_NAME, "protobuf", schema)
            # A protobuf schema cannot give the length of a repeated field, so the dtype goes beside it,
            # spelled as in a .npy header.
            metadata = {"dtype": repr(dtype.descr), "start_ns": str(self._start_ns)}
            self._channel = self._mcap.register_channel(TOPIC, "protobuf", schema_id, metadata)
            self._flush()

    def attach(self, name: str, data: bytes) -> None:
        """Store `data` at once. If a name is used twice, readers return the later one."""
        with self._writing():
            self._mcap.add_attachment(self._now_ns, self._now_ns, name, "application/octet-stream", data)
            self._flush()

    def append(self, rows: Rows, seconds: NDArray[np.float64]) -> None:
        """Add `rows`, taken `seconds` after the start. A row with no usable time gets that of the last."""
        if len(rows) != len(seconds):
            raise ValueError(f"{len(rows)} ticks came with {len(seconds)} times")
        messages = self._codec.encode(rows)
        with self._writing():
            for message, time in zip(messages, seconds.tolist(), strict=True):
                if 0 <= time < _MAX_SECONDS:
                    self._now_ns = self._start_ns + round(time * 1e9)
                self._mcap.add_message(self._channel, self._now_ns, message.tobytes(), self._now_ns, self._ticks)
                self._ticks += 1
                unflushed_ticks = self._ticks - self._flushed_ticks
                if unflushed_ticks >= FLUSH_TICKS or self._now_ns - self._flushed_ns >= FLUSH_NS:
                    self._flush()

    def finish(self) -> None:
        """Write the summary and close. On return, the file and its name are on the disk."""
        with self._writing():
            self._mcap.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
        sync(self._path.parent)

    def abandon(self) -> None:
        """Close, leaving the file as a kill would. Does nothing to a finished file."""
        with suppress(OSError):
            self._file.close()

    def _flush(self) -> None:
        self._mcap.flush()
        self._flushed_ticks = self._ticks
        self._flushed_ns = self._now_ns

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._file.closed:
            raise OSError(errno.EBADF, "the tick file is closed", str(self._path))
        try:
            yield
        except OSError:
            self.abandon()  # writing on after a gap would end in a file that only looks finished
            raise


def read_ticks(path: Path) -> TickFile:
    """Read a finished file, or raise `DamagedFile`."""
    contents = _Contents()
    try:
        contents.load(path)
        return contents.tick_file()
    except Exception as error:  # mcap, LZ4, ast and NumPy each have their own errors for bad bytes
        raise DamagedFile(f"{path}: cannot be read: {str(error) or 'a record is cut short'}") from error


def salvage_ticks(path: Path) -> TickFile | None:
    """Read the whole chunks and attachments before the first damage. None if there is no tick, or no file."""
    contents = _Contents()
    try:
        contents.load(path)
    except FileNotFoundError:
        return None
    except (OSError, MemoryError) as error:  # the ticks may be intact, so do not report them as absent
        raise DamagedFile(f"{path}: cannot be read: {error}") from error
    except Exception:
        pass
    return contents.tick_file() if contents.row_bytes else None


@functools.lru_cache(maxsize=8)
def _codec_of(spelled: str) -> TickCodec:
    return TickCodec(np.dtype(ast.literal_eval(spelled)))


class _Contents:
    """What has been read and checked so far."""

    def __init__(self) -> None:
        self.row_bytes = bytearray()
        self._attachments: dict[str, bytes] = {}
        self._codec: TickCodec | None = None
        self._start_ns = 0

    def load(self, path: Path) -> None:
        with path.open("rb") as file:
            for opcode, body in checked_records(file):
                if opcode == Opcode.CHUNK:
                    self._add_chunk(body)
                elif opcode == Opcode.ATTACHMENT:
                    attachment = Attachment.read(stream_of(body))
                    self._attachments[attachment.name] = attachment.data
                elif opcode == Opcode.CHANNEL and self._codec is None:  # no ticks: only the summary has it
                    self._declare(body)

    def tick_file(self) -> TickFile:
        rows = np.frombuffer(self.row_bytes, self._declared_codec().dtype)
        return TickFile(rows, self._attachments, self._start_ns)

    def _declare(self, body: bytes) -> None:
        channel = Channel.read(stream_of(body))
        if channel.topic != TOPIC or not {"dtype", "start_ns"} <= channel.metadata.keys() or self._codec:
            raise ValueError(f"its channel {channel.topic!r} was not written by rtctl")
        self._start_ns = int(channel.metadata["start_ns"])
        self._codec = _codec_of(channel.metadata["dtype"])

    def _declared_codec(self) -> TickCodec:
        if self._codec is None:
            raise ValueError(f"it has no {TOPIC} channel")
        return self._codec

    def _add_chunk(self, records: bytes) -> None:
        """A chunk is any declarations and then messages of one size, which are read as one table."""
        offset = 0
        while records[offset] != Opcode.MESSAGE:
            opcode, length = RECORD_PREFIX.unpack_from(records, offset)
            offset += RECORD_PREFIX.size + length
            if opcode == Opcode.CHANNEL:
                self._declare(records[offset - length : offset])
        codec = self._declared_codec()
        prefix = RECORD_PREFIX.pack(Opcode.MESSAGE, _MESSAGE_HEADER.size + codec.message_bytes)
        message_start = len(prefix) + _MESSAGE_HEADER.size
        table = np.frombuffer(bytearray(records), np.uint8, offset=offset)
        table = table.reshape(-1, message_start + codec.message_bytes)
        if table[:, : len(prefix)].tobytes() != prefix * len(table):
            raise ValueError("a chunk holds something other than ticks")
        _, sequence, _, _ = _MESSAGE_HEADER.unpack_from(records, offset + len(prefix))
        if sequence != len(self.row_bytes) // codec.dtype.itemsize:
            raise ValueError("a chunk is missing or out of order")
        self.row_bytes += codec.decode(table[:, message_start:])
