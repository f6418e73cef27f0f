"""After a paced trial: how the person's time maps to the reference's, from the pacing signal alone.

A warp fitted to the tracked output would erase the very lag that learning is there to remove.
"""

from typing import Any

import numpy as np
from scipy.interpolate import make_lsq_spline

from rtctl.learn.filters import resample
from rtctl.realtime.control.pacing import PACING, rises
from rtctl.realtime.control.plan import Plan, Stage
from rtctl.realtime.control.settings import ControllerSettings, Source
from rtctl_safety.compiled import Records, Vector, blank
from rtctl_safety.norms import rms

KNOT_S = 0.4
MIN_READINGS = 8
MIN_COVERAGE = 0.8  # of the motion: the warp is only a guess beyond its readings


class Unaligned(Exception):
    """The signal does not say where the person was."""


def align(settings: ControllerSettings, plan: Plan, ticks: Records) -> tuple[dict[str, Any], str | None]:
    """The figures of a finished trial, and why it may not be learned from, if so."""
    motion, head = ticks[ticks["trace"]["stage"] == Stage.MOTION], ticks["sample"]["head"]
    motion = motion[motion["trace"]["phase"] > plan.head.motion_start + plan.head.step]  # a wait would flatter it
    due = head["time"][0] - ticks["trace"]["phase"][0] + plan.head.motion_start
    times = motion["sample"]["head"]["time"] - due
    reference_times = np.arange(plan.head.rows) * plan.head.step - plan.head.motion_start
    turns = ticks["command"]["targets"]["value"][-1] - plan.targets["value"][-1]

    def error_at(phases: Vector, positions: Any) -> float:
        return rms(resample(reference_times, plan.targets["value"], phases) + turns - positions)

    measured = motion["sample"]["readings"]["value"]
    figures: dict[str, Any] = {"unaligned_rms_error": error_at(times, measured)}
    if settings.head.source == Source.TRIGGER:
        shift = float(times[0] - motion["trace"]["phase"][0] + plan.head.motion_start)
        return figures | {"alignment": {"shift_s": shift, "tempo": 1.0, "doubt_s": float(settings.head.noise)}}, None
    try:
        knots, phases, standard_error = _warp(settings, ticks, due, plan.head.motion_end - plan.head.motion_start)
    except Unaligned as error:
        return figures, str(error)
    slopes = np.diff(phases) / np.diff(knots)
    tempo = float((phases[-1] - phases[0]) / (knots[-1] - knots[0]))
    shift = float(knots[0] - phases[0] / max(slopes[0], 1e-9))
    person = make_lsq_spline(knots, phases, np.r_[knots[0], knots, knots[-1]], k=1)(times)
    figures["rms_error"] = error_at(person, measured)
    figures["alignment"] = {
        "shift_s": shift,
        "tempo": tempo,
        "doubt_s": standard_error,
        "warp": [knots.tolist(), phases.tolist()],
    }
    if np.isfinite(true_phase := motion["sample"]["truth"]["phase"]).all():
        figures["true_rms_error"] = error_at(true_phase, motion["sample"]["truth"]["positions"]["value"])
    if np.abs(slopes - 1).max() > settings.head.max_tempo_change:
        worst = slopes[np.abs(slopes - 1).argmax()]
        return figures, f"the tempo reached {worst:.3g} (limit 1 ± {settings.head.max_tempo_change:g})"
    if standard_error > settings.head.noise:
        return (
            figures,
            f"the pace is too erratic: the warp's standard error is {standard_error:.2g} s "
            f"(limit {settings.head.noise:g} s)",
        )
    max_shift = settings.head.max_shift
    return figures, f"the person began {shift:+.3g} s off (limit {max_shift:g} s)" if abs(shift) > max_shift else None


def _warp(settings: ControllerSettings, ticks: Records, due: float, span: float) -> tuple[Vector, Vector, float]:
    """Knots in time, the phase at each, and the standard error of those phases."""
    pacer = settings.pacers[0]
    signal = ticks[ticks["trace"]["stage"] > Stage.SETTLE]["sample"]["signals"][:, pacer.signal]
    signal = signal[np.isfinite(signal["value"])]
    times, first = np.unique(signal["time"] - due, return_index=True)
    values = signal["value"][first]
    if settings.head.source == Source.EVENTS:
        found = rising_times(times, values, pacer.threshold)
        if len(found) != len(settings.events):
            raise Unaligned(f"there were {len(found)} events, not {len(settings.events)}")
        alone = [1.0] * (len(found) == 1)  # one event gives a shift, and says nothing of the tempo
        return (
            np.r_[found, found[:1][: len(alone)] + 1],
            np.r_[settings.events, settings.events[: len(alone)] + 1],
            float(settings.head.noise),
        )
    # A pace may stay at either end while the person waits there.
    margin = 3 * settings.head.noise
    begun = np.maximum.accumulate(values < margin)
    inside = (
        begun
        & (np.minimum.accumulate(values[::-1])[::-1] > margin)
        & (np.maximum.accumulate(values * begun) < span - margin)
    )
    times, values = times[inside], values[inside]
    if len(times) < MIN_READINGS:
        raise Unaligned(f"the pace gave only {len(times)} readings within the motion")
    if np.ptp(values) < MIN_COVERAGE * span:
        raise Unaligned(f"the pace was sound for only {np.ptp(values) / span:.0%} of the motion")
    pieces = int(np.clip(np.ptp(times) / KNOT_S, 1, len(times) // MIN_READINGS))
    knots = np.quantile(times, np.linspace(0, 1, pieces + 1))
    warp = make_lsq_spline(times, values, np.r_[knots[0], knots, knots[-1]], k=1)
    return knots, warp(knots), float(np.std(warp(times) - values) * np.sqrt(len(knots) / len(times)))


def rising_times(times: Vector, values: Vector, threshold: float) -> Vector:
    """As the loop sees them."""
    state = blank(PACING)
    state.high = 1
    return times[[rises(state, value, threshold) for value in values]]
