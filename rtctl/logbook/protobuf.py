"""Rows of a structured dtype as protobuf messages.

Every number is a double or an sfixed64 and is always present, so all messages of one dtype share one byte
template, and NumPy fills or reads it for many rows at once.
"""

from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from numpy.typing import NDArray

Rows = NDArray[np.void]
Messages = NDArray[np.uint8]  # one message in each row

PACKAGE = "rtctl"
MESSAGE_NAME = f"{PACKAGE}.Tick"
MAX_ROW_BYTES = 2**17  # enough for about a thousand joints

_NUMBER_BYTES = 8
_NUMBER_TYPES = {"<f8": FieldDescriptorProto.TYPE_DOUBLE, "<i8": FieldDescriptorProto.TYPE_SFIXED64}
_WIRE_FIXED64 = 1
_WIRE_LENGTH_PREFIXED = 2


class TickCodec:
    """Converts between rows of `dtype` and messages, bit for bit."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        if not dtype.names or not 0 < dtype.itemsize <= MAX_ROW_BYTES:
            raise ValueError(f"a tick must be a record of {_NUMBER_BYTES} to {MAX_ROW_BYTES} bytes")
        template, offsets = _lay_out(dtype)
        self.dtype = dtype
        self.message_bytes = len(template)
        self._template = np.frombuffer(template, np.uint8)
        self._offsets = np.array(offsets)
        self._framing = np.delete(np.arange(len(template)), self._offsets[:, None] + np.arange(_NUMBER_BYTES))

    def schema(self) -> bytes:
        """A FileDescriptorSet that defines `MESSAGE_NAME` and imports nothing."""
        files = FileDescriptorSet()
        file = files.file.add(name="rtctl/tick.proto", package=PACKAGE, syntax="proto2")
        file.message_type.append(_describe(self.dtype, MESSAGE_NAME))
        DescriptorPool().Add(file)  # refuses the field names that other readers would refuse
        return files.SerializeToString()

    def encode(self, rows: Rows) -> Messages:
        if rows.dtype != self.dtype or rows.ndim != 1:
            raise ValueError(f"ticks must be a 1-D array of {self.dtype}")
        messages = np.tile(self._template, (len(rows), 1))
        if len(rows):
            numbers = np.ascontiguousarray(rows).view("<u8").reshape(len(rows), -1)
            _number_at_each_byte(messages)[:, self._offsets] = numbers
        return messages

    def decode(self, messages: Messages) -> bytes:
        """The bytes of the rows that `messages` hold."""
        if (messages[:, self._framing] != self._template[self._framing]).any():
            raise ValueError("a tick does not match the declared fields")
        return _number_at_each_byte(messages)[:, self._offsets].tobytes()


def _number_at_each_byte(messages: Messages) -> NDArray[np.uint64]:
    """A view of the 64 bits that start at each byte. They move as integers, which keeps NaN payloads."""
    windows = np.lib.stride_tricks.sliding_window_view(messages, _NUMBER_BYTES, axis=1, writeable=True)
    return windows.view("<u8")[..., 0]


def _lay_out(record: np.dtype[Any]) -> tuple[bytes, list[int]]:
    """The message of an all-zero `record`, and where in it each number starts, in the record's order."""
    if record != np.dtype([(name, record[name]) for name in record.names or ()]):
        raise ValueError(f"a tick must be packed, which {record} is not")
    template = bytearray()
    offsets: list[int] = []
    for number, name in enumerate(record.names or (), start=1):
        field = record[name]
        if field.ndim > 1 or not (field.base.names or field.base.str in _NUMBER_TYPES):
            raise ValueError(f"field {name!r} must hold <f8, <i8 or records in at most one dimension")
        if field.base.names:
            body, body_offsets = _lay_out(field.base)
            prefix = _varint(number << 3 | _WIRE_LENGTH_PREFIXED) + _varint(len(body))
        else:
            body, body_offsets = bytes(_NUMBER_BYTES), [0]
            prefix = _varint(number << 3 | _WIRE_FIXED64)
        for _ in range(field.shape[0] if field.shape else 1):
            template += prefix
            offsets += [len(template) + offset for offset in body_offsets]
            template += body
    return bytes(template), offsets


def _describe(record: np.dtype[Any], full_name: str) -> DescriptorProto:
    message = DescriptorProto(name=full_name.rpartition(".")[2])
    for number, name in enumerate(record.names or (), start=1):
        element = record[name].base
        field = message.field.add(name=name, number=number)
        field.label = field.LABEL_REPEATED if record[name].shape else field.LABEL_OPTIONAL
        if element.names:
            nested_name = f"{full_name}.{name.title().replace('_', '')}Record"
            message.nested_type.append(_describe(element, nested_name))
            field.type = field.TYPE_MESSAGE
            field.type_name = f".{nested_name}"
        else:
            field.type = _NUMBER_TYPES[element.str]
    return message


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
