"""Plans a continuous experiment, or refuses it with the reason."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from rtctl.config.continuous import ContinuousExperiment, TorqueProfile
from rtctl.motion import read_recording
from rtctl.planning.plan.setup import Setup
from rtctl.planning.plan.signals import Signals, pulses
from rtctl.realtime.control.circular import SHORTEST
from rtctl.realtime.control.plan import Plan, Regime, new_plan
from rtctl.realtime.control.settings import PACER, ControllerSettings, Source, timed_settings
from rtctl.service.tasks.cycles.feedback import CHANNELS, LegDesign, observer_design, plain_design
from rtctl.service.tasks.cycles.limits import build_limits
from rtctl_drivers.driver import Channel, Description
from rtctl_drivers.handshake import with_limits
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about
from rtctl_safety.gate import Gate, Rehearsal, TrustRegion
from rtctl_safety.limits import Limits, Role, find_flaw

CYCLE_S = (0.2, 20.0)
CLOSING = 0.02  # of the peak: how far a profile's two ends may differ
GAIN_ROWS = 120
FEEDBACK_RESERVE = 0.2  # following the joint takes a good part of the motor


@dataclass(frozen=True)
class Gait:
    """A continuous experiment that is ready to run. Every leg plays the same profile from its own events."""

    path: Path
    experiment: ContinuousExperiment
    torque: Vector
    design: LegDesign
    limits: Limits
    signals: Signals
    controller_settings: ControllerSettings
    promoted: Matrix | None = None  # the operator's baseline, from which drift is then measured

    @property
    def step(self) -> float:
        return 1 / self.experiment.rate_hz

    @property
    def length(self) -> float:
        return len(self.torque) * self.step

    @property
    def names(self) -> list[str]:
        return [name for leg in self.experiment.legs for name in (leg.torque, leg.angle, leg.motor_speed)]

    @cached_property
    def baseline(self) -> Matrix:
        return np.tile(self.design.feedforward[:, None], len(self.experiment.legs))

    @cached_property
    def trust_region(self) -> TrustRegion:
        learning, scale = self.experiment.learning, self.limits.commanded["upper"]
        return TrustRegion(learning.max_step * scale, learning.max_drift * scale, FEEDBACK_RESERVE)

    @cached_property
    def gates(self) -> list[Gate]:
        """For each leg, on its torque and its command alone: the person moves the joint."""
        gates, baseline = [], self.baseline if self.promoted is None else self.promoted
        max_step, max_drift, reserve = self.trust_region
        for index, leg in enumerate(self.experiment.legs):
            measured, commanded = self.limits.measured[[CHANNELS * index]], self.limits.commanded[[index]]
            commanded["channel"] = 0
            region = TrustRegion(max_step[[index]], max_drift[[index]], reserve)
            limits = self.limits._replace(measured=measured, commanded=commanded)
            gates.append(Gate(limits, region, baseline[:, [index]], self.torque[:, None], [leg.torque], 0.0, (0,)))
        return gates

    @cached_property
    def setup(self) -> Setup:
        experiment, legs = self.experiment, self.experiment.legs
        measured = [
            (
                Channel(leg.torque, "torque", "N m"),
                Channel(leg.angle, "position", "rad"),
                Channel(leg.motor_speed, "velocity", "rad/s"),
            )
            for leg in legs
        ]
        commanded = tuple(Channel(leg.command, "velocity", "rad/s") for leg in legs)
        sides = self.signals.from_device, tuple(output.name for output in experiment.outputs)
        wanted = with_limits(
            Description(sum(measured, ()), commanded, experiment.rate_hz, False, "limp", *sides), self.limits
        )
        places = self.path.parent, experiment.driver, experiment.link, experiment.sensors
        return Setup(
            *places, wanted, self.signals.names, [], self.limits, self.controller_settings, len(self.torque), GAIN_ROWS
        )

    def plan(self, table: Matrix, command: int, legs: list[int], level: float, credit: int) -> Plan:
        """Each of `legs` takes its column at its next event, and may then assist for `credit` cycles."""
        plan = self._template._replace(head=self._template.head.copy(), inputs=self._template.inputs.copy())
        plan.inputs["feedforward"] = table
        plan.head.legs, plan.head.command = sum(1 << leg for leg in legs), command
        plan.head.level, plan.head.credit = level, credit
        return plan

    def probe(self, leg: int, level: float) -> Plan:
        """For commissioning: one cycle of the baseline, by the clock, at `level` on that leg and zero on the rest."""
        plan = self.plan(self.baseline, -1, [], 0.0, 0)
        # Not quite zero: a holding loop reads the plan while it is replaced, and replay tells -0.0 from 0.0.
        levels = np.maximum(level * (np.arange(len(self.gates)) == leg), 2.0**-40)
        plan = plan._replace(targets=plan.targets.copy())
        plan.targets["value"] *= np.repeat(levels, CHANNELS)
        plan.inputs["feedforward"] = plan.inputs["support"] = levels * self.baseline
        plan.head.loose = Regime.COMMISSIONING
        return plan

    @cached_property
    def _template(self) -> Plan:
        design, legs, rows = self.design, len(self.experiment.legs), len(self.torque)
        plan = new_plan(CHANNELS * legs, legs, rows, GAIN_ROWS, self.controller_settings.states)
        plan.head.step, plan.head.gain_step = self.step, self.length / GAIN_ROWS
        plan.head.motion_end, plan.inputs["support"] = self.length, self.baseline
        plan.targets["value"] = np.tile(np.column_stack([self.torque, 0 * self.torque, design.motor_speed]), legs)
        gains = design.gains[np.arange(GAIN_ROWS) * rows // GAIN_ROWS]
        for leg in range(legs):
            outputs, _ = _places(design, leg, legs)
            errors = CHANNELS * leg + np.arange(CHANNELS)
            plan.gains[:, outputs[:, None], np.r_[errors, errors + CHANNELS * legs]] = gains
        return plan


def plan_gait(path: Path, experiment: ContinuousExperiment) -> Gait:
    step = 1 / experiment.rate_hz
    torque = _read_profile(experiment.reference, step)
    with about(path):
        if experiment.model:
            design = observer_design(experiment.model, experiment.feedback.bandwidth_rad_s or 0.0, torque, step)
        else:
            design = plain_design(experiment.feedback, len(torque))
        limits = build_limits(experiment)
        roles = {leg.event: Role.LOGGED for leg in experiment.legs}  # without events, assistance fades by itself
        signals = Signals.of(roles, experiment.stop.input, experiment.sensors, limits.rig.watchdog)
        controller_settings = _build_settings(experiment, design, signals, len(torque))
        gait = Gait(
            path, experiment, torque, design, limits._replace(signals=signals.limits), signals, controller_settings
        )
        _require_fit(gait)
    return gait


def _read_profile(profile: TorqueProfile, step: float) -> Vector:
    recording = read_recording(profile.file)
    time, values = recording.time - recording.time[0], profile.scale * recording.channel(profile.column).values
    with about(profile.file):
        if not np.isfinite(values).all():
            raise InputError(f"{profile.column} has no value at {time[~np.isfinite(values)][0]:g} s")
        if not CYCLE_S[0] <= time[-1] <= CYCLE_S[1] or (np.diff(time) <= 0).any():
            raise InputError(
                f"its time should rise through one cycle of {CYCLE_S[0]:g} to {CYCLE_S[1]:g} s, not {time[-1]:g} s"
            )
        if abs(values[-1] - values[0]) > CLOSING * np.abs(values).max():
            raise InputError(
                f"a cycle ends as it begins, but {profile.column} goes from {values[0]:g} to {values[-1]:g}"
            )
    curve = CubicSpline(time, np.append(values[:-1], values[0]), bc_type="periodic")
    return curve(np.linspace(0, time[-1], round(time[-1] / step), endpoint=False))


def _places(design: LegDesign, leg: int, legs: int) -> tuple[Vector, Vector]:
    """Where one leg's (command, states) and (states, last command) lie among those of all legs."""
    states = len(design.observer) - 1
    own = leg * states + np.arange(states)
    return np.r_[leg, legs + own], np.r_[own, legs * states + leg]


