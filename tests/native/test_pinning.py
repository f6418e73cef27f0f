import gc
import sys
from typing import NamedTuple

import numpy as np
import pytest

from rtctl_native.kernels import kernel, solver
from rtctl_native.pinning import pin
from rtctl_safety.compiled import REAL, Record, Vector, blank, record


class Tally(NamedTuple):
    head: Record
    values: Vector
    step: float


def add(tally):
    tally.head.total += tally.step * tally.values[-1]
    return tally.head.total


add_in_kernel = kernel(add)


def new_tally(size, step):
    return Tally(blank(record(total=REAL)), np.ones(size), step)


def test_a_kernel_sees_each_pinned_tuples_own_live_memory():
    first, second = new_tally(1, 1.0), new_tally(5, 2.0)
    pins = pin(first), pin(second)
    assert [add_in_kernel(pinned) for pinned in pins] == [1.0, 2.0]
    second.values[-1] = 10.0
    assert [add_in_kernel(pinned) for pinned in pins] == [2.0, 22.0]
    assert (first.head.total, add_in_kernel(second)) == (2.0, 42.0)


def test_a_pin_is_unpacked_only_once():
    pinned = pin(tally := new_tally(1, 1.0))
    add_in_kernel(pinned)
    pinned.fields = new_tally(1, 100.0)
    assert add_in_kernel(pinned) == tally.head.total == 2.0


def test_a_pin_keeps_its_memory_alive_and_leaks_no_reference():
    pinned = pin(new_tally(100_000, 1.0))
    gc.collect()
    counts = [sys.getrefcount(part) for part in (pinned.address, pinned.fields, *pinned.fields[:2])]
    assert [add_in_kernel(pinned) for _ in range(3)] == [1.0, 2.0, 3.0]
    assert [sys.getrefcount(part) for part in (pinned.address, pinned.fields, *pinned.fields[:2])] == counts


def test_code_that_counts_references_refuses_a_pin():
    with pytest.raises(TypeError, match="only a kernel"):
        solver(add)(pin(new_tally(1, 1.0)))
