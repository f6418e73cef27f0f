"""What may be added to a command to show more of the plant, and the gate that it must pass."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.signal import chirp
from scipy.signal.windows import tukey

from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.filters import lowpass, resample
from rtctl.learn.projection import project
from rtctl.logbook.book import Logbook
from rtctl.logbook.entries import Trial
from rtctl.logbook.imported import efforts_of, errors_of
from rtctl.logbook.table import trial_table
from rtctl.planning.model.dynamics import Model
from rtctl.planning.plan.draft import REST_S
from rtctl.planning.plan.planner import Planned
from rtctl.planning.simulation.rehearsal import forecast
from rtctl_safety.compiled import Matrix, Vector
from rtctl_safety.gate import WORSENING, Rehearsal, Verdict
from rtctl_safety.norms import rms

TONES = 3  # for each motor
HIGHEST_HZ, TICKS_PER_WAVE = 40.0, 16
LEAST_WAVES = 1.5  # in a trial
TAPER = 0.15
DEVIATION = 0.1  # of the tracking limit: the RMS error that an excitation may add
NOISE_ABOVE_RAD_S = 200.0


class Routine(NamedTuple):
    """A trial without excitation, on the cycle's rows."""

    command: int
    table: Matrix
    positions: Matrix
    commands: Matrix


def on_cycle(planned: Planned, book: Logbook, trial: Trial) -> Routine:
    table, cycle, played = trial_table(book.folder, trial.index), planned.cycle, book.command(trial.command)
    times = table["time_s"] + cycle.motion_start
    positions = cycle.motion.positions - resample(times, errors_of(table, planned.names), cycle.times)
    commands = resample(times, efforts_of(table, planned.driven_names), cycle.times)
    return Routine(trial.command, played, positions, commands)


def band(planned: Planned) -> tuple[float, float]:
    """In Hz."""
    highest = min(HIGHEST_HZ, 1 / (TICKS_PER_WAVE * planned.cycle.step))
    return min(LEAST_WAVES / float(planned.cycle.times[-1]), highest / 2), highest


class Exciter:
    """Adds to the routine's command. `models[0]` is the estimate, and the others are what else the rig may be."""

    def __init__(self, planned: Planned, routine: Routine, models: list[Model], amplitude: float) -> None:
        self.planned, self.routine, self._others, cycle = planned, routine, models[1:], planned.cycle
        self.estimate, self._band = ModelEstimate(planned, models[0]), band(planned)
        self._rows = len(cycle.times) - math.ceil(REST_S / cycle.step)  # the rig is handed back at rest
        self._envelope = np.zeros_like(routine.table)
        self._envelope[: self._rows] = np.outer(tukey(self._rows, TAPER), amplitude * planned.trust_region.max_step)
        errors = lowpass(planned.gate.reference - routine.positions, NOISE_ABOVE_RAD_S, cycle.step)
        self._positions = planned.gate.reference - errors
        allowed = rms(errors) + DEVIATION * planned.limits.measured["tracking"].min()
        self._as_bad = planned.gate.reference + allowed / WORSENING  # the gate allows that much worse than this
        self._before: dict[str, Rehearsal] = {}
        self.count = len(self.estimate.models) + len(self._others)
        self._genes = (routine.table.shape[1], 3 * TONES + 1)

    def tones(self, genes: Matrix) -> Matrix:
        """`genes`, from 0 to 1, by motor: the tones' frequencies, sizes and phases, and the sum's squareness."""
        places, sizes, phases = genes[:, :-1].reshape(len(genes), 3, TONES).swapaxes(0, 1)
        hertz = self._band[0] * (self._band[1] / self._band[0]) ** places
        waves = (sizes**2 * np.sin(math.tau * (self.planned.cycle.times[:, None, None] * hertz + phases))).sum(axis=2)
        squared = np.tanh((0.2 + 4 * genes[:, -1]) * waves / (np.abs(waves).max(axis=0) + 1e-300))
        return self.added(squared / (np.abs(squared).max(axis=0) + 1e-300))

    def sweep(self, motor: int) -> Matrix:
        times, shape = self.planned.cycle.times, np.zeros_like(self._envelope)
        shape[:, motor] = chirp(times, self._band[0], times[self._rows - 1], self._band[1], "logarithmic", phi=-90)
        return self.added(shape)

    def added(self, shape: Matrix) -> Matrix:
        """`shape` lies between -1 and 1."""
        parent = self.routine.table
        return project(parent + self._envelope * shape, self.planned.gate.bounds(parent))

    def judge(self, table: Matrix, on_every_model: bool = True) -> Verdict:
        """As an update is judged: the measured trial plus the simulated difference, on each model."""

        def rehearsals(table: Matrix) -> Iterator[Rehearsal]:
            for model in [*self.estimate.models, *self._others] if on_every_model else self.estimate.models[:1]:
                if model.name not in self._before:
                    self._before[model.name] = self.rehearse(model, self.routine.table)
                before, after = self._before[model.name], self.rehearse(model, table)
                yield forecast(model.name, (self._positions, self.routine.commands), before, after, step)

        gate, step = self.planned.gate, self.planned.cycle.step
        return gate.judge(table, self.routine.table, self._as_bad, gate.reference, rehearsals)

    def rehearse(self, model: Model, table: Matrix) -> Rehearsal:
        is_neighbour = any(model is one for one in self.estimate.models[1:])
        return self.estimate.rehearse_on(model, table) if is_neighbour else self.estimate.rehearse(table, model=model)

    def draw(self, generator: np.random.Generator) -> Vector:
        return generator.random(self._genes)
