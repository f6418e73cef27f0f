"""A wearable's limits and its stop, tightened by the participant's own."""

import math
from collections.abc import Sequence

import numpy as np

from rtctl.config.continuous import ContinuousExperiment
from rtctl.people import own_ranges
from rtctl.planning.plan.limits import WATCHDOG_S, WATCHDOG_TICKS, ends
from rtctl.service.tasks.cycles.feedback import CHANNELS, RATE_FILTER_S
from rtctl_safety.compiled import Matrix
from rtctl_safety.limits import Limits, Quantity, Stop, blank_limits


def build_limits(experiment: ContinuousExperiment) -> Limits:
    settings, legs = experiment.limits, len(experiment.legs)
    limits = blank_limits(CHANNELS * legs, legs)
    rig, measured, commanded = limits.rig, limits.measured, limits.commanded
    rig.period, rig.rate_filter = 1 / experiment.rate_hz, RATE_FILTER_S
    rig.watchdog = rig.reaction = settings.watchdog_s or max(WATCHDOG_S, WATCHDOG_TICKS * rig.period)
    rig.stop, rig.stop_time = Stop.FADE, rig.period  # the device goes limp at once
    rig.box_lower, rig.box_upper = (-math.inf,) * 3, (math.inf,) * 3
    measured[:] = math.inf
    measured["lower"] = -math.inf
    torques, angles = measured[0::CHANNELS], measured[1::CHANNELS]
    torques["lower"], torques["upper"] = _tightest(experiment, "torque", ends(settings.torque))
    torques["speed"] = np.abs(_tightest(experiment, "torque_rate", ends(settings.torque_rate))).min(axis=0)
    torques["tracking"] = torques["jump"] = settings.tracking_error
    torques["frozen"] = 0.5 * settings.tracking_error
    angles["lower"], angles["upper"] = _tightest(experiment, "position", settings.position)
    angles["speed"] = np.abs(_tightest(experiment, "velocity", ends(settings.velocity))).min(axis=0)
    angles["jump"] = 2 * RATE_FILTER_S * angles["speed"]
    commanded["quantity"], commanded["channel"] = Quantity.VELOCITY, CHANNELS * np.arange(legs)
    commanded["lower"], commanded["upper"] = -settings.command, settings.command
    commanded["rise"] = commanded["fall"] = settings.command_rate
    commanded["continuous"] = commanded["heat"] = math.inf
    return limits


def _tightest(experiment: ContinuousExperiment, key: str, span: Sequence[float]) -> Matrix:
    """Lower ends, then upper ends, by leg."""
    names = [leg.name for leg in experiment.legs]
    own: Sequence[Sequence[float]] = (
        own_ranges(experiment.participant, key, names) if experiment.participant else [span] * len(names)
    )
    return np.array([(max(lower, span[0]), min(upper, span[1])) for lower, upper in own]).T
