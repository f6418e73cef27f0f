"""A simulated walker's ankle: strides of varying length, noise, stumbles and stops."""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, sosfreqz

from rtctl_drivers.sim.noise import STREAM, normal
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import REAL, WHOLE, Matrix, Record, Records, record

STRIDE_S, STRIDE_VARIATION, STRIKE_JITTER_S = 1.2, 0.02, 0.003
STANCE = 0.6  # of a stride
WANDER = math.radians(0.75)
STRIDES = 20_000  # nearly seven hours; the walker then stands still
STUMBLE_S, STUMBLE_PACE = 0.4, 0.2
PACE_LAG_S = 0.08

# The mean right stride of subject01_walk1_ik.mot (OpenSim; Stanford University and the authors; Apache-2.0),
# from heel strike to heel strike: the mean and twelve harmonics of the ankle's angle, in radians.
HARMONICS = (
    0.067036 + 0j, -0.110128 - 0.056779j, 0.051230 + 0.047900j, -0.055969 + 0.028113j, 0.029198 - 0.022877j,
    0.018020 + 0.035462j, -0.006381 - 0.000667j, 0.012058 + 0.002158j, -0.001380 + 0.009051j,
    -0.003098 - 0.002294j, 0.003609 + 0.000477j, -0.001304 + 0.001579j, 0.000242 - 0.000931j,
)  # fmt: skip

STRIDE = record(
    start=REAL,  # on the walker's own clock, which slows in a stumble and stands in a stop
    cubic=REAL,
    square=REAL,
    linear=REAL,
    jitter=REAL,
    stumbles=WHOLE,
    stops_for=REAL,
    unsensed=WHOLE,
    doubled=WHOLE,
)
WALKER = record(stream=STREAM, clock=REAL, pace=REAL, stride=WHOLE, hindered=REAL, angle=REAL, contact=REAL)


def draw_strides(random: np.random.Generator, legs: int) -> Records:
    """Legs by strides. The second leg strikes halfway between the first one's strikes."""
    strikes = np.cumsum(STRIDE_S * (1 + STRIDE_VARIATION * random.standard_normal(STRIDES + 2)))
    strides = np.zeros((legs, STRIDES), STRIDE)
    for leg, table in enumerate(strides):
        starts = (strikes[1:] * leg / 2 + strikes[:-1] * (1 - leg / 2)) - strikes[0] - STANCE * STRIDE_S
        table["start"] = starts[:-1]
        table["cubic"], table["square"], table["linear"], _ = CubicSpline(starts, np.arange(len(starts))).c
        table["jitter"] = STRIKE_JITTER_S * random.standard_normal(STRIDES)
    return strides


def wander_filter(period: float) -> Matrix:
    """Second-order sections that turn unit white noise into the ankle's wander."""
    sections = np.vstack([butter(order, cutoff, fs=1 / period, output="sos") for order, cutoff in ((1, 1), (4, 8))])
    sections[0, :3] *= WANDER / np.sqrt(np.mean(np.abs(sosfreqz(sections, 1 << 16)[1]) ** 2))
    return sections


@kernel
def walk(walker: Record, strides: Records, sections: Matrix, memory: Matrix, step: float) -> None:
    stride = strides[walker.stride]
    walker.pace += (_wanted_pace(walker, stride, step) - walker.pace) * step / (step + PACE_LAG_S)
    walker.clock = min(walker.clock + walker.pace * step, strides[-2].start)
    if walker.clock >= strides[walker.stride + 1].start and walker.stride < len(strides) - 3:
        walker.stride, walker.hindered = walker.stride + 1, 0.0
        stride = strides[walker.stride]
    since, following = walker.clock - stride.start, strides[walker.stride + 1]
    phase = ((stride.cubic * since + stride.square) * since + stride.linear) * since
    turn, angle = complex(math.cos(math.tau * phase), math.sin(math.tau * phase)), 0j
    for harmonic in HARMONICS[::-1]:
        angle = angle * turn + harmonic
    walker.angle = angle.real + _filter(sections, memory, normal(walker))
    standing = since >= stride.jitter and phase < STANCE and not stride.unsensed
    early = walker.clock >= following.start + following.jitter and not following.unsensed
    walker.contact = 1.0 if (standing and not (stride.doubled and 0.3 < phase < 0.35)) or early else 0.0


@kernel
def _wanted_pace(walker: Record, stride: Record, step: float) -> float:
    if walker.clock - stride.start < 0.3 * STRIDE_S:
        return 1.0
    walker.hindered += step
    if walker.hindered < stride.stops_for:
        return 0.0
    return STUMBLE_PACE if stride.stumbles and walker.hindered < STUMBLE_S else 1.0


@kernel
def _filter(sections: Matrix, memory: Matrix, value: float) -> float:
    for index in range(len(sections)):
        result = sections[index, 0] * value + memory[index, 0]
        memory[index, 0] = sections[index, 1] * value - sections[index, 4] * result + memory[index, 1]
        memory[index, 1] = sections[index, 2] * value - sections[index, 5] * result
        value = result
    return value
