"""The controller's settings for separate trials: where their phase comes from."""

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.planning.plan.actuation import actuation_of
from rtctl.planning.plan.cycle import Cycle
from rtctl.planning.plan.feasibility import Envelope
from rtctl.planning.plan.signals import Signals, pulses
from rtctl.realtime.control.settings import PACER, ControllerSettings, Source, timed_settings
from rtctl_safety.errors import InputError
from rtctl_safety.limits import Role

TEMPO_DRIFT = 0.02  # per root second: a pace may change by this much within a motion and still be followed closely


def pacing_signal(experiment: Experiment) -> str | None:
    phase = experiment.phase
    return None if phase.source == "time" else phase.signal or phase.source


def experiment_signals(experiment: Experiment, watchdog: float) -> Signals:
    name = pacing_signal(experiment)
    return Signals.of({name: Role.NEEDED} if name else {}, experiment.stop.input, experiment.sensors, watchdog)


def build_settings(experiment: Experiment, envelope: Envelope, cycle: Cycle, signals: Signals) -> ControllerSettings:
    phase, limits, name = experiment.phase, envelope.limits, pacing_signal(experiment)
    timed = pulses(experiment.outputs, -cycle.motion_start, float(cycle.times[-1]) - cycle.motion_start)
    settings = timed_settings(len(limits.measured), len(limits.commanded))._replace(pulses=timed)
    if name is None:
        return settings
    if phase.source != "trigger":
        _require_room_for_tempo(experiment, envelope, cycle)
    head = settings.head
    head.source, head.max_tempo_change, head.noise = Source[phase.source.upper()], phase.max_tempo_change, phase.noise_s
    head.tempo_drift, head.patience, head.max_shift = TEMPO_DRIFT, phase.timeout_s, phase.max_shift_s
    head.tempo_power = actuation_of(envelope.model).tempo_power
    pacers = np.array([(signals.names.index(name), phase.threshold)], PACER)
    return settings._replace(pacers=pacers, events=np.array(phase.events_s, float))


def _require_room_for_tempo(experiment: Experiment, envelope: Envelope, cycle: Cycle) -> None:
    phase = experiment.phase
    if not envelope.model.mechanism.is_fully_actuated:
        raise InputError("with fewer motors than joints a motion has only one tempo, so phase.source cannot change it")
    if max(phase.events_s, default=0.0) > cycle.motion_end - cycle.motion_start:
        raise InputError("phase.events_s has an event after the motion's end")
    factor = 1 / (1 + phase.max_tempo_change)
    if reason := envelope.violation(cycle.motion.rows(cycle.in_motion).slowed(factor), cycle.step * factor):
        raise InputError(f"at the fastest tempo that phase.max_tempo_change allows, {reason}")
