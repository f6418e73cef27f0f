"""What would make a refused motion fit. A change of speed or a filter is planned in full before it is offered."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.motion import Motion
from rtctl.planning.model.dynamics import Model
from rtctl.planning.plan.draft import Draft
from rtctl.planning.plan.feasibility import MAX_SLOWDOWN, SLOWDOWN_STEP
from rtctl.planning.plan.resample import MIN_SAMPLES_TO_SMOOTH
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError

CUTOFFS_HZ = (20, 10, 5, 2)
MAX_DEPARTURE = 0.02  # of the travel: smoothing that takes away more changes the motion
MIN_STAIRS, MAX_STAIR = 8, 0.25  # fewer, or higher than this share of the travel, and the steps are the motion
FURTHER = 1.25  # when the motion itself fits, and the moves around it do not


def remedies(experiment: Experiment, model: Model, source: Motion, draft: Draft) -> str:
    if shifts := list(_shifts(experiment, model, source, draft)):
        return "; ".join(shifts)
    slower = "no slow-down would fit"
    with contextlib.suppress(InputError):  # it has become too long
        slower = _slowing(experiment, model, source, draft) or slower
    smoother = _smoothing(experiment, model, source)
    return f"{slower}; {smoother}" if smoother else slower


def _shifts(experiment: Experiment, model: Model, source: Motion, draft: Draft) -> Iterator[str]:
    """For each joint whose samples leave its range, which no change of speed would mend."""
    joints, key = model.mechanism.measured, "reference.offset"
    offsets = per_joint(experiment.reference.offset, model.mechanism.names, key, 0.0)
    for joint, limit, positions, offset in zip(
        joints, draft.envelope.limits.measured, source.positions.T, offsets, strict=True
    ):
        least, most = limit.lower - positions.min(), limit.upper - positions.max()
        if least <= 0 <= most:
            continue
        turns = math.ceil(least / math.tau) if least > 0 else math.floor(most / math.tau)
        if least > most:
            yield (
                f"{joint.name} travels {np.ptp(positions):.3g} {joint.unit} and its range is only "
                f"{limit.upper - limit.lower:.3g} {joint.unit} wide, so check its column's unit (reference.unit) "
                "or shrink the motion (reference.scale)"
            )
        elif joint.unit == "rad" and least <= turns * math.tau <= most:
            count = "one turn" if abs(turns) == 1 else f"{abs(turns)} turns"
            yield (
                f"{count} {'more' if turns > 0 else 'less'} is the same pose and fits the range of {joint.name} "
                f"({key}.{joint.name} = {offset + turns * math.tau:.9f})"
            )
        else:
            yield (
                f"if the file's zero for {joint.name} is not the model's, give the difference as {key}.{joint.name}: "
                f"{offset + least:.3g} to {offset + most:.3g} {joint.unit} would fit its range"
            )


def _slowing(experiment: Experiment, model: Model, source: Motion, draft: Draft) -> str | None:
    """A low-pass filter takes less out of a slower motion, so one estimate is not enough."""
    reference, factor, setting = experiment.reference, 1.0, ""
    while (more := draft.envelope.slowdown(draft.motion, draft.period)) is not None:
        if more <= SLOWDOWN_STEP and setting and _fits(draft):
            return f"{factor:.3g} times slower would fit (reference.{setting})"
        factor *= max(more, 1.02) if more > SLOWDOWN_STEP else max(FURTHER, factor**0.5)
        if factor > MAX_SLOWDOWN:
            break
        if reference.duration_s:
            duration = float(f"{reference.duration_s * factor:.3g}")
            factor, setting = duration / reference.duration_s, f"duration_s = {duration:g}"
        else:
            speed = float(f"{(reference.speed or 1) / factor:.3g}")
            factor, setting = (reference.speed or 1) / speed, f"speed = {speed:g}"
        draft = Draft.of(experiment, model, source._replace(time=source.time * factor))
    return None


def _smoothing(experiment: Experiment, model: Model, source: Motion) -> str | None:
    if experiment.reference.lowpass_hz or len(source.time) < MIN_SAMPLES_TO_SMOOTH:
        return None
    heights, highest_hz = _stairs(source)
    for cutoff in (cutoff for cutoff in CUTOFFS_HZ if cutoff <= highest_hz):
        reference = experiment.reference.model_copy(update={"lowpass_hz": cutoff})
        with contextlib.suppress(InputError):  # too high for the rate, or too low for the motion
            draft = Draft.of(experiment.model_copy(update={"reference": reference}), model, source)
            if (draft.curve.departure > MAX_DEPARTURE * draft.curve.travel + heights).any():
                return None
            if _fits(draft) and (draft.envelope.slowdown(draft.motion, draft.period) or 2) <= SLOWDOWN_STEP:
                return f"smoothing would fit (reference.lowpass_hz = {cutoff})"
    return None


def _stairs(source: Motion) -> tuple[Vector, float]:
    """A log that is written faster than its sensor is read repeats each value, and a filter has to cut those stairs.

    Returns their height for each joint, and the highest frequency that the sensor's own samples hold.
    """
    heights, highest_hz = np.zeros(source.positions.shape[1]), math.inf
    for joint, positions in enumerate(source.positions.T):
        steps = np.abs(np.diff(positions))
        changes = np.flatnonzero(steps)
        held = np.count_nonzero(np.diff(changes) > 1)
        if held >= max(MIN_STAIRS, len(changes) / 2) and steps.max() <= MAX_STAIR * np.ptp(positions):
            heights[joint] = steps.max()
            highest_hz = min(highest_hz, 0.501 / float(np.median(np.diff(source.time[changes]))))
    return heights, max(highest_hz, min(CUTOFFS_HZ))


def _fits(draft: Draft) -> bool:
    try:
        draft.parts()
    except InputError:
        return False
    return True
