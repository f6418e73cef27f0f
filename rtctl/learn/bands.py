"""Spectra of a cycle, summed over overlapping bands that widen with frequency, and filters given by band."""

import math

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.signal.windows import tukey

from rtctl.planning.plan.draft import REST_S
from rtctl_safety.compiled import Matrix

SPACING = 0.02  # of a band's frequency: fine enough for a lightly damped mode
OVERLAP = 1.5  # bands, as a Gaussian's standard deviation
BEYOND_TOP = 1.5  # where the learning filter has fallen to 4 %


class Bands:
    """For tables of `rows` that are `step` seconds apart. Frequencies are in rad/s."""

    def __init__(self, rows: int, step: float, top: float) -> None:
        self._rows, self.top, line = rows, top, math.tau / (rows * step)
        self._lines, self._starts = max(2, min(rows // 2, math.ceil(BEYOND_TOP * top / line))), [0]
        while (following := self._starts[-1] + max(1, round(SPACING * self._starts[-1]))) < self._lines:
            self._starts.append(following)
        self.frequencies = line * (np.add(self._starts, [*self._starts[1:], self._lines]) - 1) / 2
        self.counts = self._summed(np.ones(self._lines))  # of lines
        self._taper = tukey(rows, 2 * REST_S / (rows * step))[:, None]
        self._padded = fft.next_fast_len(2 * rows, real=True)
        filtered = math.tau * fft.rfftfreq(self._padded, step)
        self._places = np.interp(filtered[filtered < line * self._lines], self.frequencies, range(len(self._starts)))

    def spectrum(self, values: Matrix) -> Matrix:
        return fft.rfft(values * self._taper, axis=0)[: self._lines]

    def power(self, spectrum: Matrix) -> Matrix:
        return self._summed(np.abs(spectrum) ** 2)

    def cross(self, left: Matrix, right: Matrix) -> Matrix:
        ends = [*self._starts[1:], None]
        sums = [left[start:end].T @ right[start:end].conj() for start, end in zip(self._starts, ends, strict=True)]
        return _overlapped(np.array(sums))

    def filter(self, by_band: Matrix, values: Matrix) -> Matrix:
        """A smooth way back to the first row is appended, as a jump there would ring through both ends."""
        back = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, self._padded - self._rows))[:, None]
        spectrum = fft.rfft(np.vstack([values, values[-1] + back * (values[0] - values[-1])]), axis=0)
        below = np.minimum(self._places.astype(int), len(by_band) - 2)
        lower, upper = (np.matvec(by_band[band], spectrum[: len(below)]) for band in (below, below + 1))
        between = lower + (self._places - below)[:, None] * (upper - lower)
        return fft.irfft(between, self._padded, axis=0)[: self._rows]

    def _summed(self, by_line: Matrix) -> Matrix:
        return _overlapped(np.add.reduceat(by_line, self._starts))


def _overlapped(by_band: Matrix) -> Matrix:
    """Each band takes in its neighbours, with a weight of 1 for itself."""
    return gaussian_filter1d(by_band, OVERLAP, axis=0, mode="constant") * OVERLAP * math.sqrt(math.tau)
