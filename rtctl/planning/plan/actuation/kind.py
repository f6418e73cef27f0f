"""What planning, learning and commissioning need to know about a kind of actuation."""

from abc import ABC, abstractmethod
from typing import ClassVar

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model, Trajectory
from rtctl_drivers.section import per_joint
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.gate import TrustRegion
from rtctl_safety.limits import Limits


class Actuation(ABC):
    feedback: str  # what closes the loop, in words
    step_unit: str  # of `learning.max_step`, in words
    # The robot's own servo closes the loop, and the command is its target. Otherwise the command is a force: rtctl's
    # feedback adds to it, it carries the rig's weight, and its size needs a reserve.
    is_servoed: bool
    tempo_power: float  # with which the feedforward beyond the support grows
    needed_limits: ClassVar[dict[str, str]] = {}  # that real hardware must have: the key, and its field of a command

    @abstractmethod
    def limits(self, experiment: Experiment, model: Model, motion: Trajectory) -> Limits: ...

    @abstractmethod
    def feedforward(self, model: Model, motion: Trajectory, friction_rows: int) -> Matrix:
        """The baseline command for `motion`."""

    @abstractmethod
    def support(self, model: Model, positions: Matrix) -> Matrix:
        """The command that holds the rig still at each row."""

    @abstractmethod
    def gains(self, experiment: Experiment, model: Model, knots: Trajectory, spacing: int) -> Matrix:
        """Knots by commands by states, for knots that are `spacing` ticks apart."""

    @abstractmethod
    def step_scale(self, limits: Limits) -> Vector:
        """The change of each command that a `learning.max_step` of 1 stands for."""

    @abstractmethod
    def usual_trust_region(self, model: Model, limits: Limits) -> tuple[Vector, Vector]:
        """The defaults of `learning.max_step` and `learning.max_drift`."""

    def trust_region(self, experiment: Experiment, model: Model, limits: Limits) -> TrustRegion:
        learning, names, scale = experiment.learning, model.mechanism.driven_names, self.step_scale(limits)
        usual_step, usual_drift = self.usual_trust_region(model, limits)
        step = per_joint(learning.max_step, names, "learning.max_step", usual_step.tolist())
        drift = per_joint(learning.max_drift, names, "learning.max_drift", usual_drift.tolist())
        return TrustRegion(scale * step, scale * drift, 0.0 if self.is_servoed else learning.feedback_reserve)

    def is_gravity_loaded(self, model: Model, limits: Limits, motion: Trajectory) -> bool:
        """Whether the rig falls without rtctl's commands."""
        return False

    def descent(self, model: Model, limits: Limits, start: Vector, goal: Vector, step: float) -> Trajectory | None:
        """Another way to `goal`, for motors that cannot hold the rig everywhere along the straight one."""
        return None
