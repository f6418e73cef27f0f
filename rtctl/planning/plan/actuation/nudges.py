"""The plans of commissioning: hold the rig where it stands, and nudge one joint."""

import math
from abc import ABC, abstractmethod

import numpy as np

from rtctl.config.experiment import Experiment
from rtctl.planning.model.dynamics import Model
from rtctl.planning.model.responses import Response, pulse_delay, step_lag
from rtctl.planning.plan import moves
from rtctl.planning.plan.actuation import actuation_of
from rtctl.planning.plan.cycle import Cycle
from rtctl.planning.plan.limits import TRACKING_ERROR, command_scale, usual_bandwidth
from rtctl.realtime.control.plan import COMMISSIONING_SHARE, SETTLE_S, Plan, Regime
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.limits import Limits

SETTLING = 6.0  # time constants of the hold
VISIBLE = 0.01  # of the tracking limit, or of the usual one if that is wider: a tight limit makes no encoder finer
PULSE_GAIN = 0.43  # a pulse of one time constant moves a held joint this share of what a lasting torque would
GENTLE = 0.1  # of the velocity limit
CLEARANCE = 5.0  # visible movements, kept from a range's ends: a nudge swings back past where it began
NARROW = 0.04  # of a joint's range


class Nudges(ABC):
    """Arrays are by command."""

    most_visible = VISIBLE  # of the tracking limit

    def __init__(self, experiment: Experiment, model: Model, limits: Limits, start: Vector, pose: Vector) -> None:
        """They are made around `self.pose`, which is `pose` eased off the ends of the ranges."""
        self._model, self._limits, self._period = model, limits, experiment.period
        joints = limits.measured[model.driven]
        self.bandwidth = min(usual_bandwidth(experiment), experiment.feedback.bandwidth_rad_s or math.inf)
        usual = np.array([TRACKING_ERROR[model.mechanism.measured[joint].unit] for joint in model.driven])
        self.visible = np.clip(VISIBLE * usual, VISIBLE * joints["tracking"], self.most_visible * joints["tracking"])
        self.visible = np.minimum(self.visible, 0.4 * GENTLE * joints["speed"] / self.bandwidth)
        self.visible = np.minimum(self.visible, NARROW * (joints["upper"] - joints["lower"]))
        clearance, self.pose = CLEARANCE * self.visible, pose.copy()
        held = np.clip(pose[model.driven], joints["lower"] + clearance, joints["upper"] - clearance)
        self.pose[model.driven] = held
        self._rest = actuation_of(model).feedforward(model, moves.rest(self.pose, 2), friction_rows=1)[0]
        room = np.array([held - joints["lower"], joints["upper"] - held])
        spare = np.array([self._rest - limits.commanded["lower"], limits.commanded["upper"] - self._rest])
        reach = self._reach(spare)
        upward = _is_upward(start[model.driven] - held, room, reach, clearance)
        self.directions, self._largest = np.where(upward, 1.0, -1.0), np.where(upward, reach[1], reach[0])
        self._gains, self._smallest = np.zeros((2, len(model.driven), 2 * len(pose))), 2 * self.visible

    @abstractmethod
    def _reach(self, spare: Matrix) -> Matrix:
        """The largest nudge downward, then upward, where the command is `spare` away from its limits."""

    @abstractmethod
    def _shape(self, command: int, size: float) -> Vector: ...

    @abstractmethod
    def lateness(self, response: Response, command: int, onset: int) -> float | None:
        """A torque's delay or a servo's lag in seconds, if the response to a nudge from row `onset` shows it."""

    def sizes(self, command: int) -> list[float]:
        """Rising so slowly that the one which beats friction does not throw the joint."""
        sizes = [float(self._smallest[command])]
        while sizes[-1] < self._largest[command]:
            sizes.append(min(1.5 * sizes[-1], sizes[-1] + 2 * sizes[0], float(self._largest[command])))
        return sizes

    def firmer(self, command: int, size: float) -> float:
        """The size that takes the joint about one visible movement further."""
        return min(size + float(self._smallest[command]) / 1.5, float(self._largest[command]))

    def hold(self) -> Plan:
        return self._plan(np.zeros((self._rows(SETTLING), len(self._rest))), SETTLE_S)

    def nudge(self, command: int, size: float) -> Plan:
        shape = self._shape(command, size)
        extra = np.zeros((1 + len(shape) + self._rows(SETTLING), len(self._rest)))
        extra[1 : 1 + len(shape), command] = self.directions[command] * size * shape
        return self._plan(extra, self._rows(1.0) * self._period)

    def _rows(self, time_constants: float) -> int:
        return math.ceil(time_constants / self.bandwidth / self._period)

    def _plan(self, extra: Matrix, settle: float) -> Plan:
        stride = math.ceil(len(extra) / moves.MOVE_ROWS)
        extra = extra[::stride]
        still, step = moves.rest(self.pose, len(extra)), stride * self._period
        support = np.tile(self._rest, (len(extra), 1))
        plan = Cycle(step, still, support, self._gains, step).plan(support + extra, self._limits)
        plan.head.loose, plan.head.settle = Regime.COMMISSIONING, settle
        return plan


