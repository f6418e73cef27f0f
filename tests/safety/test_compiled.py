import numpy as np

from rtctl_safety.compiled import REAL, WHOLE, blank, record


def test_a_record_is_packed_little_endian_and_writes_through():
    table = np.zeros(1, record(count=WHOLE, size=REAL))
    table[0].count, table[0].size = 1, 2.0
    assert table.tobytes() == bytes.fromhex("0100000000000000 0000000000000040")
    assert blank(table.dtype).item() == (0, 0.0)
