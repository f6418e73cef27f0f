"""A trial that another system ran: its feedback is its own, and its log may hold torque instead of commands."""

import numpy as np
from scipy.optimize import minimize_scalar

from rtctl.learn.filters import lowpass, resample
from rtctl.learn.observation import STILL_S, Observation, observe
from rtctl.plan.planner import Planned
from rtctl.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector

LATENESS_S = (0.0, 0.1)  # of a measured torque after its row of the command
SMOOTHING_RAD_S = 100.0
UNSEEN = 1e-4  # a blend of terms that is this weak is left at the planned feedback


def observe_log(planned: Planned, table: Matrix, times: Vector, errors: Matrix, efforts: Matrix) -> Observation:
    """`times` count from the cycle's first row. `efforts` are the logged commands, or the measured torques."""
    start = Start(planned.start - errors[times <= times[0] + STILL_S].mean(axis=0), table[0])
    return observe(planned, times, errors, efforts, np.append(times[0], times[:-1]), start)


class OwnDrive:
    """Explains each joint's effort, some time later, as the feedforward plus a blend of PD and the planned feedback.

    It is found from a trial with large errors. In a good one, any flaw of the log would pass for feedback.
    """

    def __init__(self, planned: Planned, table: Matrix, seen: Observation, torque_measured: bool) -> None:
        self._planned, cycle, trust = planned, planned.cycle, seen.trust[:, None]
        table, efforts, feedback = self._smooth(table), self._smooth(seen.commands), self._feedback_terms(seen)
        # These take up a torque sensor's scale and offset, and the lag of the drive's position and velocity.
        flaws = table, np.ones_like(table), *(self._smooth(part[:, planned.model.driven]) for part in cycle.motion[1:])
        terms = np.concatenate([feedback, np.stack(flaws, axis=2).swapaxes(0, 1)], axis=2) * trust
        sizes = np.linalg.norm(terms, axis=1, keepdims=True) + 1e-300
        solver = np.linalg.pinv(terms / sizes, UNSEEN) / sizes.swapaxes(1, 2)

        def unexplained(lateness: float) -> Matrix:
            added = resample(cycle.times, efforts, cycle.times + lateness) - table
            return ((added - feedback[..., 0].T) * trust).T

        def misfit(lateness: float) -> float:
            left = unexplained(lateness) - np.matvec(terms, np.matvec(solver, unexplained(lateness)))
            return float(np.linalg.norm(left.T / planned.policy.max_step))

        self._lateness = (
            minimize_scalar(misfit, bounds=LATENESS_S, options={"xatol": 1e-5}).x if torque_measured else 0.0
        )
        self._shares = np.matvec(solver, unexplained(self._lateness))[:, : feedback.shape[2]]

    def allow_for(self, seen: Observation) -> Observation:
        """A measured torque comes after the drive's delay. Fitted as it is, it would make that delay seem zero."""
        times = self._planned.cycle.times
        return seen._replace(
            commands=resample(times, seen.commands, times + self._lateness),
            other_feedback=np.matvec(self._feedback_terms(seen), self._shares).T,
        )

    def _feedback_terms(self, seen: Observation) -> Matrix:
        """Commands by rows by (the planned feedback, the joint's error, its rate)."""
        cycle, driven, errors = self._planned.cycle, self._planned.model.driven, self._smooth(seen.errors)
        rates = np.gradient(errors, cycle.step, axis=0)
        planned = np.matvec(cycle.gains[cycle.gain_rows], np.hstack([errors, rates]))
        return np.stack([planned, errors[:, driven], rates[:, driven]], axis=2).swapaxes(0, 1)

    def _smooth(self, values: Matrix) -> Matrix:
        step = self._planned.cycle.step
        return lowpass(values, min(SMOOTHING_RAD_S, 0.5 / step), step)
