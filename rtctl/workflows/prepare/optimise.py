"""From a motion that does not fit, or only a start and a goal, to one that does."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import Experiment, load_experiment
from rtctl.motion import Motion, Step
from rtctl.motion.steps import hash_arrays, hash_file, next_step
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan import moves
from rtctl.planning.plan.actuation import ACTUATIONS, actuation_of
from rtctl.planning.plan.draft import Draft
from rtctl.planning.plan.planner import load_reference, nominal_model
from rtctl.workflows.prepare.ilqr import Problem, ilqr
from rtctl.workflows.prepare.result import require_new, write_reference
from rtctl.workflows.prepare.room import Room, as_pose, room_for, with_braking_room
from rtctl.workflows.prepare.shooting import Box, Shooter, Shot, shoot
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about

KNOT_S, SUBSTEP_S = 0.02, 0.001
DURATION_S = (0.1, 120.0)
SMOOTH_S = 0.05  # a change of torque over this time costs as much as the torque itself
TRACKING_SCALE, GOAL_SCALE = 0.1, 0.001  # of the tracking limit: such an error costs as much as full torque throughout
ARRIVED = 0.02  # of the tracking limit
STAGES = (1e-4, 1e-2, 1.0)  # of the goal's weight: at full weight from afar, the first steps are wild
NARROWINGS = 4  # of the ranges, to leave room for braking


def optimise(
    experiment: str | Path,
    out: str | Path,
    *,
    start: Sequence[float] | None = None,
    goal: Sequence[float] | None = None,
    duration_s: float | None = None,
    torque_share: float = 0.8,
    max_iterations: int = 500,
) -> dict[str, Any]:
    """From rest to rest: near the experiment's reference or, given a `start` and a `goal`, with the least effort.

    The file is written only if the result reaches the goal and fits the limits.
    """
    path, out = Path(experiment), Path(out)
    settings = load_experiment(path)
    _require_sense(settings, start, goal, duration_s, torque_share, max_iterations)
    require_new(out, [path, settings.model.file, *([settings.reference.file] if start is None else [])])
    model = nominal_model(settings)
    source = load_reference(settings, model) if start is None else None
    with about(path):
        room = room_for(settings, model)
        wish, step, first = _wish(settings, model, room, source, start, goal, duration_s)
    shooter = Shooter(model, step, math.ceil(step / SUBSTEP_S))
    pose_problem = partial(_problem, model, wish, step, torque_share, source is not None)
    poses = np.empty(((len(wish) - 1) * shooter.engine.substeps, wish.shape[1]))
    shot, iterations = _first_shot(shooter, pose_problem(room, STAGES[0]), model, wish, step, poses), 0
    for stage in (*STAGES, *[None] * NARROWINGS):
        if stage is None:
            positions, velocities = np.hsplit(shot.states[:, : 2 * wish.shape[1]], 2)
            knots = Trajectory(positions, velocities, 0 * wish)
            if (narrower := with_braking_room(room, actuation_of(model).limits(settings, model, knots), knots)) is None:
                break
            room = narrower
        problem = pose_problem(room, stage or STAGES[-1])
        best = ilqr(shooter.engine, problem, shot, max_iterations - iterations)
        shot, iterations = best.shot, iterations + best.iterations
    shoot(shooter.engine, shot, np.zeros((*shot.inputs.shape, shot.states.shape[1])), problem.box, poses)
    poses = np.vstack([poses, shot.states[-1, : wish.shape[1]]])
    time = np.linspace(0, step * len(shot.inputs), len(poses))
    report = {
        "stopped": best.ending,
        "iterations": iterations,
        "duration_s": float(time[-1]),
        "torque_share": torque_share,
    }
    motion = Motion(time, poses, (*first, next_step(first[-1], "optimise", dict(report), time, poses)))
    report |= _judge(settings, model, room, motion, wish, shot, source is not None)
    if report["unfit"] is None:
        write_reference(out, model, motion)
    return report


def _require_sense(
    settings: Experiment, start: Any, goal: Any, duration: float | None, share: float, iterations: int
) -> None:
    if ACTUATIONS[settings.mode].is_servoed:
        raise InputError("a motion is optimised against torque limits, so the experiment must be in torque mode")
    if (start is None) != (goal is None) or (start is not None and duration is None):
        raise InputError("give a start, a goal and a duration, or no poses at all to mend the experiment's reference")
    if not (0 < share <= 1 and iterations > 0):
        raise InputError("the share of torque should be above 0 and at most 1, and the iterations at least 1")


def _wish(
    settings: Experiment, model: Model, room: Room, source: Motion | None, start: Any, goal: Any, duration: float | None
) -> tuple[Matrix, float, tuple[Step, ...]]:
    """Poses at the knots, the time between those, and the record so far."""
    duration = source.time[-1] if source and duration is None else duration or 0.0
    if not DURATION_S[0] <= duration <= DURATION_S[1]:
        raise InputError(f"a motion to optimise may last {DURATION_S[0]:g} to {DURATION_S[1]:g} s, not {duration:g}")
    knots = max(20, round(duration / KNOT_S))
    if source:
        poses = Draft.of(settings, model, source).curve.at(np.linspace(0, source.time[-1], knots + 1)).positions
        for end, what in ((0, "motion's start"), (-1, "motion's end")):
            as_pose(poses[end].tolist(), room, what)
        return poses, duration / knots, source.steps
    ends = as_pose(start, room, "start"), as_pose(goal, room, "goal")
    asked = {"start": ends[0].tolist(), "goal": ends[1].tolist()}
    record = Step(
        name="goal", parameters=asked, input_sha256=hash_file(settings.model.file), output_sha256=hash_arrays(*ends)
    )
    return moves.minimum_jerk(*ends, duration, knots + 1).positions, duration / knots, (record,)


def _problem(model: Model, wish: Matrix, step: float, share: float, tracks: bool, room: Room, stage: float) -> Problem:
    limits, (knots, joints) = room.limits.commanded, wish[1:].shape
    tracking, span = room.limits.measured["tracking"], limits["upper"] - limits["lower"]
    effort = 1 / np.maximum(limits["upper"], -limits["lower"]) ** 2
    targets = np.hstack([wish[1:], np.zeros((knots, joints + len(span)))])
    targets[-1, 2 * joints :] = model.gravity(wish[-1:])[0]
    weights = np.tile(np.concatenate([tracks / (TRACKING_SCALE * tracking) ** 2, np.zeros(joints), effort]), (knots, 1))
    exact = stage / (GOAL_SCALE * tracking) ** 2
    weights[-1] = knots * np.concatenate([exact, exact * (5 * SMOOTH_S) ** 2, 100 * effort])
    rates = np.minimum(share * step * np.array([limits["fall"], limits["rise"]]), span * step / SMOOTH_S)
    box = Box(np.concatenate([share * limits["lower"], -rates[0]]), np.concatenate([share * limits["upper"], rates[1]]))
    free = np.full(len(span), np.inf)
    lower, upper = np.minimum(room.lower, wish[[0, -1]].min(axis=0)), np.maximum(room.upper, wish[[0, -1]].max(axis=0))
    fence = np.concatenate([exact, exact * SMOOTH_S**2, 0 * span]) / 10
    ranges = np.concatenate([lower, -room.speed, -free]), np.concatenate([upper, room.speed, free])
    return Problem(targets, weights, *ranges, fence, effort * (SMOOTH_S / step) ** 2, box)


def _first_shot(shooter: Shooter, problem: Problem, model: Model, wish: Matrix, step: float, poses: Matrix) -> Shot:
    """Stay at the start, with a faint rocking: from a dead point, such as hanging straight, no slope leads away."""
    motors, knots = len(model.driven), len(wish) - 1
    hold = np.clip(model.gravity(wish[:1])[0], problem.box.lower[:motors], problem.box.upper[:motors])
    rocking = 0.02 * np.outer(np.sin(np.linspace(0, math.tau * knots * step, knots + 1)), problem.box.upper[:motors])
    states = np.tile(np.concatenate([wish[0], 0 * wish[0], hold]), (knots + 1, 1))
    return shoot(
        shooter.engine,
        Shot(states, np.diff(rocking, axis=0)),
        _holding_gains(model, wish[0], step, knots),
        problem.box,
        poses,
    )


def _holding_gains(model: Model, pose: Vector, step: float, knots: int) -> Matrix:
    """Without feedback an arm that stands up would have fallen over before the first iteration."""
    joints, motors = len(pose), len(model.driven)
    gains = np.zeros((knots, motors, 2 * joints + motors))
    if model.mechanism.is_fully_actuated:
        inertia, bandwidth = model.driven_inertia(pose[None])[0], 0.15 / step
        gains[:] = np.hstack([bandwidth**2 * inertia, 2 * bandwidth * inertia, np.eye(motors)])
    return gains


def _judge(
    settings: Experiment, model: Model, room: Room, motion: Motion, wish: Matrix, shot: Shot, tracks: bool
) -> dict[str, Any]:
    joints = wish.shape[1]
    departures = np.abs(shot.states[:, :joints] - wish)
    unfit, worst = None, int((departures[-1] / room.limits.measured["tracking"]).argmax())
    if departures[-1, worst] > ARRIVED * room.limits.measured["tracking"][worst]:
        unfit = f"{room.names[worst]} ends {departures[-1, worst]:.3g} from its goal"
    else:
        unsmoothed = settings.model_copy(
            update={"reference": settings.reference.model_copy(update={"lowpass_hz": None})}
        )
        try:
            Draft.of(unsmoothed, model, motion).parts()
        except InputError as error:
            unfit = str(error)
    return {
        "unfit": unfit,
        "goal_error": dict(zip(room.names, departures[-1].tolist(), strict=True)),
        "moved_by": dict(zip(room.names, departures.max(axis=0).tolist(), strict=True)) if tracks else None,
        "peak_torque": dict(
            zip(model.mechanism.driven_names, np.abs(shot.states[:, 2 * joints :]).max(axis=0).tolist(), strict=True)
        ),
    }
