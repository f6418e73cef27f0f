"""A delay is reported only where the movement determines it."""

import numpy as np
import pytest

from rtctl.config.experiment import load_experiment
from rtctl.planning.model.responses import Response, pulse_delay
from rtctl.planning.plan.planner import nominal_model
from tests.rigs import arm, write_experiment

ONSET, LONGEST = 100, 0.05
TIMES = (np.arange(200) - ONSET) * 0.002


@pytest.fixture
def measure(tmp_path):
    model = nominal_model(load_experiment(write_experiment(tmp_path, model=arm()))).variant("weightless")
    model.physics.opt.gravity[:] = 0

    def measure(delay, pushed_from=0.0, push=0.0):
        moved = np.maximum(TIMES - delay, 0) ** 2 + push * np.maximum(TIMES - pushed_from, 0) ** 2
        moved += np.random.default_rng(0).normal(0, 1e-6, len(TIMES))
        return pulse_delay(model, Response(TIMES, moved[:, None], 1.0 * (TIMES >= 0)[:, None]), 0, ONSET, LONGEST)

    return measure


@pytest.mark.parametrize("delay", [0.0, 0.012, 0.05, 0.08])
def test_it_is_measured_from_none_at_all_to_more_than_the_gains_bear(measure, delay):
    assert measure(delay) == pytest.approx(delay, abs=0.001)


@pytest.mark.parametrize("pushed_from", [-0.03, -0.06, -0.15])
def test_a_movement_that_began_before_the_pulse_does_not_read_as_no_delay(measure, pushed_from):
    assert measure(0.012, pushed_from, push=1.0) is None
