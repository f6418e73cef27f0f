"""The eight bytes of MIT mode. Each field spans plus or minus a range that the firmware fixes and never sends."""

from typing import NamedTuple

POSITION_BITS, OTHER_BITS = 16, 12
ENABLE, DISABLE, CLEAR_ERROR = (b"\xff" * 7 + bytes([last]) for last in (0xFC, 0xFD, 0xFB))


class State(NamedTuple):
    position: int  # a count, which wraps
    velocity: float


def count_size(span: float, bits: int) -> float:
    return 2 * span / (2**bits - 1)


def encode_torque(torque: float, torque_range: float) -> bytes:
    """Position and velocity targets of zero with no gain on either: the loop's feedback is all in `torque`."""
    count = round((torque + torque_range) / count_size(torque_range, OTHER_BITS))
    return b"\x7f\xff\x7f\xf0\x00\x00" + min(max(count, 0), 2**OTHER_BITS - 1).to_bytes(2)


def decode_state(reply: bytes, velocity_range: float) -> State:
    velocity = int.from_bytes(reply[3:5]) >> 4
    return State(int.from_bytes(reply[1:3]), velocity * count_size(velocity_range, OTHER_BITS) - velocity_range)
