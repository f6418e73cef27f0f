import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_safety.command_filter import filter_command
from rtctl_safety.faults import Fault
from tests.safety.rigs import NO_FAULT, NOT_FINITE, PERIOD, assert_fault, beyond, leg, new_fault

LOWER, UPPER, FALL, RISE = np.array([(-10, -4), (20, 8), (3, 0.5), (1, 2)], float)  # the rates are per tick
legal_commands = st.tuples(st.floats(-10, 20), st.floats(-4, 8))


def filtered(wanted, previous, elapsed=PERIOD, limits=None):
    out, fault = np.full(2, 77.0), new_fault()
    count = filter_command(limits or leg(), np.array(wanted, float), np.array(previous, float), elapsed, out, fault)
    return out.tolist(), count, fault


def is_legal(command, previous):
    within_rate = (previous - FALL <= command) & (command <= previous + RISE)
    return (within_rate & (command >= LOWER) & (command <= UPPER)).all()


@pytest.mark.parametrize(("edge", "previous"), [(LOWER, LOWER), (UPPER, UPPER), (RISE, (0, 0)), (-FALL, (0, 0))])
def test_each_limit_is_legal_and_the_next_number_is_not(edge, previous):
    assert filtered(edge, previous)[:2] == (edge.tolist(), 0)
    out, count, fault = filtered([beyond(value) for value in edge], previous)
    assert (out, count, fault.item()) == (edge.tolist(), 2, NO_FAULT)


@pytest.mark.parametrize(("elapsed", "share"), [(PERIOD / 2, 0.5), (9 * PERIOD, 1), (math.inf, 1)])
def test_an_early_tick_earns_a_smaller_step_and_a_late_one_no_larger(elapsed, share):
    assert filtered((9, -9), (0, 0), elapsed)[0] == [share * RISE[0], -share * FALL[1]]


@pytest.mark.parametrize("elapsed", [0.0, -PERIOD, math.nan])
def test_nothing_changes_unless_time_has_passed(elapsed):
    limits = leg()
    limits.commanded["rise"] = math.inf
    assert filtered((5, -3), (1, 2), elapsed, limits)[:2] == ([1, 2], 2)


def test_a_command_outside_its_range_comes_back_at_the_rate_limit():
    assert filtered((30, -9), (30, -9))[0] == [27, -7]


def test_a_one_sided_limit_never_pulls():
    limits = leg()
    limits.commanded["lower"] = 0
    assert filtered((-5, -5), (0.25, 0), limits=limits)[0] == [0, 0]


@pytest.mark.parametrize("bad", NOT_FINITE)
def test_a_command_that_is_not_finite_is_a_fault_and_repeats_the_last(bad):
    out, count, fault = filtered((bad, 1.5), (3, 1))
    assert (out, count) == ([3, 1.5], 1)
    assert_fault(fault, Fault.BAD_COMMAND, 2, bad, 0)


@pytest.mark.parametrize("bad", NOT_FINITE)
def test_a_last_command_that_is_not_finite_is_a_fault_and_is_not_repeated(bad):
    out, _, fault = filtered((50, -50), (bad, bad))
    assert out == [20, -4]
    assert_fault(fault, Fault.BAD_COMMAND, 2, bad, 0)
    assert filtered((bad, bad), (bad, bad))[0] == [0, 0]


def test_the_output_may_be_the_last_command_itself():
    applied = np.array([1.0, 1.0])
    filter_command(leg(), np.array([9.0, -9.0]), applied, PERIOD, applied, new_fault())
    assert applied.tolist() == [2, 0.5]


@given(legal_commands, st.tuples(st.floats(-3, 1), st.floats(-0.5, 2)))
def test_a_legal_command_passes_unchanged(previous, step):
    wanted = np.clip(np.add(previous, step), LOWER, UPPER).tolist()
    assert filtered(wanted, previous)[:2] == (wanted, 0)


@given(st.tuples(st.floats(), st.floats()), legal_commands, st.floats())
def test_any_command_comes_out_legal(wanted, previous, elapsed):
    out, _, fault = filtered(wanted, previous, elapsed)
    assert is_legal(np.array(out), np.array(previous))
    assert (fault.code == Fault.NONE) == np.isfinite(wanted).all()
