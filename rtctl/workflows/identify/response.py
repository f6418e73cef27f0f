"""The frequency response that a logbook's sweeps show, with its coherence."""

from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from rtctl.logbook.book import Logbook
from rtctl.planning.plan.planner import Planned
from rtctl.workflows.identify.excitation import band, on_cycle

SWEEP = "sweep"
BINS = 3  # neighbours that are averaged, so that one sweep has a coherence too


def frequency_response(planned: Planned, book: Logbook) -> list[dict[str, Any]]:
    """From a motor's command to each position. A sweep begins and ends at rest, so no window is needed.

    What the routine does is subtracted. Both signals are correlated with the sweep, which the encoders' noise is
    not, so feedback biases nothing.
    """
    valid, parents = [trial for trial in book.trials() if trial.valid], book.commands()
    spectra: dict[int, list[Any]] = {}
    for trial in (trial for trial in valid if trial.metrics.get("kind") == SWEEP):
        before = [one for one in valid if one.command == parents[trial.command]["parent"]][-1]
        swept, routine = on_cycle(planned, book, trial), on_cycle(planned, book, before)
        added, positions, commands = (new - old for new, old in zip(swept[1:], routine[1:], strict=True))
        motor = int(np.abs(added).max(axis=0).argmax())
        signals = np.fft.rfft(np.column_stack([added[:, motor], commands[:, motor], positions]), axis=0)
        spectra.setdefault(motor, []).append([signals * signals[:, :1].conj(), np.abs(signals) ** 2])
    hertz, (lowest, highest) = np.fft.rfftfreq(len(planned.baseline), planned.cycle.step), band(planned)
    rows = []
    for motor, trials in sorted(spectra.items()):
        cross, power = uniform_filter1d(np.sum(trials, axis=0), BINS, axis=1)
        plant = cross[:, 2:] / cross[:, 1:2]
        coherence = np.abs(cross[:, 2:]) ** 2 / (power[:, :1] * power[:, 2:]).real.clip(1e-300)
        rows += [
            {"motor": planned.driven_names[motor], "joint": name, "frequency_hz": float(hertz[row])}
            | {"gain": float(abs(plant[row, joint])), "phase_rad": float(np.angle(plant[row, joint]))}
            | {"coherence": float(coherence[row, joint])}
            for joint, name in enumerate(planned.names)
            for row in np.flatnonzero((hertz >= lowest) & (hertz <= highest))
        ]
    return rows
