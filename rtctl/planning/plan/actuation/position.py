"""Servos that take position targets, and close the loop themselves."""

import math

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.config.people import OwnLimits
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan.actuation.kind import Actuation
from rtctl.planning.plan.limits import TRACKING_ERROR, common_limits
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits, Quantity


class Position(Actuation):
    feedback, step_unit, is_servoed = "the robot's own position servo", "in the joint's units", True
    tempo_power = 1.0  # the servo's lag

    def limits(self, experiment: Experiment, model: Model, motion: Trajectory) -> Limits:
        limits = common_limits(experiment, model)
        for key in ("torque", "torque_rate", "continuous_torque"):
            if getattr(experiment.limits, key) is not None:
                raise InputError(f"limits.{key} cannot be enforced in position mode, where the robot's servo sets it")
        own = experiment.participant.limits if experiment.participant else OwnLimits()
        for key in ("torque", "torque_rate"):
            if np.isfinite(own.ranges(key, model.mechanism.driven_names)).any():
                raise InputError(f"the participant's limit on {key} cannot be enforced in position mode")
        table, joints = limits.commanded, limits.measured[model.driven]
        table["quantity"], table["channel"] = Quantity.POSITION, model.driven
        table["lower"] = np.maximum(joints["lower"], [channel.lower for channel in model.mechanism.commanded])
        table["upper"] = np.minimum(joints["upper"], [channel.upper for channel in model.mechanism.commanded])
        table["rise"] = table["fall"] = joints["speed"]
        table["continuous"] = table["heat"] = math.inf
        # A healthy servo stands still in its dead band, however tight the tracking limit.
        usual, measured = np.array([TRACKING_ERROR[joint.unit] for joint in model.mechanism.measured]), limits.measured
        measured["frozen"] = np.clip(0.1 * usual, measured["frozen"], 0.5 * measured["tracking"])
        return limits

    def feedforward(self, model: Model, motion: Trajectory, friction_rows: int) -> Matrix:
        return self.support(model, motion.positions)

    def support(self, model: Model, positions: Matrix) -> Matrix:
        return positions[:, model.driven]

    def gains(self, experiment: Experiment, model: Model, knots: Trajectory, spacing: int) -> Matrix:
        rows, joints = knots.positions.shape
        return np.zeros((rows, len(model.driven), 2 * joints))

    def step_scale(self, limits: Limits) -> Vector:
        return np.ones(len(limits.commanded))

    def usual_trust_region(self, model: Model, limits: Limits) -> tuple[Vector, Vector]:
        drift = limits.measured["tracking"][model.driven]
        return 0.1 * drift, drift
