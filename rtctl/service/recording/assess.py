"""Whether a trial counts, and what it measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rtctl.logbook.entries import Trial
from rtctl.logbook.figures import known_rms
from rtctl.logbook.segment import Segment
from rtctl.realtime.control.plan import Plan, Stage, trial_span
from rtctl.realtime.control.settings import ControllerSettings, Source
from rtctl.service.recording.alignment import align
from rtctl.service.recording.dead_signals import FLAT
from rtctl_safety.compiled import Matrix, Records, Vector
from rtctl_safety.faults import describe
from rtctl_safety.modes import Mode

MAX_GAP_S = 0.02
MAX_GAP_TICKS = 2  # at rates so low that this is longer
RATE_TOLERANCE = 0.03
SKIP_TOLERANCE = 0.07  # a device that is a little slow shows on the host's clock as single ticks skipped
SATURATED_SHARE = 0.4  # of the motion: learning can still work its way out of less
HELD_BACK = 0.1  # of the command's range: a rate limit that takes off less is only trimming noise
STILL = 1e-9  # of the tracking limit: a reference that moves less is constant but for rounding
SATURATED = "the drive of "  # how that reason begins
UNFINISHED = "it was interrupted, and what had been saved of it was recovered"


def assess(index: int, command: int, file: str, segment: Segment | None, names: list[str]) -> Trial:
    ticks: Any = segment.ticks[trial_span(segment.ticks)] if segment else []
    if segment is None or not len(ticks):
        return Trial(
            index,
            command,
            file,
            False,
            why_ended(segment.ticks[-1], names) if segment and len(segment.ticks) else UNFINISHED,
            None,
        )
    period = float(segment.opening["limits"]["rig"]["period"])
    motion = ticks[ticks["trace"]["stage"] == Stage.MOTION]
    targets = motion["command"]["targets"]["value"]
    metrics = timing(ticks[ticks["trace"]["mode"] == Mode.RUNNING], period) | {
        "rms_feedback": known_rms(motion["efforts"]["feedback"]),
        "limited_ticks": int(np.count_nonzero(ticks["trace"]["limited"])),
    }
    if segment.opening["simulated"]:
        metrics["true_rms_error"] = known_rms(motion["sample"]["truth"]["positions"]["value"] - targets)
    finished = ticks[-1]["trace"]["mode"] == Mode.HOLDING
    if finished:
        efforts, commanded = motion["efforts"], segment.opening["limits"]["commanded"]
        wanted, sent = efforts["feedforward"] + efforts["feedback"], motion["command"]["values"]["value"]
        reason = why_mistimed(metrics, period) or why_saturated(wanted, sent, commanded, names)
        reason = reason or why_unmoved(motion, segment.opening["limits"]["measured"], names)
    else:
        reason = why_ended(ticks[-1], names)
    error = known_rms(motion["sample"]["readings"]["value"] - targets)
    opening = segment.opening
    settings = ControllerSettings(**opening["wiring"])
    metrics |= side_metrics(
        ticks,
        opening["signals"],
        opening["outputs"],
        opening["limits"]["signals"],
        ticks["command"]["head"]["motion_time"],
    )
    if finished and settings.head.source != Source.TIME:
        figures, misfit = align(settings, Plan(**next(iter(segment.plans.values()))), ticks)
        error, reason, metrics = figures.pop("rms_error", error), reason or misfit, metrics | figures
    return Trial(index, command, file, reason is None, reason, error, metrics)


def why_ended(last: Any, names: list[str]) -> str:
    fault = last["command"]["head"]["fault"]
    if fault["code"]:
        return f"fault: {describe(fault, names)}"
    return "it was stopped" if last["trace"]["mode"] in (Mode.STOPPING, Mode.DISABLED) else UNFINISHED


def why_gapped(gap: float, period: float) -> str | None:
    allowed = max(MAX_GAP_S, MAX_GAP_TICKS * period)
    return f"it has a gap of {1e3 * gap:.1f} ms (limit {1e3 * allowed:g} ms)" if gap > allowed + 1e-9 else None


def why_mistimed(metrics: dict[str, Any], period: float) -> str | None:
    if reason := why_gapped(metrics["longest_gap_s"], period):
        return reason
    if abs(metrics["period_s"] / period - 1) > RATE_TOLERANCE:
        return f"the driver ran at {1 / metrics['period_s']:.4g} Hz, not {1 / period:g} Hz"
    if metrics["single_skips"] > SKIP_TOLERANCE:
        return (
            f"the driver fell behind {1 / period:g} Hz: it skipped a tick after {metrics['single_skips']:.0%} of them"
        )
    return None


def why_saturated(wanted: Matrix, sent: Matrix, commanded: Records, names: Sequence[str]) -> str | None:
    """A saturated drive plays neither the command nor the feedback, so its trial says nothing about them."""
    lower, upper = commanded["lower"], commanded["upper"]
    saturated = (wanted < lower) | (wanted > upper) | (np.abs(wanted - sent) > HELD_BACK * (upper - lower))
    shares = saturated.sum(axis=0) / max(1, len(saturated))
    if shares.max() <= SATURATED_SHARE:
        return None
    name = names[commanded["channel"][shares.argmax()]]
    return f"{SATURATED}{name} was saturated for {shares.max():.0%} of the motion (limit {SATURATED_SHARE:.0%})"


def why_unmoved(motion: Records, measured: Records, names: Sequence[str]) -> str | None:
    """In a motion smaller than the allowance for a frozen sensor, a dead encoder is no fault."""
    if not len(motion):
        return None
    travels = np.ptp(motion["command"]["targets"]["value"], axis=0) / measured["tracking"]
    is_dead = (np.ptp(motion["sample"]["readings"]["value"], axis=0) == 0) & (
        travels > max(FLAT * travels.max(), STILL)
    )
    if not is_dead.any():
        return None
    return f"the reading of {names[is_dead.argmax()]} never changed, although its reference moved; check its encoder"


def timing(ticks: Records, period: float) -> dict[str, Any]:
    """A gap is a time without a fresh command at the driver, whether samples or commands went missing."""
    head = ticks["sample"]["head"]
    if len(head) < 3:
        return {}
    steps = np.diff(head["time"])
    acted_on = np.interp(head["answered"][1:], head["sequence"], head["time"])
    round_trips = head["round_trip"][1:][np.isfinite(head["round_trip"][1:])]
    usual = steps[steps < 1.5 * np.median(steps)]
    return {
        "period_s": float(usual.mean()),
        "single_skips": float(np.mean(np.round(steps / period) == 2)),
        "longest_gap_s": max(0.0, round(float((head["time"][1:] - acted_on).max()) - period, 9)),
        "missed_ticks": round((head["time"][-1] - head["time"][0]) / period) + 1 - len(np.unique(head["answered"])),
        "round_trip_median_s": float(np.median(round_trips)) if len(round_trips) else None,
        "round_trip_p99_s": float(np.percentile(round_trips, 99)) if len(round_trips) else None,
    }


def side_metrics(
    ticks: Records, signals: Sequence[str], outputs: Sequence[str], limits: Records, times: Vector
) -> dict[str, Any]:
    """Each signal's greatest age and its clock's offset, and when each output really came on."""
    head = ticks["sample"]["head"]
    metrics: dict[str, Any] = {}
    for index, name in enumerate(signals):
        signal = ticks["sample"]["signals"][:, index]
        age = float((head["time"] - signal["time"]).max())
        entry = {"oldest_s": age if np.isfinite(age) else None, "clock_offset_s": float(signal["offset"][-1])}
        metrics.setdefault("signals", {})[name] = entry | {"stale": not age <= limits["max_age"][index]}
    for bit, name in enumerate(outputs):
        # A sample reports what was switched just after the sample before it.
        switched = np.flatnonzero(np.diff(head["outputs"] >> bit & 1) > 0)
        metrics.setdefault("outputs_s", {})[name] = float(times[switched[0]]) if len(switched) else None
    return metrics
