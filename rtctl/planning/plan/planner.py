"""Plans an experiment's cycle, or refuses it with the reason."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.motion import JointSpec, Motion, load_motion
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl.planning.plan import moves
from rtctl.planning.plan.actuation import actuation_of
from rtctl.planning.plan.actuation.kind import Actuation
from rtctl.planning.plan.collisions import require_clear_cycle
from rtctl.planning.plan.cycle import Cycle
from rtctl.planning.plan.draft import Draft
from rtctl.planning.plan.feasibility import Envelope
from rtctl.planning.plan.gains import at_knots, knot_spacing
from rtctl.planning.plan.pacing import build_settings, experiment_signals
from rtctl.planning.plan.remedies import remedies
from rtctl.planning.plan.setup import Setup
from rtctl.planning.plan.signals import Signals
from rtctl.realtime.control.settings import ControllerSettings
from rtctl_drivers.driver import Description
from rtctl_drivers.handshake import with_limits
from rtctl_drivers.mechanism import Mechanism, load_mechanism
from rtctl_drivers.model_options import ModelOptions
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError, about
from rtctl_safety.gate import Gate, TrustRegion
from rtctl_safety.limits import Limits

ASSUMED_DELAY_TICKS = 2


@dataclass(frozen=True)
class Planned:
    """An experiment that is ready to run."""

    path: Path
    experiment: Experiment
    model: Model
    source: Motion
    limits: Limits
    trust_region: TrustRegion
    cycle: Cycle
    baseline: Matrix
    departure: Vector  # how far smoothing has taken each joint from the file's samples
    signals: Signals
    controller_settings: ControllerSettings

    @property
    def mechanism(self) -> Mechanism:
        return self.model.mechanism

    @property
    def names(self) -> list[str]:
        return self.mechanism.names

    @property
    def driven_names(self) -> list[str]:
        return self.mechanism.driven_names

    @property
    def actuation(self) -> Actuation:
        return actuation_of(self.model)

    @property
    def envelope(self) -> Envelope:
        return Envelope(self.model, self.limits)

    @property
    def is_fully_actuated(self) -> bool:
        """Every joint has a motor, so the cycle can return to its start."""
        return self.mechanism.is_fully_actuated

    @property
    def error_unit(self) -> str:
        return ", ".join(sorted({joint.unit for joint in self.mechanism.measured}))

    @property
    def start(self) -> Vector:
        return self.cycle.motion.positions[0]

    @property
    def notes(self) -> list[str]:
        """What was concluded about the files, which the user should know."""
        return [*self.source.notes, *self.mechanism.notes]

    @cached_property
    def nominal(self) -> Matrix:
        """The model's own feedforward, which is the baseline unless a better one has taken its place."""
        return self.envelope.feedforward(self.cycle.motion, self.cycle.step)

    @cached_property
    def gate(self) -> Gate:
        reference, first_s = self.cycle.motion.positions, -self.cycle.motion_start
        return Gate(self.limits, self.trust_region, self.baseline, reference, self.names, first_s)

    @property
    def wanted(self) -> Description:
        """What a driver must be, for this experiment to run on it."""
        mechanism = self.mechanism
        sides = self.signals.from_device, tuple(output.name for output in self.experiment.outputs)
        bare = Description(mechanism.measured, mechanism.commanded, self.experiment.rate_hz, False, "limp", *sides)
        return with_limits(bare, self.limits)

    @property
    def setup(self) -> Setup:
        experiment, cycle = self.experiment, self.cycle
        places = self.path.parent, _driver_settings(experiment), experiment.link, experiment.sensors
        first_pose = cycle.motion.positions[cycle.in_motion.start].tolist()
        rows = len(cycle.support), len(cycle.gains)
        return Setup(*places, self.wanted, self.signals.names, first_pose, self.limits, self.controller_settings, *rows)


def _driver_settings(experiment: Experiment) -> dict[str, Any] | None:
    """The simulator reads its plant's file as the controller reads the model's."""
    if experiment.driver is None or experiment.driver["kind"] != "sim":
        return experiment.driver
    return {"model": {key: getattr(experiment.model, key) for key in ModelOptions.model_fields}} | experiment.driver


def nominal_model(experiment: Experiment) -> Model:
    mechanism = load_mechanism(experiment.model.file, experiment.mode, experiment.model)
    if mechanism.model.neq:
        raise InputError(f"{experiment.model.file}: it has equality constraints, and rtctl takes only open chains")
    for stranger in sorted(experiment.model.locked.keys() - set(mechanism.welds.locked)):
        joints = ", ".join([*mechanism.names, *mechanism.welds.locked])
        raise InputError(f"{experiment.model.file}: model.locked names {stranger!r}, and its joints are {joints}")
    delay = ASSUMED_DELAY_TICKS * experiment.period if experiment.model.delay_s is None else experiment.model.delay_s
    return Model("nominal", mechanism, mechanism.model, delay)


def load_reference(experiment: Experiment, model: Model) -> Motion:
    joints = [
        JointSpec(joint.name, "m" if joint.unit == "m" else "rad", joint.lower, joint.upper)
        for joint in model.mechanism.measured
    ]
    return load_motion(experiment.reference, joints)


def plan_experiment(path: Path, experiment: Experiment) -> Planned:
    model = nominal_model(experiment)
    source = load_reference(experiment, model)
    with about(path):
        draft = Draft.of(experiment, model, source)
        envelope = draft.envelope
        with about(experiment.reference.file.name):
            draft.require_possible()
            try:
                parts = draft.parts()
            except InputError as error:
                raise InputError(f"{error}; {remedies(experiment, model, source, draft)}") from error
        cycle = _cycle(experiment, model, parts, draft.curve.duration)
        if not experiment.model.first_rules:  # such a logbook must still replay, so it is checked when it resumes
            with about(experiment.reference.file.name):
                require_clear_cycle(experiment.model, model.mechanism, cycle)
        region = actuation_of(model).trust_region(experiment, model, envelope.limits)
        signals = experiment_signals(experiment, envelope.limits.rig.watchdog)
        settings = build_settings(experiment, envelope, cycle, signals)
    limits, departure = envelope.limits._replace(signals=signals.limits), draft.curve.departure
    baseline = envelope.feedforward(cycle.motion, draft.period)
    return Planned(path, experiment, model, source, limits, region, cycle, baseline, departure, signals, settings)


def _cycle(experiment: Experiment, model: Model, parts: list[Trajectory], duration: float) -> Cycle:
    period, whole, spacing = experiment.period, moves.join(*parts), knot_spacing(experiment.period)
    gains = actuation_of(model).gains(experiment, model, at_knots(whole, spacing), spacing)
    start, _, return_start = (np.cumsum([len(part.positions) for part in parts[:3]]) * period).tolist()
    support = actuation_of(model).support(model, whole.positions)
    return Cycle(period, whole, support, gains, spacing * period, start, start + duration, return_start)
