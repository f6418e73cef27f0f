"""The step, against answers found another way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl.config.experiment import load_experiment
from rtctl.learn.correction import Correction
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.projection import project
from rtctl.learn.riccati import Solver, Stages
from rtctl.learn.weights import Weights
from rtctl.planning.plan.planner import plan_experiment
from rtctl_safety.gate import Bounds
from tests.rigs import write_experiment
from tests.support.dense_qp import DenseProblem


def random_problem(seed, count=30, inputs=2):
    rng, states = np.random.default_rng(seed), 3 + inputs
    transitions = rng.normal(0, 0.3, (4, states, states + inputs))
    transitions[:, -inputs:] = np.hstack([np.zeros((inputs, 3)), np.eye(inputs), np.eye(inputs)])
    roots = rng.normal(size=(3, states, states))
    choices = rng.integers(4, size=count), rng.integers(3, size=count)
    diagonal, change_cost = rng.random((count, states)), 0.1 + rng.random(inputs)
    stages = Stages(transitions, choices[0], roots @ roots.swapaxes(1, 2), choices[1], diagonal, change_cost)
    return stages, rng.normal(0, 5, (count, states)), rng.uniform(0.05, 1, (2, count, 2 * inputs))


@pytest.fixture(scope="module")
def estimate(tmp_path_factory):
    path = write_experiment(tmp_path_factory.mktemp("rig"), {"model.delay_s": 0.004}, joints=2)
    planned = plan_experiment(path, load_experiment(path))
    return ModelEstimate(planned, planned.model)


def bump(estimate, size):
    cycle = estimate.planned.cycle
    return np.exp(-(((cycle.times - 0.5) / 0.1) ** 2))[:, None] * np.multiply(size, [1.0, -0.6])


def correction_for(estimate, cutoff=60.0):
    return Correction(estimate.closed_loop, Weights(estimate.planned), estimate.planned.cycle.step, 80.0, cutoff)


@pytest.mark.parametrize("seed", range(3))
def test_the_riccati_sweep_gives_the_dense_lifted_solution(seed):
    stages, linear, room = random_problem(seed)
    found = Solver(stages).solve(linear, -1e9 * room[0], 1e9 * room[1])
    assert found.iterations == 0
    np.testing.assert_allclose(found.bounded, DenseProblem(stages, linear).free(), atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_bounded_solution_is_that_of_another_solver(seed):
    stages, linear, room = random_problem(seed)
    found, other = Solver(stages).solve(linear, -room[0], room[1], 1e-6), DenseProblem(stages, linear)
    expected = other.bounded(-room[0], room[1])
    assert found.converged
    assert np.isclose(expected, room[1], atol=1e-6).sum() > 5
    np.testing.assert_allclose(found.bounded, expected, atol=1e-5)


def test_a_rigs_bounded_step_is_that_of_another_solver_and_beats_clipping(estimate):
    table, errors = estimate.planned.baseline, bump(estimate, 0.05)
    correction = correction_for(estimate)
    linear = correction.linear_cost(errors)
    lower, upper = correction.knot_bounds(table, estimate.planned.gate.bounds(table))
    found, other = correction.solver.solve(linear, lower, upper).bounded, DenseProblem(correction.solver.stages, linear)
    expected = other.bounded(lower, upper)
    assert np.abs(other.free()).max() > 2 * estimate.planned.trust_region.max_step.max()
    assert other.cost(found[:, :2]) == pytest.approx(other.cost(expected[:, :2]), rel=1e-6)
    np.testing.assert_allclose(found, expected, atol=0.01 * upper.max())
    assert other.cost(found[:, :2]) < other.cost(np.clip(other.free(), lower, upper)[:, :2])


def test_a_step_moves_the_simulated_arm_by_the_error(estimate):
    table, errors = estimate.planned.baseline, bump(estimate, 1e-3)
    change = correction_for(estimate, 200.0).solve(table, errors, estimate.planned.gate.bounds(table)).commands
    moved = estimate.rehearse(table + change).positions - estimate.rehearse(table).positions
    assert np.linalg.norm(moved - errors) < 0.05 * np.linalg.norm(errors)


@pytest.mark.parametrize("size", [0.01, 1.0, -100.0])
def test_a_step_is_legal_at_every_row_however_large_the_error(estimate, size):
    gate, table = estimate.planned.gate, estimate.planned.baseline
    change = correction_for(estimate).solve(table, bump(estimate, size), gate.bounds(table)).commands
    assert 0.1 < np.abs(change / gate.trust_region.max_step).max() <= 1 + 1e-6
    assert gate.check_table(table + (1 - 1e-6) * change) is None


@given(st.integers(0, 2**32), st.floats(0, 5))
def test_a_projected_table_is_legal_and_a_legal_one_is_unchanged(seed, noise):
    rng = np.random.default_rng(seed)
    legal = rng.normal(size=(20, 2)).cumsum(axis=0)
    steps, room = np.diff(legal, axis=0), rng.random((4, 20, 2)) + 1e-9
    bounds = Bounds(legal - room[0], legal + room[1], room[2, 1:] - steps, room[3, 1:] + steps)
    np.testing.assert_array_equal(project(legal, bounds), legal)
    table = project(legal + rng.normal(0, noise, legal.shape), bounds)
    assert ((table >= bounds.lower) & (table <= bounds.upper)).all()
    assert ((np.diff(table, axis=0) >= -bounds.fall - 1e-12) & (np.diff(table, axis=0) <= bounds.rise + 1e-12)).all()
