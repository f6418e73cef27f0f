"""What a learning law is given, and how one is found. Whatever it proposes still has to pass the gate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.observation import Observation
from rtctl.learn.weights import Weights
from rtctl.planning.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.gate import Bounds


@dataclass(frozen=True)
class Step:
    """Tables have a row for each tick of the cycle."""

    estimate: ModelEstimate
    weights: Weights
    parent: Matrix  # the command that ran
    seen: Observation  # the mean of its trials in a row
    errors: Matrix  # what to remove: aim minus position, and zero where the trial is not trusted
    next_start: Start
    bounds: Bounds
    bandwidth: float  # rad/s
    gain: float = 1.0  # the share of the law's usual step to take
    repeats: int = 1  # of the parent, in `seen`
    restored: Matrix | None = None  # after a rollback, what it holds above the bandwidth is to be kept

    @property
    def command_errors(self) -> Matrix:
        """The errors that the parent would leave from a perfect start, under the planned feedback."""
        return self.errors + self.estimate.circumstances(self.parent, self.seen)


@dataclass(frozen=True)
class Change:
    """From the trials of one command to the next trial, which may have run the same command."""

    estimate: ModelEstimate
    bandwidth: float
    before: Matrix
    after: Matrix
    moved: Matrix  # by the change of command, or by noise alone: the start and other feedback are allowed for
    trust: Vector


class Law(ABC):
    adapts = False  # whether the model is refitted, and the law finds for itself which frequencies it can learn

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}  # numbers, arrays, lists and dicts; the logbook keeps it between runs

    @abstractmethod
    def bandwidth(self, estimate: ModelEstimate) -> float:
        """In rad/s, when the experiment names none."""

    @abstractmethod
    def propose(self, step: Step) -> Matrix | None:
        """The next command, or None to keep the present one."""

    def observe(self, change: Change) -> None:  # noqa: B027 (most laws have no use for it)
        """Called after each trial that can be compared with the one before."""

    def expected_move(self, step: Step, rehearsed: Matrix) -> Matrix:
        """How the rig will answer a change of command that moves a rehearsal by `rehearsed`."""
        return rehearsed

    def gain_by_frequency(
        self, estimate: ModelEstimate, response: Matrix, frequencies: Vector, bandwidth: float
    ) -> Matrix | None:
        """L, from error to change of command, for the model's `response` G. It gives the contraction margin."""
        return None


LAWS: dict[str, type[Law]] = {}  # a script may add its own; a package uses the entry point group `rtctl.laws`


def find_law(name: str) -> Law:
    installed = entry_points(group="rtctl.laws")
    if name not in LAWS and name not in installed.names:
        raise InputError(
            f"learning.law: there is no law {name!r}; there are {', '.join(sorted({*LAWS, *installed.names}))}"
        )
    return (LAWS.get(name) or installed[name].load())()
