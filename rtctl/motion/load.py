"""From the `[reference]` table to joint samples: read, map, crop, fill gaps, retime."""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from rtctl.config.reading import ReadOptions
from rtctl.config.reference import Reference
from rtctl.motion.gaps import check_no_dropout, fill_gaps
from rtctl.motion.mapping import JointSpec, map_joints
from rtctl.motion.read import motion_files, read_recording
from rtctl.motion.recording import Floats, Recording
from rtctl.motion.steps import Step, hash_arrays, hash_files, next_step, steps_before
from rtctl_safety.errors import InputError

# A bound typed as 0.6 still takes the sample whose time works out as 0.6000000000000001.
_SLACK_S = 1e-6
# Two positions are the same within this share of the joint's travel and of its largest step, or within rounding.
_SAME_TRAVEL, _SAME_STEP, _SAME_LEAST = 1e-3, 0.1, 1e-7


class Motion(NamedTuple):
    time: Floats  # seconds from 0, strictly increasing, perhaps uneven
    positions: Floats  # samples x joints, SI, finite
    steps: tuple[Step, ...]
    notes: tuple[str, ...] = ()  # what was concluded, which the user should know


def load_motion(reference: Reference, joints: Sequence[JointSpec]) -> Motion:
    recording, read = read_reference(reference)
    time = recording.time - recording.time[0]
    window = crop_window(time, reference)

    positions, mapping, notes = map_joints(recording, reference, joints, window)
    steps = [*steps_before(reference.file, read["input_sha256"]), read]
    steps.append(next_step(read, "map", mapping, time, positions))

    def record(name: str, **parameters: object) -> None:
        steps.append(next_step(steps[-1], name, parameters, time, positions))

    samples: np.ndarray = np.arange(len(time))
    if len(samples[window]) < len(samples):
        samples, time, positions = samples[window], time[window], positions[window]
        record("crop", start_s=float(time[0]), end_s=float(time[-1]))

    def place(row: int) -> str:
        return recording.place(samples[row])

    repeats = np.flatnonzero(np.diff(time) == 0) + 1
    if len(repeats):
        same = _are_the_same(positions, repeats)
        if not same.all():
            raise InputError(
                f"{place(repeats[~same][0])}: the time repeats with different positions; "
                "if the times were rounded, set reference.sample_rate_hz"
            )
        kept = np.delete(np.arange(len(time)), repeats)
        samples, time, positions = samples[kept], time[kept], positions[kept]
        record("drop_repeats", samples=len(repeats))

    if not recording.waypoints:
        check_no_dropout(time, reference.max_gap_s, place)
    names = [mapping[joint.name]["column"] for joint in joints]
    positions, filled = fill_gaps(time, positions, names, reference.max_gap_s, place)
    if filled:
        record("fill_gaps", max_gap_s=reference.max_gap_s, method="cubic spline", samples=filled)

    span_s = float(time[-1] - time[0])
    speed = span_s / reference.duration_s if reference.duration_s else reference.speed or 1.0
    if speed != 1 or time[0] != 0:
        time = (time - time[0]) / speed
        record("retime", speed=speed, duration_s=float(time[-1]))
    return Motion(time, positions, tuple(steps), tuple(notes))


def _are_the_same(positions: Floats, repeats: np.ndarray) -> np.ndarray:
    """For each row that repeats a time. MoveIt's last two points may differ a little, but not by a whole step."""
    steps = np.abs(np.diff(positions, axis=0))
    travel = np.fmax.reduce(positions) - np.fmin.reduce(positions)
    slack = np.maximum(np.minimum(_SAME_TRAVEL * travel, _SAME_STEP * np.fmax.reduce(steps)), _SAME_LEAST)
    missing = np.isnan(positions)
    return ((steps[repeats - 1] <= slack) | (missing[repeats] & missing[repeats - 1])).all(axis=1)


def read_reference(reference: Reference) -> tuple[Recording, Step]:
    """The recording, and the first step of its record."""
    options = reference.model_dump(include={field.name for field in fields(ReadOptions)}, exclude_none=True)
    recording = read_recording(reference.file, **options)
    return recording, Step(
        name="read",
        parameters={"file": reference.file.name, **options, "notes": list(recording.notes)},
        input_sha256=hash_files(motion_files(reference.file, reference)),
        output_sha256=hash_arrays(recording.time, *(channel.values for channel in recording.channels)),
    )


def crop_window(time: Floats, reference: Reference) -> slice:
    """The samples from `start_s` to `end_s`. `time` counts from the file's first sample."""
    end_s = reference.end_s or float(time[-1])
    last_step_s = time[-1] - time[-2:][0]
    if max(reference.start_s, end_s) > time[-1] + last_step_s + _SLACK_S:
        raise InputError(
            f"{reference.file}: reference.start_s or reference.end_s lies past the end; "
            f"they count from the first sample, and the file lasts {time[-1]:g} s"
        )
    first, stop = np.searchsorted(time, [reference.start_s - _SLACK_S, end_s + _SLACK_S])
    if stop - first < 2 or time[stop - 1] == time[first]:
        raise InputError(
            f"{reference.file}: a motion needs at least 2 samples at different times, "
            f"and there are fewer from {reference.start_s:g} to {end_s:g} s"
        )
    return slice(first, stop)
