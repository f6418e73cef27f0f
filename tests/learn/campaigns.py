"""Whole learning runs on the small rigs, in one process."""

from typing import NamedTuple

import numpy as np

import rtctl
from tests.rigs import write_experiment


class Run(NamedTuple):
    errors: np.ndarray  # true RMS, by trial
    decisions: list
    tables: list  # the command that each trial ran

    @property
    def kinds(self):
        return [decision and decision.kind for decision in self.decisions]


def learn(folder, trials, keys=None, *, outcome=None, options=None, **rig):
    """The logbook is `folder / "book"`. `outcome` is given a trial's table."""
    run = Run(np.zeros(trials), [], [])
    with rtctl.Session(write_experiment(folder, keys, **rig), folder / "book", in_process=True, **options or {}) as s:
        s.arm()
        for index in range(trials):
            trial = s.run_trial()
            run.errors[index] = trial.metrics["true_rms_error"]
            run.tables.append(s.book.command(trial.command))
            run.decisions.append(s.learn(outcome and outcome(rtctl.trial_table(folder / "book", trial.index))))
    return run


def fault(kind, trial, time_s=0.2, **more):
    return {"kind": kind, "trial": trial, "time_s": time_s, **more}
