"""The way back for a rig whose motors cannot hold it everywhere along the straight one, as after a swing-up."""

import numpy as np

from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.model.stepping import Stepper
from rtctl.planning.plan import moves
from rtctl_safety.compiled import Vector
from rtctl_safety.limits import Limits

TORQUE_SHARE = 0.7  # the rest is for feedback and learning
BANDWIDTH_RAD_S = 5.0
TORQUE_LAG_S = 0.03
SET_OFF_S, LONGEST_S = 1.0, 20.0
NEARLY = 0.01  # of the tracking limit


def descend(model: Model, limits: Limits, start: Vector, goal: Vector, step: float) -> Trajectory | None:
    """The model, steered toward `goal` with what torque it has, until it has nearly stopped there."""
    stepper = Stepper(model.smooth[0], step)
    data, near = stepper.data, NEARLY * limits.measured["tracking"]
    inertia, rows = model.driven_inertia(goal[None])[0], []
    lead = moves.minimum_jerk(start, goal, SET_OFF_S, round(SET_OFF_S / step) + 1).positions
    data.qpos[:], data.ctrl[:] = start, model.gravity(start[None])[0]
    for tick in range(round(LONGEST_S / step)):
        position, velocity = data.qpos.copy(), data.qvel.copy()
        stepper.play(data.ctrl[None], data.ctrl)
        rows.append((position, (velocity + data.qvel) / 2, (data.qvel - velocity) / step))
        if tick >= len(lead) and (np.abs(position - goal) + np.abs(velocity) / BANDWIDTH_RAD_S < near).all():
            return Trajectory(*map(np.array, zip(*rows, strict=True)))
        pull = BANDWIDTH_RAD_S * (BANDWIDTH_RAD_S * (lead[min(tick, len(lead) - 1)] - position) - 2 * velocity)
        wanted = data.qfrc_bias - data.qfrc_passive + inertia @ pull
        allowed = np.clip(wanted, TORQUE_SHARE * limits.commanded["lower"], TORQUE_SHARE * limits.commanded["upper"])
        data.ctrl += (allowed - data.ctrl) * step / (step + TORQUE_LAG_S)
    return None
