"""Builds a rig's limits and its stop from the experiment, the model and the motion."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.config.people import OwnLimits
from rtctl.model.dynamics import Model, Trajectory
from rtctl.model.kinematics import find_site, site_chain
from rtctl_drivers.driver import Channel
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.gate import Policy
from rtctl_safety.limits import Limits, Quantity, Stop, blank_limits

WATCHDOG_S = 0.03  # ordinary Linux stalls for up to 20 ms under load
WATCHDOG_TICKS = 4  # at low rates, three frames in a row may go missing
TRACKING_ERROR = {"rad": 0.5, "m": 0.1}
HOMING_VELOCITY = {"rad": 0.5, "m": 0.1}
BANDWIDTH_RAD_S = 20.0  # stiff enough to stop within a hand's length, and stable behind a 20 ms link
GRAVITY_SHARE = 0.01  # of the torque limit: more than this, and gravity loads the rig
SURVEY_POSES = 25


def usual_bandwidth(experiment: Experiment) -> float:
    return min(BANDWIDTH_RAD_S, experiment.rate_hz / 8)


def survey(motion: Trajectory) -> Matrix:
    return motion.positions[np.linspace(0, len(motion.positions) - 1, SURVEY_POSES).astype(int)]


def build_limits(experiment: Experiment, model: Model, motion: Trajectory) -> Limits:
    mechanism = model.mechanism
    limits = blank_limits(len(mechanism.measured), len(mechanism.commanded))
    _set_times(experiment, limits)
    _set_measured(experiment, model, limits)
    if experiment.mode == "torque":
        _set_torques(experiment, model, limits)
        _set_stop(experiment, model, motion, limits)
    else:
        _set_targets(experiment, model, limits)
    return _with_workspace(experiment, model, limits)


def is_gravity_loaded(model: Model, limits: Limits, motion: Trajectory) -> bool:
    if limits.commanded["quantity"][0] != Quantity.TORQUE:
        return False
    return bool((np.abs(model.gravity(survey(motion))) > GRAVITY_SHARE * command_scale(limits)).any())


def command_scale(limits: Limits) -> Vector:
    return np.maximum(limits.commanded["upper"], -limits.commanded["lower"])


def homing_velocity(experiment: Experiment, model: Model, limits: Limits) -> Vector:
    usual = [HOMING_VELOCITY[channel.unit] for channel in model.mechanism.measured]
    chosen = per_joint(experiment.limits.homing_velocity, model.mechanism.names, "limits.homing_velocity", usual)
    return np.minimum(chosen, 0.5 * limits.measured["speed"])


def build_policy(experiment: Experiment, model: Model, limits: Limits) -> Policy:
    """Steps are fractions of the torque limit or, in position mode, in the joint's own units."""
    learning, names = experiment.learning, model.mechanism.driven_names
    if experiment.mode == "torque":
        scale, usual_step, usual_drift = (
            command_scale(limits),
            np.full(len(names), 0.1),
            np.full(len(names), 0.5),
        )
    else:
        usual_drift = limits.measured["tracking"][model.driven]
        scale, usual_step = np.ones(len(names)), 0.1 * usual_drift
    step = per_joint(learning.max_step, names, "learning.max_step", usual_step.tolist())
    drift = per_joint(learning.max_drift, names, "learning.max_drift", usual_drift.tolist())
    return Policy(scale * step, scale * drift, learning.feedback_reserve * (experiment.mode == "torque"))


def _set_times(experiment: Experiment, limits: Limits) -> None:
    rig, feedback = limits.rig, experiment.feedback
    rig.period = experiment.period
    rig.watchdog = experiment.limits.watchdog_s or max(WATCHDOG_S, WATCHDOG_TICKS * rig.period)
    if rig.watchdog < 2 * rig.period:
        raise InputError(f"limits.watchdog_s should be at least two periods, {2 * rig.period:g} s")
    # A twentieth of the loop's time constant costs about 4 degrees of phase margin.
    rig.rate_filter = feedback.velocity_filter_s or 0.05 / (feedback.bandwidth_rad_s or BANDWIDTH_RAD_S)
    rig.stop, rig.stop_time = Stop[experiment.stop.kind.upper()], experiment.stop.time_s
    rig.reaction = rig.watchdog


