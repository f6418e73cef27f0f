"""From markers or a tool path to a joint reference."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import load_experiment
from rtctl.config.reference import Reference
from rtctl.motion import JointSpec, Motion, load_motion
from rtctl.motion.load import read_reference
from rtctl.motion.steps import next_step
from rtctl.planning.plan.draft import MAX_TICKS
from rtctl.planning.plan.planner import nominal_model
from rtctl.planning.plan.resample import Curve
from rtctl.workflows.prepare.ik import Follower, Reach
from rtctl.workflows.prepare.result import require_new, write_reference
from rtctl.workflows.prepare.room import as_pose, room_for
from rtctl_drivers.section import read_section
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about
from rtctl_safety.norms import rms

MAX_SAMPLES = 200_000
FARTHEST_M = 1e6


def follow(
    experiment: str | Path,
    file: str | Path,
    sites: Mapping[str, str | None],
    out: str | Path,
    *,
    axes: str = "x,y,z",
    scale: float = 1.0,
    offset: Sequence[float] | None = None,
    posture: Sequence[float] | None = None,
    tolerance_mm: float = 1.0,
    **reading: Any,
) -> dict[str, Any]:
    """`sites` maps each site to its marker, or to None for the columns x, y and z. `reading` has `[reference]` keys.

    Without an `offset`, the paths are shifted to begin where the sites are in the posture.
    Nothing is written if a stretch is out of reach.
    """
    path, out = Path(experiment), Path(out)
    settings = load_experiment(path)
    require_new(out, [path, Path(file), settings.model.file])
    if not (sites and 0 < scale < np.inf and 0 < tolerance_mm < np.inf):
        raise InputError("name at least one site, and give a scale and a tolerance above zero")
    if offset is not None and (np.shape(offset) != (3,) or not np.isfinite(offset).all()):
        raise InputError("the offset should be three numbers, in metres")
    model, turn = nominal_model(settings), _turn(axes)
    with about(path):
        room = room_for(settings, model)
        rest = room.middle if posture is None else as_pose(posture, room, "posture")
        follower = Follower(model, list(sites), rest)
    source, smoothed_by = _read_paths(Path(file), list(sites.values()), reading)
    if (
        not scale * float(np.abs(source.positions).max()) + float(np.abs(0 if offset is None else offset).max())
        < FARTHEST_M
    ):
        raise InputError(f"{file}: with that scale and offset, the path is over {FARTHEST_M:g} m away")
    paths = scale * source.positions.reshape(len(source.time), -1, 3) @ turn.T
    shift = (follower.places(rest) - paths[0]).mean(axis=0) if offset is None else np.array(offset, float)
    placing = {"axes": axes, "scale": scale, "offset_m": shift.tolist()}
    steps = [*source.steps, next_step(source.steps[-1], "transform", placing, source.time, paths + shift)]
    reach = follower.follow(source.time, paths + shift, room.lower, room.upper, room.speed, 1e-3 * tolerance_mm)
    report = (
        _report(source.time, reach, list(sites), tolerance_mm) | placing | {"smoothed_by_mm": 1e3 * scale * smoothed_by}
    )
    solving = {"sites": dict(sites), "posture": rest.tolist(), "worst_residual_mm": report["worst_residual_mm"]}
    steps.append(next_step(steps[-1], "inverse_kinematics", solving, source.time, reach.positions))
    if not report["out_of_reach"]:
        write_reference(out, model, Motion(source.time, reach.positions, tuple(steps)))
    return report


def _turn(axes: str) -> Matrix:
    """`axes` says which of the file's axes is the model's x, y and z."""
    parts = [re.fullmatch(r"\s*([+-]?)([xyz])\s*", part) for part in axes.lower().split(",")]
    if sorted(part[2] if part else "" for part in parts) != list("xyz"):
        raise InputError(f'the axes should name x, y and z once each, as in "x,-z,y", not {axes!r}')
    return np.array([np.eye(3)["xyz".index(part[2])] * float(f"{part[1]}1") for part in parts if part])


def _read_paths(file: Path, markers: list[str | None], reading: dict[str, Any]) -> tuple[Motion, float]:
    """Also how far smoothing has moved them, in metres."""
    reference = read_section(Reference, {"file": file, **{k: v for k, v in reading.items() if v is not None}}, Path())
    recording, _ = read_reference(reference)
    columns = [column for marker in markers for column in (recording.marker_columns(marker) if marker else "xyz")]
    if len(set(columns)) < len(columns):
        raise InputError("two sites cannot follow the same marker")
    motion = load_motion(reference, [JointSpec(column, "m", -np.inf, np.inf) for column in columns])
    if len(motion.time) > MAX_SAMPLES:
        raise InputError(
            f"{file}: it has {len(motion.time)} samples, and inverse kinematics takes {MAX_SAMPLES}; crop it"
        )
    if reference.lowpass_hz is None:
        return motion, 0.0
    step = min(float(np.median(np.diff(motion.time))), 0.1 / reference.lowpass_hz)
    if motion.time[-1] > MAX_TICKS * step:
        raise InputError(f"{file}: {motion.time[-1]:g} s is too long to filter at {reference.lowpass_hz:g} Hz")
    smooth = (
        Curve(motion.time, motion.positions, ["m"] * len(columns), reference.lowpass_hz, step).at(motion.time).positions
    )
    record = next_step(motion.steps[-1], "lowpass", {"hz": reference.lowpass_hz}, motion.time, smooth)
    return Motion(motion.time, smooth, (*motion.steps, record)), float(np.abs(smooth - motion.positions).max())


def _report(time: Vector, reach: Reach, sites: list[str], tolerance_mm: float) -> dict[str, Any]:
    misses = 1e3 * reach.misses
    edges = np.flatnonzero(np.diff(misses.max(axis=1) > tolerance_mm, prepend=False, append=False))
    return {
        "required_dof": 3 * len(sites),
        "controllable_dof": int(reach.controllable.min()),
        "rms_residual_mm": rms(misses),
        "worst_residual_mm": float(misses.max()),
        "out_of_reach": [
            {
                "site": sites[misses[first:end].max(axis=0).argmax()],
                "start_s": float(time[first]),
                "end_s": float(time[end - 1]),
                "worst_mm": float(misses[first:end].max()),
            }
            for first, end in edges.reshape(-1, 2)
        ],
    }
