"""How the rig really answers an update, as a ratio to the model's forecast, by frequency.

Each update is also an experiment: the model forecast a move `a`, and the rig moved by `g`. In each band of frequencies
g = H a + scatter, where H is a matrix over the joints. Before any trial H is the identity, with a variance that grows
with frequency. Bayesian regression over the updates narrows that, and each counts as much as its own scatter allows.
A joint at rest may be held by friction, so there H has a second part.

The move to ask of the model is the one that leaves the least expected error: (H'H + uncertainty)⁻¹ H' e.
So a step is whole where the trials have confirmed H, and a gentle probe where they have not.
"""

from dataclasses import dataclass, field

import numpy as np

from rtctl.learn.bands import Bands
from rtctl.learn.filters import lowpass_gain
from rtctl_safety.compiled import Matrix, Vector

PRIOR_ERROR = 0.2  # of the model's answer to a slow change
PRIOR_GROWTH = 0.25  # of that error, for each multiple of the feedback's bandwidth
REST_ERROR = 0.3  # of the answer at rest, beyond that
CAUTION = 2.0  # times the variance of H: a resonance's errors have long tails
MEMORY = 0.85  # the weight that earlier updates keep at each new one
RECENT = 3  # updates or repeats. Friction scatters a large step widely, so the cleanest stands for the next
SCATTER_FELT = 0.6  # of that update's: the rest was noise, or leaked in from other bands
LEAST_SCATTER = 0.01  # of a move's power: a narrow band holds too few lines to prove a closer fit
MOST_SCATTER = 100.0  # times the prior variance, so that a probe never shrinks to nothing
LEAST_GAIN = 0.15  # of an error that may be all noise
REFINEMENTS = 3  # the scatter depends on H, and H on the scatter


@dataclass
class Evidence:
    """All that the trials have shown, by band. Powers are sums over the updates, each over its own scatter."""

    forecast_power: Matrix | float = 0.0
    cross_power: Matrix | float = 0.0
    scatter_shares: list[Vector] = field(default_factory=list)  # of the forecast's power, in recent updates
    misfit_shares: list[Vector] = field(default_factory=list)  # the same, of what the model alone got wrong
    noise: list[Matrix] = field(default_factory=list)  # by joint: the power that did not repeat, in recent repeats


class Response:
    """`resting` is 1 where a joint is at rest and 0 where it moves. `feedback` is that bandwidth, in rad/s."""

    def __init__(self, bands: Bands, resting: Matrix, feedback: float, evidence: Evidence) -> None:
        self._bands, self._resting, self.evidence, joints = bands, resting, evidence, resting.shape[1]
        self._identity = np.eye(joints)
        self._prior = _prior_variance(bands.frequencies, feedback)[:, None, None] / np.sqrt(joints)
        self._estimate(evidence.forecast_power, evidence.cross_power)

    def add_update(self, forecast: Matrix, moved: Matrix) -> None:
        bands, evidence, joints = self._bands, self.evidence, len(self._identity)
        asked, got = bands.spectrum(self._regressors(forecast)), bands.spectrum(moved)
        power, cross, answer = bands.cross(asked, asked), bands.cross(got, asked), bands.power(got).sum(axis=1)

        def scatter() -> Vector:
            explained = np.einsum("bij,bij->b", self._ratio.conj(), 2 * cross - self._ratio @ power).real
            return np.maximum(answer - explained, 0.0) + LEAST_SCATTER * answer + 1e-100

        forecast_power = bands.power(asked[:, :joints]).sum(axis=1) + 1e-100
        misfit = bands.power(got - asked[:, :joints]).sum(axis=1) + LEAST_SCATTER * answer + 1e-100
        evidence.misfit_shares = [*evidence.misfit_shares[1 - RECENT :], misfit / forecast_power]
        for _ in range(REFINEMENTS):
            weight = (bands.counts * joints / scatter())[:, None, None]
            sums = MEMORY * evidence.forecast_power + weight * power, MEMORY * evidence.cross_power + weight * cross
            self._estimate(*sums)
        evidence.forecast_power, evidence.cross_power = sums
        evidence.scatter_shares = [*evidence.scatter_shares[1 - RECENT :], scatter() / forecast_power]

    def add_repeat(self, deviation: Matrix) -> None:
        self.evidence.noise = [*self.evidence.noise[1 - RECENT :], self._bands.power(self._bands.spectrum(deviation))]

    def expected(self, forecast: Matrix) -> Matrix:
        """The move that the rig will make. Above the bands the model is all there is."""
        return forecast + self._bands.filter(self._ratio - np.eye(*self._ratio.shape[1:]), self._regressors(forecast))

    def move_for(self, errors: Matrix, repeats: int) -> Matrix:
        """What to ask of the model, so that the rig removes `errors`, which are the mean of so many trials."""
        bands, noise = self._bands, self.evidence.noise
        gain = lowpass_gain(bands.frequencies, bands.top)[:, None, None]
        if noise:  # Wiener's gain
            noise_share = np.mean(noise, axis=0) / repeats / (bands.power(bands.spectrum(errors)) + 1e-100)
            gain = gain * np.maximum(1 - noise_share, LEAST_GAIN)[:, None]
        moving, resting = (bands.filter(gain * self._inverse(at_rest), errors) for at_rest in (False, True))
        return moving + self._resting * (resting - moving)

    def _inverse(self, at_rest: bool) -> Matrix:
        identity, shares = self._identity, self.evidence.scatter_shares
        parts = np.vstack([identity, at_rest * identity])
        ratio, uncertainty = self._ratio @ parts, CAUTION * len(identity) * parts.T @ self._covariance @ parts
        if shares:
            uncertainty += (
                SCATTER_FELT * np.minimum(np.min(shares, axis=0)[:, None, None], MOST_SCATTER * self._prior) * identity
            )
        # A joint at rest may break away at any time, and then answer as a moving one does.
        held = at_rest * self._ratio[:, :, len(identity) :]
        return np.linalg.solve(_adjoint(ratio) @ ratio + _adjoint(held) @ held + uncertainty, _adjoint(ratio))

    def _regressors(self, forecast: Matrix) -> Matrix:
        return np.hstack([forecast, self._resting * forecast])

    def _estimate(self, forecast_power: Matrix | float, cross_power: Matrix | float) -> None:
        """Where the model alone has forecast an update well, H is not expected to be far from it."""
        joints, shares = len(self._identity), self.evidence.misfit_shares
        most = CAUTION * np.min(shares, axis=0)[:, None, None] / joints if shares else np.inf
        variances = np.concatenate(np.broadcast_arrays(self._prior, REST_ERROR**2), axis=2).repeat(joints, axis=2)
        precision = np.eye(2 * joints) / np.minimum(variances, most)
        self._covariance = np.linalg.inv(precision + forecast_power)
        self._ratio = (precision[:, :joints] + cross_power) @ self._covariance


def first_gain(frequencies: Vector, feedback: float, bandwidth: float) -> Vector:
    """The share of an error that is asked for before any trial."""
    return lowpass_gain(frequencies, bandwidth) / (1 + CAUTION * _prior_variance(frequencies, feedback))


def _prior_variance(frequencies: Vector, feedback: float) -> Vector:
    return PRIOR_ERROR**2 + (PRIOR_GROWTH * frequencies / feedback) ** 2


def _adjoint(matrices: Matrix) -> Matrix:
    return matrices.conj().swapaxes(1, 2)
