import math
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rtctl_safety.faults import Fault
from rtctl_safety.gate import Gate, Rehearsal, TrustRegion, first_fault
from rtctl_safety.limits import Quantity
from tests.safety.rigs import NAMES, NO_FAULT, NOT_FINITE, leg, on_a_slide

TICKS = 8
ZERO, REFERENCE = np.zeros((TICKS, 2)), np.full((TICKS, 3), 0.125)
MEASURED = REFERENCE + 1 / 16
STEP, DRIFT = np.array([2.0, 1.0]), np.array([32.0, 16.0])


def new_gate(baseline=ZERO, limits=None, **trust_region):
    return Gate(
        limits or leg(), TrustRegion(STEP, DRIFT, 0.25)._replace(**trust_region), baseline, REFERENCE, NAMES, -1.0
    )


def rehearsal(error=0.0, model="light", ticks=TICKS):
    return Rehearsal(model, np.full((ticks, 3), 0.125) + error, np.zeros((ticks, 3)), np.zeros((ticks, 2)))


def judged(candidate, parent=ZERO, gate=None, rehearse=lambda _: [rehearsal()], measured=MEASURED):
    return (gate or new_gate()).judge(candidate, parent, measured, REFERENCE, rehearse)


def stair(index, size):
    """One command changes by `size` between rows 3 and 4."""
    table = ZERO.copy()
    table[4:, index] = size
    return table


def test_a_step_within_every_bound_is_accepted_bit_for_bit():
    parent, candidate = ZERO + 0.7, ZERO + 0.1
    verdict = judged(candidate, parent)
    assert (verdict.outcome, verdict.scale, verdict.reasons) == ("accepted", 1, ())
    assert verdict.table.tobytes() == candidate.tobytes() != (parent + (candidate - parent)).tobytes()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("halvings", [1, 2, 3])
def test_a_larger_step_is_halved_until_it_fits(sign, halvings):
    verdict = judged(ZERO + 1 + sign * STEP * 2**halvings, ZERO + 1)
    assert (verdict.outcome, verdict.scale, len(verdict.reasons)) == ("shrunk", 0.5**halvings, halvings)
    np.testing.assert_array_equal(verdict.table, ZERO + 1 + sign * STEP)


def test_a_step_that_is_too_large_at_an_eighth_is_rejected_with_its_reasons():
    verdict = judged(stair(1, -9.0))
    assert (verdict.outcome, verdict.table, verdict.scale, len(verdict.reasons)) == ("rejected", None, 0, 4)
    assert verdict.reasons[1] == "at 50% of the step, the step of hip is -4.5 at -0.969 s (limit -1)"


def test_a_step_is_judged_as_a_table_too():
    verdict = judged(ZERO + np.array([16, 0]), ZERO + np.array([14, 0]))
    assert verdict.scale == 0.5
    assert "the feedforward of ankle is 16 at -1.000 s (limit 15)" in verdict.reasons[0]


@pytest.mark.parametrize("bad", [*(stair(0, value) for value in NOT_FINITE), ZERO[1:], ZERO[:1], ZERO.T, ZERO[0]])
def test_a_malformed_table_is_rejected_unrehearsed(bad):
    cause = "not finite" if bad.shape == ZERO.shape else f"shape {bad.shape}, not (8, 2)"
    for verdict in (judged(bad, rehearse=None), judged(ZERO, bad, rehearse=None)):
        assert (verdict.outcome, verdict.table, verdict.scale, len(verdict.reasons)) == ("rejected", None, 0, 1)
        assert cause in verdict.reasons[0]
    assert cause in new_gate().check_table(bad)


@pytest.mark.parametrize(("index", "edge"), [(0, 15), (0, -7.5), (1, 6), (1, -3)])
def test_feedback_keeps_its_share_of_the_size_limit(index, edge):
    table = ZERO + edge * np.eye(2)[index]
    assert new_gate().check_table(table) is None
    assert "feedforward" in new_gate().check_table(table * 1.000001)


