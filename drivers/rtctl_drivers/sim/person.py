"""The simulated person who paces a trial: a start and a tempo of their own, and the signals that show them."""

import math
from enum import IntEnum

from rtctl_drivers.sim.noise import normal, uniform
from rtctl_native.kernels import kernel
from rtctl_safety.compiled import Record, Vector

EVENT_S = 0.02


class Cue(IntEnum):
    """Named as the experiment asks for them."""

    PACE = 0
    TRIGGER = 1
    EVENTS = 2
    STOP_BUTTON = 3


@kernel
def draw_person(head: Record) -> None:
    if head.start_jitter or head.tempo_variation:
        head.shift = head.start_jitter * (2.0 * uniform(head) - 1.0)
        head.haste = head.tempo_variation * (2.0 * uniform(head) - 1.0)


@kernel
def give_cue(cue: int, head: Record, events: Vector, phase: float, now: float) -> float:
    """`phase` is minus infinity between trials."""
    if cue == Cue.PACE:
        return (phase if math.isfinite(phase) else 0.0) + head.pace_noise * normal(head)
    if cue == Cue.STOP_BUTTON:
        return 0.0 if is_trying_the_stop(now) else 1.0
    happening = cue == Cue.TRIGGER and 0.0 <= phase < EVENT_S
    for index in range(len(events) if cue == Cue.EVENTS else 0):
        happening |= 0.0 <= phase - events[index] < EVENT_S
    return 1.0 if happening else 0.0


@kernel
def is_trying_the_stop(now: float) -> bool:
    """The simulated participant presses it once, early on, as a real one is asked to."""
    return 0.1 <= now < 0.3
