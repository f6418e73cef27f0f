"""Find the repetitions in one channel of a recording, and their mean. Every threshold comes from the signal."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from rtctl.motion.recording import Channel, Floats, Recording
from rtctl_safety.errors import InputError

MIN_SAMPLES = 6  # in one cycle
MAX_GRID = 1 << 21
SHAPE_POINTS = 100
MAX_UNLIKENESS = 0.4  # of a signal to itself one period later: 0 is identical and 1 unrelated
LEVELS = (0.2, 0.35, 0.5, 0.65, 0.8)  # of the usual range, like the next three
HYSTERESIS = 0.1
CONTACT_LEVEL, CONTACT_CONFIRMED = 0.06, 0.3  # about 50 N under an adult, as gait labs use
CONTACT_REST = 0.2  # of the time at the floor; a sine spends 0.13 as near to it
# A cycle is odd beyond so many times the median departure, but never below the first bound and always above the second.
TEMPO_SPREAD, TEMPO_BOUNDS = 6.0, (0.1, 0.25)
SHAPE_SPREAD, SHAPE_BOUNDS = 3.0, (0.25, 0.6)
NEIGHBOURS = 11  # the usual duration is local, so that a change of pace is no fault
MAX_GAP = 0.1  # of a cycle


class Cycle(NamedTuple):
    start_s: float  # on the file's clock
    duration_s: float
    valid: bool
    reason: str | None  # why it is not valid


class _Split(NamedTuple):
    events: Floats  # in samples
    reasons: list[str | None]
    scatter: float  # of the durations: the least belongs to the event that is best defined

    @property
    def good(self) -> int:
        return self.reasons.count(None)

    @property
    def merit(self) -> tuple[float, float]:
        return self.good - (len(self.reasons) - self.good) / 2, -self.scatter


def find_cycles(recording: Recording, channel: str) -> list[Cycle]:
    """None are found unless at least two, and half of all, agree in duration and shape."""
    values = recording.channel(channel).values
    known = np.isfinite(values)
    if not known.any():
        raise InputError(f"{recording.path}: column {channel!r} has no values")
    time, first = np.unique(recording.time[known], return_index=True)
    if len(time) < 2 * MIN_SAMPLES or values[known].min() == values[known].max():
        return []
    grid, step = np.linspace(time[0], time[-1], _grid_size(time), retstep=True)
    even = np.interp(grid, time, values[known][first] / np.abs(values[known]).max())
    for period in _periods(even):
        split = _best_split(even, period)
        if split and split.good >= max(2, len(split.reasons) / 2):
            return _with_gaps_marked(time[0] + split.events * step, split.reasons, time)
    return []


def mean_cycle(recording: Recording, cycles: list[Cycle]) -> tuple[Floats, list[Channel]]:
    """Time from 0 to the mean duration, and each channel's mean over the valid cycles in which it has no gap."""
    spans = np.array([(cycle.start_s, cycle.duration_s) for cycle in cycles if cycle.valid])
    if len(spans) == 0:
        raise InputError(f"{recording.path}: no valid cycle was found, so there is no mean to write")
    duration, (time, first) = spans[:, 1].mean(), np.unique(recording.time, return_index=True)
    phase = np.linspace(0, 1, max(MIN_SAMPLES, round(duration / np.median(np.diff(time)))) + 1)
    means = []
    for channel in recording.channels:
        shapes = np.interp(spans[:, :1] + spans[:, 1:] * phase, time, channel.values[first])
        if (whole := np.isfinite(shapes).all(axis=1)).any():
            means.append(channel._replace(values=shapes[whole].mean(axis=0)))
    return phase * duration, means


def _grid_size(time: Floats) -> int:
    return int(min((time[-1] - time[0]) / np.median(np.diff(time)) + 1.5, MAX_GRID))


def _periods(values: Floats) -> Iterator[int]:
    """Candidates in samples, ever more blurred: narrow pulses at an uneven pace overlap only then."""
    values, blur = signal.detrend(values), 1
    while len(values) >= 4 * MIN_SAMPLES and values.std() > 1e-9:
        unlikeness = _unlikeness(np.clip(values, *np.quantile(values, [0.02, 0.98])))  # one spike must not decide
        dips = signal.find_peaks(-unlikeness, height=-MAX_UNLIKENESS, prominence=0.2)[0]
        dips = dips[(dips >= MIN_SAMPLES) & (dips <= len(values) / 2)]
        if len(dips):
            yield blur * int(dips[unlikeness[dips] <= unlikeness[dips].min() + 0.1][0])  # not one of its multiples
        values, blur = ndimage.gaussian_filter1d(values, 2.0)[::2], 2 * blur