def _set_measured(experiment: Experiment, model: Model, limits: Limits) -> None:
    settings, channels, names = experiment.limits, model.mechanism.measured, model.mechanism.names
    table = limits.measured
    per_joint(dict.fromkeys(settings.endless_joints), names, "limits.endless_joints")
    table["lower"], table["upper"] = _tighten(settings.position, channels, "limits.position")
    table["speed"] = per_joint(settings.velocity, names, "limits.velocity", math.inf)
    table["lower"], table["upper"] = _within_own(experiment, "position", names, table["lower"], table["upper"])
    _, table["speed"] = _within_own(experiment, "velocity", names, -table["speed"], table["speed"])
    usual = [TRACKING_ERROR[channel.unit] for channel in channels]
    table["tracking"] = per_joint(settings.tracking_error, names, "limits.tracking_error", usual)
    table["frozen"] = 0.1 * table["tracking"]
    if experiment.mode == "position":  # a healthy servo stands still in its dead band, however tight the limit
        table["frozen"] = np.clip(0.1 * np.array(usual), table["frozen"], 0.5 * table["tracking"])
    # A smaller jump moves the velocity estimate by less than twice the velocity limit.
    table["jump"] = 2 * limits.rig.rate_filter * table["speed"]
    table["rest_speed"] = np.minimum(0.02 * table["speed"], 0.2 * table["tracking"])
    table["braking"] = math.inf


def _set_torques(experiment: Experiment, model: Model, limits: Limits) -> None:
    settings, channels, names = experiment.limits, model.mechanism.commanded, model.mechanism.driven_names
    table = limits.commanded
    table["quantity"], table["channel"] = Quantity.TORQUE, model.driven
    table["lower"], table["upper"] = _tighten(settings.torque, channels, "limits.torque")
    rates = np.array([_ends(rate) for rate in per_joint(settings.torque_rate, names, "limits.torque_rate")])
    table["lower"], table["upper"] = _within_own(experiment, "torque", names, table["lower"], table["upper"])
    fall, rise = _within_own(experiment, "torque_rate", names, rates[:, 0], rates[:, 1])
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


def _set_targets(experiment: Experiment, model: Model, limits: Limits) -> None:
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


def _set_stop(experiment: Experiment, model: Model, motion: Trajectory, limits: Limits) -> None:
    """Gains shaped by the mass matrix slow every joint alike; joint-by-joint ones oscillate behind a delay."""
    if limits.rig.stop == Stop.DAMP and is_gravity_loaded(model, limits, motion):
        raise InputError('stop.kind = "damp" would let this rig fall, because gravity loads it; use "hold"')
    poses, commanded = survey(motion), limits.commanded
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


def _with_workspace(experiment: Experiment, model: Model, limits: Limits) -> Limits:
    box, rig = experiment.limits.workspace, limits.rig
    if box is None:
        rig.box_lower, rig.box_upper = (-math.inf,) * 3, (math.inf,) * 3
        return limits
    site, chain = site_chain(model, find_site(model, box.site, "limits.workspace.site"))
    rig.site, rig.box_lower, rig.box_upper = tuple(site), tuple(box.lower), tuple(box.upper)
    return limits._replace(chain=chain)


def _within_own(
    experiment: Experiment, key: str, names: list[str], lower: Vector, upper: Vector
) -> tuple[Vector, Vector]:
    """A participant's limits hold on every rig, so one that tightens nothing here is no mistake."""
    own = np.array((experiment.participant.limits if experiment.participant else OwnLimits()).ranges(key, names))
    return np.maximum(lower, own[:, 0]), np.minimum(upper, own[:, 1])


def _ends(span: Any) -> Sequence[float]:
    if span is None:
        return -math.inf, math.inf
    return span if isinstance(span, list) else (-span, span)


def _tighten(setting: Any, channels: Sequence[Channel], key: str) -> tuple[Vector, Vector]:
    """One value for all joints tightens those that it can; a value that tightens nothing is a mistake."""
    names = [channel.name for channel in channels]
    asked = np.array([_ends(span) for span in per_joint(setting, names, key)])
    own = np.array([(channel.lower, channel.upper) for channel in channels])
    lower, upper = np.maximum(asked[:, 0], own[:, 0]), np.minimum(asked[:, 1], own[:, 1])
    loosens = np.isfinite(asked[:, 0]) & (asked != own).any(axis=1) & (lower == own[:, 0]) & (upper == own[:, 1])
    wrong = (lower >= upper) | (loosens & (isinstance(setting, dict) or loosens.all()))
    for index in np.flatnonzero(wrong):
        model_range = f"{own[index, 0]:g} to {own[index, 1]:g}"
        raise InputError(f"{key} may only tighten the model's limit, which for {names[index]} is {model_range}")
    return lower, upper
