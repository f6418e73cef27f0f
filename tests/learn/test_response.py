"""The estimate of how a rig answers, against responses that are known."""

import numpy as np
import pytest
from scipy import signal

from rtctl.learn.bands import Bands
from rtctl.learn.filters import lowpass
from rtctl.learn.response import Evidence, Response
from rtctl_safety.norms import rms

ROWS, STEP, FEEDBACK, TOP = 3000, 1e-3, 20.0, 400.0
COUPLING = np.array([[0.8, 0.3], [-0.2, 1.3]])


def resonant(move):
    """A mode at 100 rad/s, above which the rig answers in the opposite direction."""
    return signal.lfilter(*signal.bilinear([1e4], [1, 20, 1e4], 1 / STEP), move, axis=0)


RIGS = {
    "the model": lambda move: move,
    "coupled": lambda move: move @ COUPLING.T,
    "20 ms late": lambda move: np.roll(move, 20, axis=0),
    "resonant": resonant,
}


def fresh():
    return Response(Bands(ROWS, STEP, TOP), np.zeros((ROWS, 2)), FEEDBACK, Evidence())


def burst(seed, top):
    return lowpass(np.random.default_rng(seed).normal(size=(ROWS, 2)), top, STEP) * np.hanning(ROWS)[:, None] ** 2


@pytest.mark.parametrize("rig", RIGS.values(), ids=RIGS)
def test_steps_remove_an_error_even_where_the_model_has_the_wrong_sign(rig):
    response, errors = fresh(), burst(0, 150.0)
    sizes = [rms(errors)]
    for _ in range(10):
        asked = response.move_for(errors, 1)
        response.add_update(asked, rig(asked))
        errors = errors - rig(asked)
        sizes.append(rms(errors))
    assert max(sizes) == sizes[0]
    assert sizes[-1] < sizes[0] / 20
    unseen = burst(1, 100.0)
    assert rms(response.expected(unseen) - rig(unseen)) < 0.2 * rms(rig(unseen))


def test_an_error_that_is_all_noise_is_hardly_stepped_on():
    response, errors = fresh(), burst(0, 30.0)
    before = rms(response.move_for(errors, 1))
    for seed in (1, 2, 3):
        response.add_repeat(burst(seed, 30.0))
    assert rms(response.move_for(errors, 1)) < 0.5 * before
    assert rms(response.move_for(30 * errors, 1)) == pytest.approx(30 * before, rel=0.02)
