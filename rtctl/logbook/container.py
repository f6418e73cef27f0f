"""Walks the records of an MCAP file and checks every checksum on the way.

The mcap library parses each record. Its own readers do not check the CRCs of attachments or of the summary,
trust the size that a compressed chunk claims, and build a Python object for each message.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Chunk
from mcap.writer import MCAP0_MAGIC

RECORD_PREFIX = struct.Struct("<BQ")  # opcode, length of the body
CHUNK_BYTES = 2**20
MAX_CHUNK_BYTES = 8 * CHUNK_BYTES  # a chunk overshoots by its schema and its last message at most

_CRC_BYTES = 4
_DATA_RECORDS = {Opcode.CHUNK, Opcode.MESSAGE_INDEX, Opcode.ATTACHMENT, Opcode.DATA_END}


def checked_records(file: BinaryIO) -> Iterator[tuple[Opcode, bytes]]:
    """Yield each record's opcode and body; for a chunk, the records in it, decompressed.

    Chunks and attachments are checked before they are yielded, and all other bytes by the end.
    """
    size = os.fstat(file.fileno()).st_size
    if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
        raise ValueError("it does not start like an MCAP file")
    section_crc = zlib.crc32(MCAP0_MAGIC)
    expected = {Opcode.HEADER}  # a record with a damaged opcode must not be passed over
    while True:
        prefix = _read_exactly(file, RECORD_PREFIX.size, size)
        code, length = RECORD_PREFIX.unpack(prefix)
        if code not in expected:
            raise ValueError(f"the record at byte {file.tell() - len(prefix)} is of the wrong kind")
        opcode, body = Opcode(code), _read_exactly(file, length, size)
        if opcode == Opcode.HEADER:
            expected = _DATA_RECORDS
        if opcode == Opcode.FOOTER:
            _check_crc("the summary", zlib.crc32(prefix + body[:-_CRC_BYTES], section_crc), body)
            break
        if opcode == Opcode.DATA_END:
            _check_crc("the data section", section_crc, body)
            section_crc = 0
            expected = set(Opcode) - _DATA_RECORDS
            continue
        if opcode == Opcode.ATTACHMENT:
            _check_crc("an attachment", zlib.crc32(body[:-_CRC_BYTES]), body)
        section_crc = zlib.crc32(body, zlib.crc32(prefix, section_crc))
        yield opcode, _decompress(Chunk.read(stream_of(body))) if opcode == Opcode.CHUNK else body
    if file.read(len(MCAP0_MAGIC) + 1) != MCAP0_MAGIC:
        raise ValueError("it does not end like an MCAP file")


def stream_of(body: bytes) -> ReadDataStream:
    return ReadDataStream(BytesIO(body))


def _read_exactly(file: BinaryIO, count: int, file_size: int) -> bytes:
    if count > file_size - file.tell():
        raise ValueError(f"it ends inside the record at byte {file.tell()}")
    return file.read(count)


def _check_crc(part: str, crc: int, body: bytes) -> None:
    if body[-_CRC_BYTES:] != crc.to_bytes(_CRC_BYTES, "little"):
        raise ValueError(f"{part} fails its checksum")


def _decompress(chunk: Chunk) -> bytes:
    if chunk.compression != "lz4":
        raise ValueError(f"a chunk has compression {chunk.compression!r}, and rtctl writes only LZ4")
    # LZ4 allocates the size that the frame claims.
    if not 0 < lz4.frame.get_frame_info(chunk.data)["content_size"] <= MAX_CHUNK_BYTES:
        raise ValueError("a chunk claims an impossible size")
    records = lz4.frame.decompress(chunk.data)
    if zlib.crc32(records) != chunk.uncompressed_crc:
        raise ValueError("a chunk fails its checksum")
    return records
