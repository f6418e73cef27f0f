import time

import numba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_drivers.pacer import new_pacer, next_tick, wait_for_tick


def head_at(origin, period):
    head = new_pacer(period).head
    head.origin = origin
    return head


def test_deadlines_do_not_drift_with_the_work_done():
    head, now = head_at(1e6, 0.001), 1e6
    for tick in range(1, 5000):
        deadline = next_tick(head, now)
        assert deadline == 1e6 + tick * 0.001
        now = deadline + 0.0009 * (tick % 3) / 2
    assert head.missed == 0


def test_a_stall_is_skipped_and_counted_with_no_burst_after_it():
    head = head_at(10.0, 0.25)
    assert [next_tick(head, now) for now in (10.0, 11.3, 11.5)] == [10.25, 11.5, 11.75]
    assert head.missed == 4


@given(st.lists(st.floats(0, 0.05), min_size=1, max_size=20))
def test_each_deadline_is_ahead_and_every_tick_is_served_or_counted(work):
    head, deadline = head_at(0.0, 1 / 1024), 0.0
    for spent in work:
        now = deadline + spent
        deadline = next_tick(head, now)
        assert 0 < deadline - now <= head.period
    assert deadline / head.period == len(work) + head.missed


@pytest.mark.parametrize("rate_hz", [10, 1000, 20_000])
def test_most_of_every_period_is_slept(rate_hz):
    assert 0 < new_pacer(1 / rate_hz).head.spin <= 0.25 / rate_hz


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="only compiled code can read the clock")
def test_a_tick_never_comes_early_and_is_on_the_monotonic_clock():
    pacer = new_pacer(0.001)
    for _ in range(5):
        before = time.monotonic()
        woke = wait_for_tick(pacer)
        assert before <= woke <= time.monotonic()
        assert woke >= pacer.head.origin + pacer.head.tick * 0.001
