"""Checks a wearable's signs and sensors at low torque, before it assists anyone."""

from typing import Any

import numpy as np
from scipy.signal import correlate

from rtctl.realtime.control.plan import COMMISSIONING_SHARE, Plan
from rtctl.service.rig.live import Live
from rtctl.service.tasks.cycles.feedback import CHANNELS
from rtctl.service.tasks.cycles.planner import Gait
from rtctl_drivers.frames import Drive
from rtctl_safety.compiled import Records
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode

# Of the tracking limit, so that a torque which does not come at all is no fault yet.
PROBE_SHARE = 0.5 * COMMISSIONING_SHARE
LEAST_RESPONSE = 1 / 3  # of the torque asked for
LONGEST_LAG_S = 0.2


def commission_legs(gait: Gait, live: Live) -> dict[str, Any]:
    """Arm, and play each leg the profile once, scaled down. The device then holds zero torque, or has been stopped."""
    peak, legs, lags = float(np.abs(gait.torque).max()), gait.experiment.legs, []
    size = min(peak, PROBE_SHARE * gait.experiment.limits.tracking_error)
    _play(gait, live, Event.ARM, gait.probe(0, 0.0))
    for index, leg in enumerate(legs):
        live.log.info("commissioning", joint=leg.name)
        ticks = _play(gait, live, Event.HOME, gait.probe(index, size / peak if peak else 0.0))
        asked = ticks["command"]["targets"]["value"][:, CHANNELS * index]
        torque = ticks["sample"]["readings"]["value"][:, CHANNELS * index]
        follows, lag_s = _motor_response(gait, ticks, index)
        if not follows:
            cause = f"{leg.motor_speed} did not follow {leg.command}; check the motor's power, and the sign of both"
            raise live.fail_commissioning(cause)
        if np.cov(asked, torque)[0, 1] < LEAST_RESPONSE * np.var(asked):
            cause = f"{leg.torque} did not follow a torque of {size:.3g} N m; check its sensor, and any slack"
            raise live.fail_commissioning(cause)
        lags.append(lag_s)
    found = {"joints": {leg.name: {"nudge": size} for leg in legs}, "delay_s": None, "servo_lag_s": max(lags)}
    live.note_commissioning(found)
    return found


def _play(gait: Gait, live: Live, event: Event, plan: Plan) -> Records:
    ticks = live.perform(event, plan)
    fault, driven = ticks[-1]["command"]["head"]["fault"], ticks[ticks["sample"]["head"]["drive"] == Drive.DRIVING]
    if Fault.TRACKING <= fault["code"] <= Fault.SINKING:
        leg = gait.experiment.legs[fault["channel"] // CHANNELS]
        advice = f"the torque must grow when {leg.command} is positive and when {leg.angle} falls"
        cause = f"{live.fault}; check the signs ({advice}) and the delay, or move the joint more slowly"
        raise live.fail_commissioning(cause)
    live.require_mode(Mode.HOLDING)
    return driven


def _motor_response(gait: Gait, ticks: Records, leg: int) -> tuple[bool, float]:
    """Whether the motor's speed goes with its command, and how much later, from where they correlate most."""
    command, speed = ticks["sample"]["applied"]["value"][:, leg], ticks["sample"]["readings"]["value"]
    likeness = correlate(speed[:, CHANNELS * leg + 2], command - command.mean())[len(command) - 1 :]
    lag = int(np.abs(likeness[: round(LONGEST_LAG_S / gait.step)]).argmax())
    return bool(likeness[lag] > 0), lag * gait.step