@pytest.mark.parametrize(("index", "edge"), [(0, 0.75), (0, -2.25), (1, 1.5), (1, -0.375)])
def test_feedback_keeps_its_share_of_the_rate_limit(index, edge):
    assert new_gate().check_table(stair(index, edge)) is None
    assert "change per tick" in new_gate().check_table(stair(index, edge * 1.000001))


@pytest.mark.parametrize("at_limit", [ZERO + 8, ZERO - 4, stair(0, 1.0), stair(0, -3.0)])
def test_a_baseline_may_use_the_reserve_but_not_break_a_limit(at_limit):
    assert new_gate().check_table(at_limit) is not None
    assert new_gate(at_limit).check_table(at_limit) is None
    assert new_gate(at_limit * 1.01).check_table(at_limit * 1.01) is not None


@pytest.mark.parametrize("sign", [1, -1])
def test_a_reserve_never_widens_a_range_that_leaves_out_zero(sign):
    limits = leg()
    limits.commanded["quantity"] = Quantity.POSITION
    limits.commanded["lower"], limits.commanded["upper"] = sorted((sign, 4 * sign))
    gate = new_gate(ZERO + 2 * sign, limits)
    assert gate.check_table(ZERO + sign) is None
    assert "feedforward" in gate.check_table(ZERO + 0.9 * sign)


@pytest.mark.parametrize("sign", [1, -1])
def test_small_steps_cannot_add_up_to_more_than_the_drift_bound(sign):
    gate, table = new_gate(ZERO + 1, max_drift=np.array([2.0, 1.0])), ZERO + 1
    while (verdict := judged(table + sign * np.array([0.5, 0.25]), table, gate)).table is not None:
        table = verdict.table
    np.testing.assert_array_equal(table, ZERO + 1 + sign * np.array([2, 1]))
    assert "drift from the baseline" in verdict.reasons[-1]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("drift", "slack"), [(100.0, 12e-9), (4.0, 4e-9)])
def test_rounding_is_forgiven_and_nothing_more(sign, drift, slack):
    gate = new_gate(max_drift=np.full(2, drift))
    for excess, outcome in ((0.9 * slack, "accepted"), (1.1 * slack, "shrunk")):
        assert judged(ZERO + sign * (1 + excess), gate=gate).outcome == outcome


def test_an_endless_range_excuses_nothing():
    limits = leg()
    limits.commanded["lower"], limits.commanded["upper"] = -math.inf, math.inf
    gate = new_gate(limits=limits, max_drift=np.full(2, math.inf))
    for sign in (1, -1):
        assert judged(ZERO + sign * STEP, gate=gate).outcome == "accepted"
        assert judged(ZERO + sign * (STEP + 1e-12), gate=gate).outcome == "shrunk"


@pytest.mark.parametrize("name", TrustRegion._fields)
def test_a_trust_region_that_is_nan_allows_nothing(name):
    gate = new_gate(**{name: getattr(new_gate().trust_region, name) * math.nan})
    assert judged(ZERO, gate=gate).outcome == "rejected"


def test_the_step_shrinks_until_no_model_more_than_doubles_the_error():
    verdict = judged(ZERO + 1, rehearse=lambda table: iter([rehearsal(), rehearsal(table[0, 0] / 4, "heavy")]))
    assert (verdict.outcome, verdict.scale) == ("shrunk", 0.5)
    assert verdict.reasons == ("at 100% of the step, on the heavy model the error grows to 0.25 (limit 0.125)",)
    assert judged(ZERO, rehearse=lambda _: [rehearsal(0.1251)]).outcome == "rejected"


def test_the_error_is_a_root_mean_square():
    uneven = rehearsal(np.array([0.1, -0.1, 0.5]))
    assert "grows to 0.3 (limit 0.2)" in new_gate().check_rehearsals([uneven], REFERENCE, 0.2)


def test_what_was_not_rehearsed_or_not_measured_is_rejected():
    assert "no model rehearsed it" in judged(ZERO, rehearse=lambda _: iter(())).reasons[0]
    assert judged(ZERO, measured=MEASURED * math.nan).outcome == "rejected"


