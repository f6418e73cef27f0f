"""A trial that another system ran: its feedback is its own, and its log may hold torque instead of commands."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from rtctl.learn.filters import lowpass, resample
from rtctl.learn.observation import STILL_S, Observation, observe
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import Start
from rtctl_safety.compiled import Matrix, Vector

LATENESS_S = (0.0, 0.1)  # of a measured torque after its row of the command
COMMAND_BAND_RAD_S, TORQUE_BAND_RAD_S = 500.0, 100.0  # a measured torque is noisy, and has the drive's lag in it
LAG_CORNERS = (0.03, 1.5, 6)  # the lowest and highest, as shares of that band, and how many
PID_TERMS = 4  # with the planned feedback
UNLIKELY = 0.1
UNSEEN = 1e-4  # a blend of terms that is this weak is left at the planned feedback


def observe_log(planned: Planned, table: Matrix, times: Vector, errors: Matrix, efforts: Matrix) -> Observation:
    """`times` count from the cycle's first row. `efforts` are the logged commands, or the measured torques."""
    start = Start(planned.start - errors[times <= times[0] + STILL_S].mean(axis=0), table[0])
    return observe(planned, times, errors, efforts, np.append(times[0], times[:-1]), start)


class OwnDrive:
    """Explains each joint's effort, some time later, as the feedforward plus linear feedback of that joint's error.

    Feedback is a blend of the planned one, PID terms and the error through a ladder of lags, which together can take
    the shape of a lead, a notch or a low-pass. `trials` are pairs of a command and its observation. One should have
    large errors, which show the feedback. One with small errors shows the log's flaws, which might pass for it.
    """

    def __init__(self, planned: Planned, trials: list[tuple[Matrix, Observation]], torque_measured: bool) -> None:
        self._planned, cycle = planned, planned.cycle
        self._band = min(TORQUE_BAND_RAD_S if torque_measured else COMMAND_BAND_RAD_S, 0.5 / cycle.step)
        trust = np.concatenate([seen.trust for _, seen in trials])
        feedback = np.concatenate([self._feedback_terms(seen) for _, seen in trials], axis=1)
        tables, efforts = zip(
            *((self._smooth(table), self._smooth(seen.commands)) for table, seen in trials), strict=True
        )
        table = np.vstack(tables)
        # These take up a torque sensor's scale, the lag of the drive's position and velocity, and each trial's offset.
        motion = (np.tile(self._smooth(part[:, planned.model.driven]), (len(trials), 1)) for part in cycle.motion[1:])
        offsets = (np.repeat(one, len(cycle.times))[:, None] + 0 * table for one in np.eye(len(trials)))
        flaws = np.stack([table, *motion, *offsets], axis=2).swapaxes(0, 1)
        terms = np.concatenate([feedback, flaws], axis=2) * trust[:, None]
        sizes = np.linalg.norm(terms, axis=1, keepdims=True) + 1e-300
        # Terms can stand in for each other. Then the fit prefers PID to the ladder, and feedback to flaws.
        likely = np.concatenate([np.ones(PID_TERMS), np.full(terms.shape[2] - PID_TERMS, UNLIKELY)]) / sizes
        scaled = terms * likely
        gram = scaled.swapaxes(1, 2) @ scaled + UNSEEN**2 * np.eye(terms.shape[2])
        solver = likely.swapaxes(1, 2) * np.linalg.solve(gram, scaled.swapaxes(1, 2))

        def unexplained(lateness: float) -> Matrix:
            added = np.vstack([resample(cycle.times, one, cycle.times + lateness) for one in efforts]) - table
            return (added.T - feedback[..., 0]) * trust

        def misfit(lateness: float) -> float:
            left = unexplained(lateness) - np.matvec(terms, np.matvec(solver, unexplained(lateness)))
            return float(np.linalg.norm(left.T / planned.trust_region.max_step))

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
        """Commands by rows by terms, of which the first is the planned feedback."""
        cycle, errors = self._planned.cycle, self._smooth(seen.errors)
        rates = np.gradient(errors, cycle.step, axis=0)
        planned = np.matvec(cycle.gains[cycle.gain_rows], np.hstack([errors, rates]))
        own, rate = errors[:, self._planned.model.driven], rates[:, self._planned.model.driven]
        kept = np.exp(-cycle.step * self._band * np.geomspace(*LAG_CORNERS))
        lagged = (own[:1] + lfilter([1 - one], [1, -one], own - own[:1], axis=0) for one in kept)
        # Some drives carry their integral into the next trial, and some clear it. Half-way serves both.
        integral = np.cumsum(own, axis=0) - own.sum(axis=0) / 2
        return np.stack([planned, own, rate, integral, *lagged], axis=2).swapaxes(0, 1)

    def _smooth(self, values: Matrix) -> Matrix:
        return lowpass(values, self._band, self._planned.cycle.step)
