import numpy as np
import pytest
from scipy.linalg import expm

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.gains import discretise
from rtctl.planning.plan.linearise import linearise_along


def sway(rows, rate):
    angles = rate * np.arange(rows)[:, None] * 0.01 * np.array([1.0, 1.3])
    return Trajectory(1.5 * np.sin(angles), 1.5 * rate * np.cos(angles), -1.5 * rate**2 * np.sin(angles))


@pytest.mark.parametrize("rows", [1, 2, 16, 17, 18, 33, 250])
@pytest.mark.parametrize("rate", [0.0, 0.5, 5.0, 30.0])
def test_it_gives_what_linearising_every_row_gives(plan, rows, rate):
    model, motion = plan(joints=2).model, sway(rows, rate)
    (a, b), (exact_a, exact_b) = linearise_along(model, motion).state_space(), model.linearise(motion).state_space()
    np.testing.assert_allclose(b, exact_b, atol=0.005 * np.abs(exact_b).max())
    np.testing.assert_allclose(a, exact_a, atol=0.03 * np.abs(exact_a).max())


def test_a_slow_motion_is_linearised_at_few_rows(plan, monkeypatch):
    model, linearise, counts = plan(joints=2).model, Model.linearise, []
    monkeypatch.setattr(Model, "linearise", lambda self, at: counts.append(len(at.positions)) or linearise(self, at))
    linearise_along(model, sway(2000, 0.5))
    assert sum(counts) < 300


@pytest.mark.parametrize("step", [0.0, 1e-5, 1e-3, 0.02, 1.0])
def test_discretising_is_exact_for_any_step(step):
    joined = np.random.default_rng(0).normal(size=(3, 6, 6)) * np.array([5, 5, 5, 5, 0, 0])[:, None]
    a, b = discretise(joined[:, :4, :4], joined[:, :4, 4:], step)
    np.testing.assert_allclose(np.concatenate([a, b], axis=2), expm(joined * step)[:, :4], atol=1e-10)
