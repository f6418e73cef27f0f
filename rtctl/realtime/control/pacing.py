"""The phase of one trial when a person sets the pace. It comes from a signal, never from the tracked output.

A Kalman filter estimates the person's phase and tempo. The phase that is played chases that estimate within
the bounds on tempo, so it never jumps and never runs backward, whatever the sensor says.
"""

import math

from rtctl.realtime.control.settings import ControllerSettings, Source
from rtctl_native.kernels import kernel, kernel_part
from rtctl_safety.compiled import REAL, WHOLE, Record, Records, record

CHASE = 30.0  # per second
TEMPO_SLEW = 10.0  # per second
NEAR_START_S = 0.1  # a pace beyond this is left over from the last trial
START_STD_S = 0.1
AT_REST = 5.0  # times the noise: a pace this near zero says only that the person has not begun
RELEASE = 0.5  # of the threshold: a signal must fall this far before it can rise again

PACING = record(
    began=WHOLE,
    resting=WHOLE,  # the pace stands at zero, as the person has yet to move
    events=WHOLE,
    high=WHOLE,
    read_at=REAL,
    waited=REAL,
    speed=REAL,  # of the played phase
    phase=REAL,  # the person's, from the motion's start
    tempo=REAL,
    phase_variance=REAL,
    covariance=REAL,
    tempo_variance=REAL,
)


@kernel
def rises(state: Record, value: float, threshold: float) -> bool:
    if not math.isfinite(value):  # or a dropout would be a fall, and its end an event
        return False
    rose = not state.high and value > threshold
    state.high = value > (threshold - RELEASE * abs(threshold) if state.high else threshold)
    return rose


@kernel
def begin_pacing(settings: ControllerSettings, state: Record, motion_start: float) -> None:
    state.began = settings.head.source == Source.EVENTS
    state.resting = 0
    state.events, state.high, state.read_at, state.waited = 0, 1, -math.inf, 0.0
    state.speed, state.phase, state.tempo = 1.0, -motion_start, 1.0
    state.phase_variance, state.covariance = START_STD_S**2, 0.0
    state.tempo_variance = (0.5 * settings.head.max_tempo_change) ** 2


@kernel
def advance_pacing(
    settings: ControllerSettings,
    state: Record,
    signals: Records,
    now: float,
    elapsed: float,
    played: float,
    span: float,
) -> float:
    """How far the played phase moves. `played` counts from the start of a motion that lasts `span`."""
    head, pacer = settings.head, settings.pacers[0]
    signal = signals[pacer.signal]
    is_new = signal.time > state.read_at and math.isfinite(signal.value)
    if is_new:
        state.read_at = signal.time
    rose = is_new and rises(state, signal.value, pacer.threshold)
    if not state.began:
        state.began = rose if head.source == Source.TRIGGER else is_new and signal.value < NEAR_START_S
        state.resting = head.source == Source.PACE and abs(signal.value) < AT_REST * head.noise
        state.waited += elapsed
        return 0.0
    wanted = 1.0
    if state.resting and is_new and abs(signal.value) >= AT_REST * head.noise:
        state.resting, state.phase = 0, 0.0
    if state.resting:  # the approach slows down so as to end where the motion begins
        wanted = min(1.0, math.sqrt(TEMPO_SLEW * max(0.0, -played)))
    elif head.source != Source.TRIGGER and played < span:
        _predict(state, elapsed, head.tempo_drift)
        if head.source == Source.PACE and is_new and signal.value < span - 3.0 * head.noise:
            _correct(state, signal.value, now - signal.time, head.noise)
        elif head.source == Source.EVENTS and rose and state.events < len(settings.events):
            _correct(state, settings.events[state.events], now - signal.time, head.noise)
            state.events += 1
        wanted = state.tempo + CHASE * (state.phase - played - state.tempo * elapsed)
        # A person may pause, and the rig then waits. Events come too seldom to tell a pause from a miss.
        slowest = 0.0 if head.source == Source.PACE else 1.0 - head.max_tempo_change
        wanted = min(max(wanted, slowest), 1.0 + head.max_tempo_change)
    state.speed += min(max(wanted - state.speed, -TEMPO_SLEW * elapsed), TEMPO_SLEW * elapsed)
    state.waited += max(0.0, 1.0 - state.speed) * elapsed
    return state.speed * elapsed


@kernel
def played_tempo(settings: ControllerSettings, state: Record) -> float:
    """The estimate, which is smooth, unless the played phase has had to part from it."""
    if settings.head.source == Source.TRIGGER or not state.began:
        return 1.0
    if state.resting:
        return state.speed
    slack = 0.5 * settings.head.max_tempo_change
    return min(max(state.tempo, state.speed - slack, 0.0), state.speed + slack, 1.0 + settings.head.max_tempo_change)


@kernel_part
def _predict(state: Record, elapsed: float, drift: float) -> None:
    state.phase += state.tempo * elapsed
    state.phase_variance += elapsed * (2.0 * state.covariance + elapsed * state.tempo_variance)
    state.covariance += elapsed * state.tempo_variance
    state.tempo_variance += drift**2 * elapsed


@kernel_part
def _correct(state: Record, reading: float, age: float, noise: float) -> None:
    surprise = reading + state.tempo * age - state.phase
    spread = state.phase_variance + noise**2
    phase_gain, tempo_gain = state.phase_variance / spread, state.covariance / spread
    state.phase += phase_gain * surprise
    state.tempo = min(max(state.tempo + tempo_gain * surprise, 0.0), 2.0)
    state.tempo_variance -= tempo_gain * state.covariance
    state.covariance *= 1.0 - phase_gain
    state.phase_variance *= 1.0 - phase_gain
