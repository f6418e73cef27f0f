"""Motors that take torques or forces, around which rtctl closes the loop."""

import math
from typing import ClassVar

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.actuation.descent import descend
from rtctl.planning.plan.actuation.kind import Actuation
from rtctl.planning.plan.gains import design_gains
from rtctl.planning.plan.limits import command_scale, common_limits, ends, tighten, usual_bandwidth, within_own
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits, Quantity, Stop

GRAVITY_SHARE = 0.01  # of the torque limit: more than this, and gravity loads the rig
SURVEY_POSES = 25


class Torque(Actuation):
    feedback, step_unit, is_servoed = "TVLQR", "as a share of the torque limit", False
    tempo_power = 2.0  # inertia
    needed_limits: ClassVar = {"limits.torque_rate": "rise", "limits.continuous_torque": "continuous"}
    gains, descent, step_scale = staticmethod(design_gains), staticmethod(descend), staticmethod(command_scale)

    def limits(self, experiment: Experiment, model: Model, motion: Trajectory) -> Limits:
        limits = common_limits(experiment, model)
        _set_torques(experiment, model, limits)
        if limits.rig.stop == Stop.DAMP and self.is_gravity_loaded(model, limits, motion):
            raise InputError('stop.kind = "damp" would let this rig fall, because gravity loads it; use "hold"')
        _set_stop(experiment, model, motion, limits)
        return limits

    def feedforward(self, model: Model, motion: Trajectory, friction_rows: int) -> Matrix:
        return model.commands(motion, friction_rows)

    def support(self, model: Model, positions: Matrix) -> Matrix:
        return model.gravity(positions)

    def usual_trust_region(self, model: Model, limits: Limits) -> tuple[Vector, Vector]:
        return np.full(len(model.driven), 0.1), np.full(len(model.driven), 0.5)

    def is_gravity_loaded(self, model: Model, limits: Limits, motion: Trajectory) -> bool:
        return bool((np.abs(model.gravity(_survey(motion))) > GRAVITY_SHARE * command_scale(limits)).any())


def _survey(motion: Trajectory) -> Matrix:
    return motion.positions[np.linspace(0, len(motion.positions) - 1, SURVEY_POSES).astype(int)]


def _set_torques(experiment: Experiment, model: Model, limits: Limits) -> None:
    settings, channels, names = experiment.limits, model.mechanism.commanded, model.mechanism.driven_names
    table = limits.commanded
    table["quantity"], table["channel"] = Quantity.TORQUE, model.driven
    table["lower"], table["upper"] = tighten(settings.torque, channels, "limits.torque")
    rates = np.array([ends(rate) for rate in per_joint(settings.torque_rate, names, "limits.torque_rate")])
    table["lower"], table["upper"] = within_own(experiment, "torque", names, table["lower"], table["upper"])
    fall, rise = within_own(experiment, "torque_rate", names, rates[:, 0], rates[:, 1])
    table["fall"], table["rise"] = -fall, rise
    for name, limit in zip(names, table, strict=True):
        if not math.isfinite(limit.upper - limit.lower):
            raise InputError(f"the model gives {name} no torque limit, so limits.torque must")
        if not limit.lower <= 0 <= limit.upper:
            raise InputError(f"the torque limit of {name} should include zero")
        if not (limit.fall > 0 and limit.rise > 0):
            raise InputError(f"limits.torque_rate of {name} should be [below zero, above zero]")
    peak = command_scale(limits)
    table["continuous"] = per_joint(settings.continuous_torque, names, "limits.continuous_torque", math.inf)
    peak_time = per_joint(settings.peak_time_s, names, "limits.peak_time_s", 2.0)
    table["heat"] = np.where(table["continuous"] < peak, (peak**2 - table["continuous"] ** 2) * peak_time, math.inf)


def _set_stop(experiment: Experiment, model: Model, motion: Trajectory, limits: Limits) -> None:
    """Gains shaped by the mass matrix slow every joint alike; joint-by-joint ones oscillate behind a delay."""
    poses, commanded = _survey(motion), limits.commanded
    inertia, gravity = model.driven_inertia(poses), model.gravity(poses)
    bandwidth = experiment.stop.bandwidth_rad_s or usual_bandwidth(experiment)
    limits.stop_stiffness[:, model.driven] = bandwidth**2 * inertia.mean(axis=0) * (limits.rig.stop == Stop.HOLD)
    limits.stop_damping[:, model.driven] = math.sqrt(2) * bandwidth * inertia.mean(axis=0)
    limits.rig.reaction += 0.5 / bandwidth  # how far such a stop overshoots, per unit of speed
    spare = np.minimum(commanded["upper"] - gravity, gravity - commanded["lower"]).min(axis=0)
    heaviest = np.diagonal(inertia, axis1=1, axis2=2).max(axis=0)
    by_torque = np.maximum(spare, 0.1 * command_scale(limits)) / heaviest
    speed = np.maximum(np.abs(motion.velocities).max(axis=0), limits.measured["rest_speed"])[model.driven]
    # Braking at a constant jerk j takes as far as braking at 0.53 sqrt(j v).
    by_rate = 0.53 * np.sqrt(np.minimum(commanded["rise"], commanded["fall"]) / heaviest * speed)
    limits.measured["braking"][model.driven] = np.minimum(by_torque, by_rate)
