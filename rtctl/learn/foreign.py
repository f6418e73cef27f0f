"""A trial that another system ran: its feedback is its own, and its log may hold torque instead of commands."""

import numpy as np
from scipy.optimize import minimize_scalar

from rtctl.learn.filters import lowpass, resample
from rtctl.learn.observation import STILL_S, Observation, observe
from rtctl.plan.planner import Planned
from rtctl.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector

MAX_LATENESS_S = 0.1
SMOOTHING_RAD_S = 100.0


def observe_log(planned: Planned, table: Matrix, times: Vector, errors: Matrix, efforts: Matrix) -> Observation:
    """`times` count from the cycle's first row. `efforts` are the logged commands, or the measured torques."""
    start = Start(planned.start - errors[times <= times[0] + STILL_S].mean(axis=0), table[0])
    seen = observe(planned, times, errors, efforts, np.append(times[0], times[:-1]), start)
    if planned.experiment.mode == "position":
        return seen._replace(commands=table)
    drive = _Drive(planned, table, seen)
    found = minimize_scalar(drive.misfit, bounds=(-0.1 * MAX_LATENESS_S, MAX_LATENESS_S), options={"xatol": 1e-5})
    grid = planned.cycle.times
    commands = resample(grid, seen.commands, grid + found.x)
    return seen._replace(commands=commands, other_feedback=drive.other_feedback(found.x))


class _Drive:
    """Explains each joint's effort, some time later, as feedforward plus a blend of PD and the planned feedback.

    A measured torque comes after the drive's delay. Fitted as it is, it would make the delay seem zero.
    """

    def __init__(self, planned: Planned, table: Matrix, seen: Observation) -> None:
        cycle, driven = planned.cycle, planned.model.driven
        band = min(SMOOTHING_RAD_S, 0.5 / cycle.step)
        errors, self._table, self._efforts = (lowpass(v, band, cycle.step) for v in (seen.errors, table, seen.commands))
        rates = np.gradient(errors, cycle.step, axis=0)
        gains = cycle.gains[cycle.gain_rows]
        self._planned_feedback = np.einsum("kij,kj->ki", gains, np.hstack([errors, rates]))
        self._times, self._trust, self._scale = cycle.times, seen.trust[:, None], planned.policy.max_step
        # The last two terms take up a torque sensor's error of scale and its offset.
        terms = errors[:, driven], rates[:, driven], self._planned_feedback, self._table, np.ones_like(table)
        self._terms = np.stack(terms, axis=2).swapaxes(0, 1)
        trusted = self._terms * self._trust
        sizes = np.linalg.norm(trusted, axis=1, keepdims=True) + 1e-300
        self._solver = np.linalg.pinv(trusted / sizes, 1e-6) / sizes.swapaxes(1, 2)

    def misfit(self, lateness: float) -> float:
        added, shares = self._explain(lateness)
        return float(np.linalg.norm((added - (self._terms @ shares)[..., 0].T) * self._trust / self._scale))

    def other_feedback(self, lateness: float) -> Matrix:
        """It vanishes with the error, so a wrong estimate slows learning and leaves no bias."""
        _, shares = self._explain(lateness)
        return (self._terms[..., :3] @ shares[:, :3])[..., 0].T - self._planned_feedback

    def _explain(self, lateness: float) -> tuple[Matrix, Matrix]:
        added = resample(self._times, self._efforts, self._times + lateness) - self._table
        return added, self._solver @ (added * self._trust).T[..., None]
