import numpy as np
import pytest
from scipy.linalg import block_diag

from rtctl.realtime.control.tvlqr import Regulator, tvlqr


def random_problem(seed, knots, spacing=1, states=4, inputs=2, drift=0.1):
    random = np.random.default_rng(seed)
    a = (
        np.eye(states)
        + 0.1 * random.normal(size=(states, states))
        + drift * random.normal(size=(knots, states, states))
    )
    b = random.normal(size=(states, inputs)) + drift * random.normal(size=(knots, states, inputs))
    r = np.eye(inputs) * (1 + drift * random.random((knots, 1, inputs)))
    return Regulator(a, b, np.diag(random.random(states) + 0.1), r, spacing)


def algebraic_cost(a, b, q, r):
    """From the stable eigenvectors of the symplectic matrix, which the code under test does not use."""
    back, effort = np.linalg.inv(a).T, b @ np.linalg.solve(r, b.T)
    values, vectors = np.linalg.eig(np.block([[a + effort @ back @ q, -effort @ back], [-back @ q, back]]))
    top, bottom = np.split(vectors[:, np.abs(values) < 1], 2)
    return (bottom @ np.linalg.inv(top)).real


def dense_first_gain(a, b, q, r):
    """Minimise over all the inputs at once, with each state written out in terms of them."""
    steps, states, inputs = b.shape
    free, forced = [np.eye(states)], [np.zeros((states, steps * inputs))]
    for step in range(steps):
        free.append(a[step] @ free[-1])
        forced.append(a[step] @ forced[-1])
        forced[-1][:, step * inputs : (step + 1) * inputs] = b[step]
    free, forced = np.vstack(free), np.vstack(forced)
    weights = block_diag(*[q] * steps, algebraic_cost(a[-1], b[-1], q, r[-1]))
    return np.linalg.solve(forced.T @ weights @ forced + block_diag(*r), forced.T @ weights @ free)[:inputs]


@pytest.mark.parametrize("seed", range(5))
def test_a_constant_system_gets_the_algebraic_gain_up_to_the_last_tick(seed):
    problem = random_problem(seed, knots=30, spacing=100, drift=0)
    a, b, q, r = problem.a[0], problem.b[0], problem.q, problem.r[0]
    cost = algebraic_cost(a, b, q, r)
    expected = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)
    np.testing.assert_allclose(tvlqr(problem), np.tile(expected, (30, 1, 1)), atol=1e-8)


@pytest.mark.parametrize(("seed", "knots", "spacing"), [(0, 20, 1), (1, 20, 1), (2, 6, 4), (3, 3, 7)])
def test_a_varying_system_gets_the_gains_of_a_dense_solve(seed, knots, spacing):
    problem = random_problem(seed, knots, spacing)
    places = np.arange((knots - 1) * spacing + 1) / spacing
    a, b, r = (
        np.apply_along_axis(lambda column: np.interp(places, range(knots), column), 0, table)
        for table in (problem.a, problem.b, problem.r)
    )
    expected = [dense_first_gain(a[tick:], b[tick:], problem.q, r[tick:]) for tick in range(0, len(a), spacing)]
    np.testing.assert_allclose(tvlqr(problem, exact=True), expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("effort", [1e-4, 1.0, 1e4, 1e8])
@pytest.mark.parametrize("spacing", [2, 10, 100])
def test_long_strides_give_the_exact_gains_to_half_a_percent_however_fast_the_loop(seed, effort, spacing):
    a, b, q, r, _ = random_problem(seed, knots=40, drift=0.03)
    problem = Regulator(np.eye(4) + 0.02 * (a - np.eye(4)), b, q, effort * r, spacing)
    exact = tvlqr(problem, exact=True)
    assert (np.linalg.norm(tvlqr(problem) - exact, axis=2) < 0.005 * np.linalg.norm(exact, axis=2)).all()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_only_the_ratio_of_the_weights_matters(scale):
    problem = random_problem(0, 10)
    np.testing.assert_allclose(tvlqr(problem._replace(q=problem.q * scale, r=problem.r * scale)), tvlqr(problem))


def test_an_unstable_state_that_no_input_reaches_is_an_error():
    a, b = np.diag([1.1, 0.5])[None], np.array([[[0.0], [1.0]]])
    with pytest.raises(np.linalg.LinAlgError):
        tvlqr(Regulator(a, b, np.eye(2), np.ones((1, 1, 1)), 1))