class Pulses(Nudges):
    """Short pulses of torque, on a rig that rtctl's own feedback holds."""

    most_visible = 0.03  # a firm pulse moves a joint up to six times as far, and must not trip

    def __init__(self, experiment: Experiment, model: Model, limits: Limits, start: Vector, pose: Vector) -> None:
        super().__init__(experiment, model, limits, start, pose)
        inertia, driven = self._model.driven_inertia(self.pose[None])[0], np.array(self._model.driven)
        self._gains[:, :, driven] = self.bandwidth**2 * inertia
        self._gains[:, :, len(pose) + driven] = math.sqrt(2) * self.bandwidth * inertia
        compliance = PULSE_GAIN * np.diag(np.linalg.inv(inertia)) / self.bandwidth**2
        least = 0.01 * (COMMISSIONING_SHARE * command_scale(self._limits))  # the safety filter still has the last word
        self._largest = np.maximum(self._largest, least)
        self.visible = np.minimum(self.visible, 0.25 * compliance * self._largest)
        self._smallest = 1.5 * self.visible / compliance

    def _reach(self, spare: Matrix) -> Matrix:
        return np.minimum(COMMISSIONING_SHARE * command_scale(self._limits), spare)

    def _shape(self, command: int, size: float) -> Vector:
        return np.ones(self._rows(1.0))

    def lateness(self, response: Response, command: int, onset: int) -> float | None:
        return pulse_delay(self._model, response, command, onset, 1 / self.bandwidth)


class Steps(Nudges):
    """A servo's target goes out and back."""

    def _reach(self, spare: Matrix) -> Matrix:
        return 0.5 * np.minimum(COMMISSIONING_SHARE * self._limits.measured["tracking"][self._model.driven], spare)

    def _shape(self, command: int, size: float) -> Vector:
        speed = GENTLE * self._limits.commanded["rise"][command]
        ramp = np.linspace(0, 1, 1 + math.ceil(size / speed / self._period))[1:]
        return np.concatenate([ramp, np.ones(self._rows(SETTLING)), ramp[::-1]])

    def lateness(self, response: Response, command: int, onset: int) -> float | None:
        return step_lag(response, command, self._model.driven[command])


NUDGES: dict[str, type[Nudges]] = {"torque": Pulses, "position": Steps}  # by `mode`


def _is_upward(to_start: Vector, room: Matrix, reach: Matrix, clearance: Vector) -> Vector:
    """Toward the start, as that way is known to be free, unless the drive is much weaker that way, as a cable is.

    The rows of `room` (to the range's end) and `reach` (the largest nudge) are downward, then upward.
    """
    upward = np.where(np.abs(to_start) > clearance, to_start > 0, room[1] >= room[0])
    better = (reach > 2 * reach[::-1]) & (room >= 2 * clearance)
    return np.where(better.any(axis=0), better[1], upward)