@pytest.mark.parametrize(
    ("part", "column", "value", "words"),
    [
        ("positions", 0, 2.5, "hip would stop at position 2.5 (limit 2)"),
        ("positions", 2, 1.125, "ankle has a tracking error of -1 (limit 0.75)"),
        ("positions", 0, math.nan, "hip would stop at position nan (limit -1)"),
        ("velocities", 2, -7.0, "ankle has a velocity of -7 (limit 6)"),
        ("velocities", 1, 4.0, "the site would stop at y = 0.875 m, outside the workspace (limit 0.625 m)"),
        ("commands", 0, 35.0, "ankle has spent 119% of its heat budget (limit 90%)"),
        ("commands", 0, math.nan, "the command for ankle was nan, which is not finite"),
    ],
)
def test_whatever_would_trip_the_rig_fails_its_rehearsal(part, column, value, words):
    bad = rehearsal()
    getattr(bad, part)[4, column] = value
    reason = new_gate(limits=on_a_slide(leg(), 1)).check_rehearsals([bad, rehearsal()], REFERENCE, math.inf)
    assert reason == f"on the light model {words} at -0.969 s"


def test_a_command_that_is_not_finite_is_found_without_a_heat_budget():
    limits, bad = leg(), rehearsal()
    limits.commanded["continuous"], bad.commands[2, 1] = math.inf, math.inf
    tick, fault = first_fault(limits, bad, REFERENCE)
    assert (tick, *fault.item()) == (2, Fault.BAD_COMMAND, 0, math.inf, 0)


def test_a_model_that_lags_is_not_taken_for_a_frozen_sensor():
    tick, fault = first_fault(leg(), rehearsal(), REFERENCE + np.linspace(0, 0.25, TICKS)[:, None])
    assert (tick, fault.item()) == (TICKS, NO_FAULT)


@pytest.mark.parametrize("part", ["positions", "velocities", "commands"])
def test_a_rehearsal_must_cover_every_tick_and_channel(part):
    whole = getattr(rehearsal(), part)
    for short in (whole[:1], whole[:, :1]):
        with pytest.raises(ValueError, match="light model does not cover"):
            first_fault(leg(), rehearsal()._replace(**{part: short}), REFERENCE)


def test_neither_a_gate_nor_its_verdict_can_be_changed():
    for thing, name in ((new_gate(), "baseline"), (judged(ZERO), "table")):
        with pytest.raises(FrozenInstanceError):
            setattr(thing, name, ZERO)


def test_the_bounds_are_the_tightest_of_step_drift_and_room():
    gate = new_gate(ZERO + 1, max_drift=np.array([3.0, 16.0]))
    parent = np.tile([[1.0, 1.0], [3.0, 5.5], [-1.0, -2.5], [1.0, 1.0]], (2, 1))
    bounds = gate.bounds(parent)
    assert bounds.lower[:3].tolist() == [[-1, 0], [1, 4.5], [-2, -3]]
    assert bounds.upper[:3].tolist() == [[3, 2], [4, 6], [1, -1.5]]
    assert (bounds.fall.tolist(), bounds.rise.tolist()) == ([[2.25, 0.375]] * 7, [[0.75, 1.5]] * 7)


@given(arrays(float, (TICKS, 2), elements=st.floats(-3, 3)), st.floats(-2.5, 5.5))
def test_whatever_passes_is_within_every_bound(step, level):
    parent, slack = ZERO + level, 1e-7
    verdict = judged(parent + step, parent, new_gate(max_drift=np.array([6.0, 6.0])))
    assert (verdict.outcome == "accepted") == (not verdict.reasons)
    if (table := verdict.table) is not None:
        np.testing.assert_allclose(table - parent, verdict.scale * step, atol=1e-12)
        assert (np.abs(table - parent) <= STEP + slack).all()
        assert (np.abs(table - np.clip(table, (-6, -3), (6, 6))) <= slack).all()
        change = table[1:] - table[:-1]
        assert (np.abs(change - np.clip(change, (-2.25, -0.375), (0.75, 1.5))) <= slack).all()