def _build_settings(
    experiment: ContinuousExperiment, design: LegDesign, signals: Signals, rows: int
) -> ControllerSettings:
    phase, legs = experiment.phase, len(experiment.legs)
    observer = np.zeros((legs * len(design.observer),) * 2)
    for leg in range(legs):
        observer[np.ix_(*_places(design, leg, legs))] = design.observer
    controller_settings = timed_settings(CHANNELS * legs, legs)._replace(
        pacers=np.array([(signals.names.index(leg.event), leg.threshold) for leg in experiment.legs], PACER),
        measured_groups=np.repeat(np.arange(legs), CHANNELS),
        command_groups=np.arange(legs),
        is_speed=np.tile([0, 0, 1], legs),
        pulses=pulses(experiment.outputs, 0.0, rows / experiment.rate_hz),
        observer=observer,
    )
    head = controller_settings.head
    head.source, head.table_rows, head.fade = Source.CYCLES, rows, phase.fade_s
    head.max_tempo_change, head.follows_tempo = phase.max_tempo_change, phase.follow_tempo
    return controller_settings


def _require_fit(gait: Gait) -> None:
    if flaw := find_flaw(gait.limits):
        raise InputError(f"limits: {flaw}")
    profile = gait.torque[:, None]
    fastest = 1 / SHORTEST if gait.experiment.phase.follow_tempo else 1.0
    played = Rehearsal("believed", profile, fastest * np.gradient(profile, gait.step, axis=0), gait.baseline[:, :1])
    for gate in gait.gates:
        if reason := gate.check_table(gate.baseline) or gate.check_rehearsals([played], profile, np.inf):
            raise InputError(f"the profile does not fit the limits: {reason}")
