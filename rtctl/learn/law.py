"""What a learning law is given, and how one is found. Whatever it proposes still has to pass the gate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.metadata import entry_points

from rtctl.learn.belief import Belief
from rtctl.learn.observation import Observation
from rtctl.learn.weights import Weights
from rtctl.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.errors import InputError
from rtctl_safety.gate import Bounds, Rehearsal


@dataclass(frozen=True)
class Step:
    """Tables have a row for each tick of the cycle."""

    belief: Belief
    weights: Weights
    parent: Matrix  # the command that ran
    seen: Observation
    errors: Matrix  # what to remove: aim minus position, and zero where the trial is not trusted
    next_start: Start
    bounds: Bounds
    bandwidth: float  # rad/s
    gain: float  # the share of the error to remove
    far_from_floor: bool
    restored: Matrix | None = None  # after a rollback, what it holds above the bandwidth is to be kept

    @property
    def as_run(self) -> Rehearsal:
        """The trial on the model, from its real start and with the feedback that really acted."""
        return self.belief.rehearse(self.parent + self.seen.other_feedback, self.seen.start)


class Law(ABC):
    adapts = False  # whether the model is refitted, and the gain shrinks near the noise floor

    @abstractmethod
    def bandwidth(self, belief: Belief) -> float:
        """In rad/s, when the experiment names none."""

    @abstractmethod
    def propose(self, step: Step) -> Matrix | None:
        """The next command, or None to keep the present one."""

    def gain_by_frequency(
        self, belief: Belief, response: Matrix, frequencies: Vector, bandwidth: float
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
