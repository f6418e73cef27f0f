"""The moves that are not trials and are not learned: to the start, to the park pose, and coming to rest."""

import math
from dataclasses import replace

import numpy as np

from rtctl.planning.plan import moves
from rtctl.planning.plan.collisions import require_clear_move
from rtctl.planning.plan.cycle import Cycle
from rtctl.planning.plan.draft import fitting_move
from rtctl.planning.plan.gains import at_knots, knot_spacing
from rtctl.planning.plan.limits import homing_velocity
from rtctl.planning.plan.moves import MOVE_GAIN_ROWS, MOVE_ROWS
from rtctl.planning.plan.planner import Planned
from rtctl.realtime.control.plan import Plan, Regime
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix, Vector

COAST_S = 1.0
SETTLE_AT_GOAL_S = 0.2
SLOWED = 2.0


def move_to(planned: Planned, pose: Vector, goal: Vector, learned: Vector | float = 0.0) -> Plan:
    """Raises InputError if the way is blocked or breaks a limit. `learned` is the extra that holding still needs."""
    experiment, model, limits = planned.experiment, planned.model, planned.limits
    envelope, speed = planned.envelope, homing_velocity(experiment, model, limits)
    move = fitting_move(envelope, pose, goal, speed, experiment.period)
    require_clear_move(experiment.model, model.mechanism, move.positions)
    move = moves.join(move, moves.rest(goal, math.ceil(SETTLE_AT_GOAL_S / experiment.period)))
    stride = math.ceil(len(move.positions) / (MOVE_ROWS - 1))
    spacing = max(knot_spacing(experiment.period), math.ceil(len(move.positions) / (MOVE_GAIN_ROWS - 1)))
    gains = planned.actuation.gains(experiment, model, at_knots(move, spacing), spacing)
    move, step = at_knots(move, stride), stride * experiment.period
    cycle = Cycle(step, move, model.gravity(move.positions), gains, spacing * experiment.period)
    # What was learned holds at the start pose, so it fades in as the rig gets there.
    away = np.abs(move.positions - planned.start) / limits.measured["tracking"]
    nearness = np.clip(1 - away.max(axis=1, keepdims=True), 0, 1)
    return cycle.plan(envelope.feedforward(move, step) + nearness * learned, limits)


def park_pose(planned: Planned) -> Vector | None:
    park = planned.experiment.stop.park
    start = planned.start.tolist()
    return None if park is None else np.array(per_joint(park, planned.names, "stop.park", start), float)


def can_run_slowed(planned: Planned) -> bool:
    """A motion that needs its momentum, such as a swing-up, has only one speed."""
    cycle, envelope = planned.cycle, planned.envelope
    commands, drives = envelope.feedforward(cycle.motion.slowed(SLOWED), cycle.step * SLOWED), planned.limits.commanded
    return planned.is_fully_actuated and bool(((commands >= drives["lower"]) & (commands <= drives["upper"])).all())


def slowed(planned: Planned) -> Plan:
    """The whole cycle at half speed, for a reference that this hardware has not run before."""
    cycle = planned.cycle
    slow = replace(
        cycle,
        step=cycle.step * SLOWED,
        motion=cycle.motion.slowed(SLOWED),
        gain_step=cycle.gain_step * SLOWED,
        motion_end=-1.0,
        return_start=np.inf,
    )
    return slow.plan(planned.envelope.feedforward(slow.motion, slow.step), planned.limits)


def coast(planned: Planned) -> Plan:
    """Track nothing for a while, and damp unless the operator is to bring the rig to rest."""
    start = planned.cycle.motion.rows([0, 0])
    joints = len(planned.names)
    gains = np.zeros((2, len(planned.model.driven), 2 * joints))
    if planned.experiment.homing.method == "damp":
        gains[:, :, joints + np.array(planned.model.driven)] = _best_damping(planned)
    support = planned.cycle.support[[0, 0]]
    plan = Cycle(COAST_S, start, support, gains, COAST_S).plan(support, planned.limits)
    plan.head.loose = Regime.COASTING
    return plan


def whole_turns(planned: Planned, pose: Vector) -> Vector:
    """By how much the endless hinges stand from the start in whole turns."""
    hinges = np.array([channel.unit == "rad" for channel in planned.mechanism.measured])
    endless = hinges & np.isinf(planned.limits.measured["upper"])
    return np.round((pose - planned.start) / math.tau) * math.tau * endless


def _best_damping(planned: Planned) -> Matrix:
    """The damping under which the slowest swing about the start dies fastest. Too much only locks the motors."""
    model, start = planned.model, planned.cycle.motion.rows([0])
    a, b = (matrix[0] for matrix in model.linearise(start).state_space())
    inertia = model.driven_inertia(start.positions)[0]
    velocities = np.eye(len(a))[len(planned.names) + np.array(model.driven)]
    fastest = 0.3 / (model.delay + planned.limits.rig.rate_filter + planned.limits.rig.period)

    def slowest_decay(rate: float) -> float:
        poles = np.linalg.eigvals(a - rate * b @ inertia @ velocities)
        return float(poles[np.abs(poles) > 1e-6].real.max())

    return min(np.geomspace(0.1, fastest, 40), key=slowest_decay) * inertia
