import math

import numpy as np
import pytest

from rtctl_safety.limits import Limits, Quantity, Role, Stop, blank_limits, find_flaw
from tests.safety.rigs import NOT_FINITE, PERIOD, WATCHDOG, leg, on_a_slide, with_signals

TIMES = ("period", "watchdog", "rate_filter", "reaction", "stop_time")
POSITIVE = {
    "measured": ("speed", "braking", "tracking", "jump", "frozen", "rest_speed"),
    "commanded": ("rise", "fall", "continuous", "heat"),
}


def flaw_with(part, **fields):
    """The flaw after setting `fields` in the rig's record, or in the last row of a table."""
    limits = with_signals(on_a_slide(leg(), 0), Role.STOP, *[Role.LOGGED] * 5)
    row = limits.rig if part == "rig" else getattr(limits, part)[-1]
    for name, value in fields.items():
        row[name] = value
    return find_flaw(limits)


def numbers(table):
    """A writable view of each real number in a table or a record."""
    if table.dtype.names is None:
        return [table.reshape(-1)[index : index + 1] for index in range(table.size)] if table.dtype == float else []
    return [view for name in table.dtype.names for view in numbers(table[name])]


def test_stored_numbers_keep_their_meaning():
    assert (Quantity.POSITION, Quantity.VELOCITY, Quantity.TORQUE) == (Stop.HOLD, Stop.DAMP, Stop.FADE) == (0, 1, 2)
    assert (Role.LOGGED, Role.NEEDED, Role.STOP) == (0, 1, 2)


@pytest.mark.parametrize("stop", Stop)
def test_sound_limits_have_no_flaw(stop):
    assert find_flaw(leg(stop)) is None


def test_blank_limits_allow_nothing():
    limits = blank_limits(3, 2)
    assert [part.shape for part in limits] == [(), (3,), (2,), (2, 3), (2, 3), (0,), (0,)]
    assert find_flaw(limits) is not None


@pytest.mark.parametrize("name", TIMES)
def test_a_time_is_positive_and_finite(name):
    for value in (0.0, -1.0, *NOT_FINITE):
        assert flaw_with("rig", **{name: value}) == f"{name} is not a positive time"


def test_the_watchdog_lies_between_a_period_and_the_reaction_time():
    assert flaw_with("rig", watchdog=PERIOD, reaction=PERIOD) is None
    assert "watchdog" in flaw_with("rig", watchdog=0.99 * PERIOD)
    assert "watchdog" in flaw_with("rig", reaction=0.99 * WATCHDOG)


@pytest.mark.parametrize("part", POSITIVE)
def test_a_bound_is_positive_and_may_be_endless(part):
    for name in POSITIVE[part]:
        assert flaw_with(part, **{name: 1e-9}) is flaw_with(part, **{name: math.inf}) is None
        assert flaw_with(part, **{name: 0.0}) == flaw_with(part, **{name: -1.0}) == f"{name} is not positive"
    assert "lower limit" in flaw_with(part, lower=0, upper=0)


@pytest.mark.parametrize("quantity", [Quantity.TORQUE, Quantity.VELOCITY])
def test_an_effort_is_bounded_and_can_be_switched_off(quantity):
    for lower, upper in ((0, 0.5), (-0.5, 0)):
        assert flaw_with("commanded", quantity=quantity, lower=lower, upper=upper) is None
    for lower, upper in ((0.5, 2), (-2, -0.5), (-math.inf, 1), (-1, math.inf)):
        assert "range" in flaw_with("commanded", quantity=quantity, lower=lower, upper=upper)
        assert flaw_with("commanded", quantity=Quantity.POSITION, lower=lower, upper=upper) is None


def test_unknown_kinds_and_channels_are_flaws():
    for unknown in (-1, 3):
        assert "stop is unknown" in flaw_with("rig", stop=unknown)
        assert "quantity is unknown" in flaw_with("commanded", quantity=unknown)
        assert "does not exist" in flaw_with("commanded", channel=unknown)
        assert "does not exist" in flaw_with("chain", channel=unknown)


def test_a_signal_has_a_known_role_and_an_age_limit_and_one_at_most_is_the_stop():
    assert flaw_with("signals", role=Role.NEEDED, max_age=1e-9) is None
    for unknown in (-1, 3):
        assert "role is unknown" in flaw_with("signals", role=unknown)
    for age in (0.0, -1.0, *NOT_FINITE):
        assert "age limit" in flaw_with("signals", max_age=age)
    assert "more than one stop" in flaw_with("signals", role=Role.STOP)


@pytest.mark.parametrize("name", ["stop_stiffness", "stop_damping"])
def test_a_stop_must_hold_each_joint_back(name):
    limits = leg()
    gains = getattr(limits, name)
    gains[0, 0] = -1  # between two joints, either sign is right
    assert find_flaw(limits) is None
    assert "shape" in find_flaw(limits._replace(**{name: gains.T}))
    gains[0, 2] = -1e-9
    assert "push" in find_flaw(limits)


def test_a_workspace_has_room_in_it_and_true_axes():
    assert "corner" in flaw_with("rig", box_lower=(0, 5 / 8, 0))
    assert "unit vector" in flaw_with("chain", axis=(0, 1.01, 0))
    assert flaw_with("chain", axis=(0, 0.6, 0.8)) is None


@pytest.mark.parametrize("name", Limits._fields)
def test_another_layout_is_a_flaw(name):
    part = getattr(leg(), name)
    for other in (None, part.tolist(), np.zeros(part.shape, np.float32), np.array([part]), np.zeros((), part.dtype)):
        assert find_flaw(leg()._replace(**{name: other})) == "the limits have another layout"


@pytest.mark.parametrize("name", Limits._fields)
def test_nan_anywhere_is_a_flaw(name):
    limits = with_signals(on_a_slide(leg(), 0), Role.STOP, *[Role.LOGGED] * 5)
    rig = np.array([limits.rig], limits.rig.dtype)
    limits = limits._replace(rig=rig[0])
    views = numbers(rig if name == "rig" else getattr(limits, name))
    assert len(views) >= 6
    for view in views:
        kept, view[0] = view[0], math.nan
        assert find_flaw(limits) is not None
        view[0] = kept
    assert find_flaw(limits) is None