def _unlikeness(values: Floats) -> Floats:
    """By lag: the mean square difference, over its mean at shorter lags (de Cheveigné and Kawahara, 2002)."""
    size = len(values)
    lags, energy = np.arange(1, size * 3 // 4), np.cumsum(values**2)
    products = signal.correlate(values, values, method="fft")[size - 1 + lags]
    difference = (energy[size - 1 - lags] + energy[-1] - energy[lags - 1] - 2 * products) / (size - lags)
    return np.concatenate([[1.0], difference * lags / np.maximum(np.cumsum(difference), 1e-30)])


def _best_split(values: Floats, period: int) -> _Split | None:
    """A contact force splits where contact begins; anything else at the crossing or peak that serves best."""
    noise = np.median(np.abs(np.diff(values, 2))) / 1.65  # the standard deviation, were it white
    low, high = _usual_range(values, period)
    blur = np.clip((noise / (0.01 * (high - low))) ** 2 / 3.5, period / 200, period / 40) if high > low else 1.0
    smooth = signal.fftconvolve(np.pad(values, period, mode="edge"), _bell(period, blur), mode="valid")
    undrifted = smooth - ndimage.grey_opening(smooth, size=period * 3 // 2 | 1)
    contacts, others = [], []
    for version in (smooth, undrifted):
        low, high = _usual_range(version, period)
        unit = (version - low) / ((high - low) or 1.0)
        if _rests_on_a_floor(unit, period):
            contacts.append(_judge(unit, _rises(unit, CONTACT_LEVEL, CONTACT_LEVEL, CONTACT_CONFIRMED), period))
        for side in (unit, 1 - unit):
            others += [_judge(unit, _rises(side, at - HYSTERESIS, at, at + HYSTERESIS), period) for at in LEVELS]
            others.append(_judge(unit, _peaks(side, period), period))
    best = max(filter(None, others), key=lambda split: split.merit, default=None)
    contact = max(filter(None, contacts), key=lambda split: split.merit[0], default=None)
    return contact if contact and (best is None or contact.good >= 0.8 * best.good - 1) else best


def _bell(half_width: int, deviation: float) -> Floats:
    window = signal.windows.gaussian(2 * half_width + 1, deviation)
    return window / window.sum()


def _periods_in_motion(values: Floats, period: int) -> Floats:
    rows = values[: len(values) // period * period].reshape(-1, period)
    ranges = np.ptp(rows, axis=1)
    return rows[ranges >= 0.4 * np.quantile(ranges, 0.9, method="lower")]


def _usual_range(values: Floats, period: int) -> tuple[float, float]:
    rows = _periods_in_motion(values, period)
    return float(np.median(rows.min(axis=1))), float(np.median(rows.max(axis=1)))


def _rests_on_a_floor(unit: Floats, period: int) -> bool:
    return bool(np.mean(np.abs(_periods_in_motion(unit, period)) < 0.04) > CONTACT_REST)


def _rises(values: Floats, low: float, level: float, high: float) -> Floats:
    """For each climb from below `low` to above `high`: where it last passed `level`, between samples."""
    sides = (values > high).astype(int) - (values < low)
    sides[0] = -1 if values[0] < level else 1
    decided = np.flatnonzero(sides)
    tops = decided[1:][np.diff(sides[decided]) > 0]
    crossings = np.flatnonzero((values[:-1] < level) & (values[1:] >= level))
    before = crossings[np.searchsorted(crossings, tops) - 1]
    return before + (level - values[before]) / (values[before + 1] - values[before])


def _peaks(values: Floats, period: int) -> Floats:
    """Between samples, by a parabola."""
    at = signal.find_peaks(values, height=LEVELS[-2], prominence=HYSTERESIS, distance=0.7 * period)[0]
    before, top, after = values[at - 1], values[at], values[at + 1]
    return at + (after - before) / np.maximum(2 * (2 * top - before - after), 1e-12)


def _judge(values: Floats, events: Floats, period: int) -> _Split | None:
    durations = np.diff(events)
    plausible = np.abs(np.log(durations / period)) < np.log(1.6)
    if plausible.sum() < 2 or abs(np.log(np.median(durations[plausible]) / period)) > np.log(1.3):
        return None
    local = ndimage.median_filter(durations[plausible], NEIGHBOURS, mode="mirror")
    tempo = durations / np.interp(events[:-1], events[:-1][plausible], local) - 1
    places = events[:-1, None] + durations[:, None] * np.linspace(0, 1, SHAPE_POINTS, endpoint=False)
    shapes = ndimage.gaussian_filter1d(np.interp(places, np.arange(len(values)), values), 1.5, mode="wrap")
    usual = np.median(shapes[plausible], axis=0)
    grain = np.diff(usual).std() * SHAPE_POINTS / period / 2  # what an edge half a sample late would make
    # Few cycles lie nearer to their own median than a further one would.
    departures = ((shapes - usual).std(axis=1) * (1 + 2 / plausible.sum()) - grain) / max(usual.std(), 1e-12)
    raggedness, unevenness = np.median(departures[plausible]), np.median(np.abs(tempo[plausible]))
    causes = {
        "too long": tempo > np.clip(TEMPO_SPREAD * unevenness, *TEMPO_BOUNDS),
        "too short": -tempo > np.clip(TEMPO_SPREAD * unevenness, *TEMPO_BOUNDS),
        "unlike the others": departures > np.clip(SHAPE_SPREAD * raggedness, *SHAPE_BOUNDS),
    }
    reasons = np.select(list(causes.values()), list(causes), "").tolist()
    return _Split(events, [reason or None for reason in reasons], float(np.sqrt(np.mean(np.minimum(tempo**2, 0.01)))))


def _with_gaps_marked(events: Floats, reasons: list[str | None], time: Floats) -> list[Cycle]:
    steps, cycles = np.diff(time), []
    steps -= np.median(steps)
    for start, end, reason in zip(events[:-1].tolist(), events[1:].tolist(), reasons, strict=True):
        first, last = np.searchsorted(time, [start, end])
        if steps[max(first - 1, 0) : last].max(initial=0) > MAX_GAP * (end - start):
            reason = "samples are missing"
        cycles.append(Cycle(start, end - start, reason is None, reason))
    return cycles
