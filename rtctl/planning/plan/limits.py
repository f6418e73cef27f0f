"""The limits that every rig has, from the experiment and the model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.config.people import OwnLimits
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.kinematics import find_site, site_chain
from rtctl_drivers.driver import Channel
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Vector
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Limits, Stop, blank_limits

WATCHDOG_S = 0.03  # ordinary Linux stalls for up to 20 ms under load
WATCHDOG_TICKS = 4  # at low rates, three frames in a row may go missing
TRACKING_ERROR = {"rad": 0.5, "m": 0.1}
HOMING_VELOCITY = {"rad": 0.5, "m": 0.1}
BANDWIDTH_RAD_S = 20.0  # stiff enough to stop within a hand's length, and stable behind a 20 ms link


def usual_bandwidth(experiment: Experiment) -> float:
    return min(BANDWIDTH_RAD_S, experiment.rate_hz / 8)


def common_limits(experiment: Experiment, model: Model) -> Limits:
    """Those on the commands, and the stop's gains, are left to the kind of actuation."""
    limits = blank_limits(len(model.mechanism.measured), len(model.mechanism.commanded))
    _set_times(experiment, limits)
    _set_measured(experiment, model, limits)
    return _with_workspace(experiment, model, limits)


def command_scale(limits: Limits) -> Vector:
    return np.maximum(limits.commanded["upper"], -limits.commanded["lower"])


def homing_velocity(experiment: Experiment, model: Model, limits: Limits) -> Vector:
    usual = [HOMING_VELOCITY[channel.unit] for channel in model.mechanism.measured]
    chosen = per_joint(experiment.limits.homing_velocity, model.mechanism.names, "limits.homing_velocity", usual)
    return np.minimum(chosen, 0.5 * limits.measured["speed"])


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
    table["lower"], table["upper"] = tighten(settings.position, channels, "limits.position")
    table["speed"] = per_joint(settings.velocity, names, "limits.velocity", math.inf)
    table["lower"], table["upper"] = within_own(experiment, "position", names, table["lower"], table["upper"])
    _, table["speed"] = within_own(experiment, "velocity", names, -table["speed"], table["speed"])
    usual = [TRACKING_ERROR[channel.unit] for channel in channels]
    table["tracking"] = per_joint(settings.tracking_error, names, "limits.tracking_error", usual)
    table["frozen"] = 0.1 * table["tracking"]
    # A smaller jump moves the velocity estimate by less than twice the velocity limit.
    table["jump"] = 2 * limits.rig.rate_filter * table["speed"]
    table["rest_speed"] = np.minimum(0.02 * table["speed"], 0.2 * table["tracking"])
    table["braking"] = math.inf


def _with_workspace(experiment: Experiment, model: Model, limits: Limits) -> Limits:
    box, rig = experiment.limits.workspace, limits.rig
    if box is None:
        rig.box_lower, rig.box_upper = (-math.inf,) * 3, (math.inf,) * 3
        return limits
    site, chain = site_chain(model, find_site(model, box.site, "limits.workspace.site"))
    rig.site, rig.box_lower, rig.box_upper = tuple(site), tuple(box.lower), tuple(box.upper)
    return limits._replace(chain=chain)


def within_own(
    experiment: Experiment, key: str, names: list[str], lower: Vector, upper: Vector
) -> tuple[Vector, Vector]:
    """A participant's limits hold on every rig, so one that tightens nothing here is no mistake."""
    own = np.array((experiment.participant.limits if experiment.participant else OwnLimits()).ranges(key, names))
    return np.maximum(lower, own[:, 0]), np.minimum(upper, own[:, 1])


def ends(span: Any) -> Sequence[float]:
    if span is None:
        return -math.inf, math.inf
    return span if isinstance(span, list) else (-span, span)


def tighten(setting: Any, channels: Sequence[Channel], key: str) -> tuple[Vector, Vector]:
    """One value for all joints tightens those that it can; a value that tightens nothing is a mistake."""
    names = [channel.name for channel in channels]
    asked = np.array([ends(span) for span in per_joint(setting, names, key)])
    own = np.array([(channel.lower, channel.upper) for channel in channels])
    lower, upper = np.maximum(asked[:, 0], own[:, 0]), np.minimum(asked[:, 1], own[:, 1])
    loosens = np.isfinite(asked[:, 0]) & (asked != own).any(axis=1) & (lower == own[:, 0]) & (upper == own[:, 1])
    wrong = (lower >= upper) | (loosens & (isinstance(setting, dict) or loosens.all()))
    for index in np.flatnonzero(wrong):
        model_range = f"{own[index, 0]:g} to {own[index, 1]:g}"
        raise InputError(f"{key} may only tighten the model's limit, which for {names[index]} is {model_range}")
    return lower, upper
