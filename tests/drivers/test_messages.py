import contextlib
import math

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_drivers.messages import pack, unpack
from rtctl_safety.limits import Limits, find_flaw
from tests.safety.rigs import leg, on_a_slide

LIMITS = on_a_slide(leg(), 0)
PACKED = pack(LIMITS._asdict())


@pytest.mark.parametrize(
    "array",
    [np.array([math.nan, -0.0, math.inf]), np.zeros((0, 3)), np.arange(6).reshape(2, 3).T, np.arange(9.0)[::2]],
)
def test_an_array_travels_bit_for_bit_and_can_be_written_to(array):
    back = unpack(pack({"table": array}))["table"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.writeable


def test_limits_come_back_as_records():
    back = Limits(**unpack(PACKED))
    assert [part.tobytes() for part in back] == [part.tobytes() for part in LIMITS]
    assert back.chain[0].axis.x == 1
    assert find_flaw(back) is None


def test_numpy_numbers_become_plain_ones_and_other_objects_are_refused():
    assert msgpack.unpackb(pack([np.int64(3), np.float32(0.5), np.True_])) == [3, 0.5, True]
    with pytest.raises(TypeError, match="cannot pack set"):
        pack({1})


@pytest.mark.parametrize(
    "change",
    [
        {"layout": "O"},
        {"layout": [["field", "O"]]},
        {"layout": [["field", "<f8", [2**62]]]},
        {"layout": "no such type"},
        {"layout": []},
        {"layout": 5},
        {"shape": [2]},
        {"shape": [2**63]},
        {"shape": "wide"},
        {"bytes": b"short"},
        {"bytes": None},
    ],
)
def test_an_array_that_lies_about_itself_is_malformed(change):
    with pytest.raises(ValueError, match="malformed message"):
        unpack(msgpack.packb({"layout": "<f8", "shape": [1], "bytes": bytes(8)} | change))


@pytest.mark.parametrize(
    "data", [b"", b"\xc1", b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", PACKED[:-1], PACKED + b"0"], ids=len
)
def test_cut_padded_bottomless_and_boastful_messages_are_malformed(data):
    with pytest.raises(ValueError, match="malformed message"):
        unpack(data)


@given(st.binary(max_size=64), st.integers(0, len(PACKED)))
def test_arbitrary_bytes_raise_nothing_but_value_error(data, place):
    for message in (data, PACKED[:place] + data + PACKED[place + len(data) :]):
        with contextlib.suppress(ValueError):
            assert pack(unpack(pack(unpack(message)))) == pack(unpack(message))
