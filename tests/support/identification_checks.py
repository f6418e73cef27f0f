"""Checks of identification that the tests run briefly, and tools/bench_identification.py at length."""

from collections import Counter
from pathlib import Path

import numpy as np

import rtctl
from rtctl.config.examples import example
from rtctl.service.study.excitation import Excitation
from rtctl.workflows.identify.data_sets import data_sets_of_logbook
from rtctl.workflows.identify.design import design_trial, exciter_for
from rtctl.workflows.identify.excitation import on_cycle
from rtctl.workflows.identify.findings import Findings
from rtctl.workflows.identify.inquiry import Inquiry, StopRule
from rtctl.workflows.identify.stopping import reason_to_stop
from tests.support import identification_rigs as rigs

ROUTINE_TRIALS = 5
EXCITED = 12  # combinations of parameters that act on a planar arm of two links
PRECISION = {"forearm.iyy": 1e-3, "delay_plus_lag_s": 2.5e-4}
MOST_TRIALS = 20


def play(experiment: Path, trials: int, seed: int) -> Path:
    """The baseline, with no learning."""
    with rtctl.Session(experiment, experiment.parent / "book", in_process=True, seed=seed) as session:
        session.arm()
        for _ in range(trials):
            session.run_trial()
    return experiment.parent / "book"


def coverage(folder: Path, seeds: range) -> bool:
    given, held, wrongly_determined = Counter[str](), Counter[str](), 0
    shares = []
    for seed in seeds:
        experiment, truth = rigs.random_arm(folder / str(seed), seed)
        found = rtctl.identify_model(experiment, logbook=play(experiment, ROUTINE_TRIALS, seed))
        for row in found["parameters"]:
            value = sum(factor * truth[name] for name, factor in row["terms"].items())
            given[row["parameter"]] += 1
            held[row["parameter"]] += row["low"] <= value <= row["high"]
            shares.append(abs(value - row["value"]) / (row["high"] - row["value"]))
        unexcited = {name for name in truth if name.endswith(("ixx", "izz", "ixy", "ixz", "iyz", ".my"))}
        wrongly_determined += len(unexcited - set(found["undetermined"]))
    for name, count in given.items():
        print(f"{name:24} covered in {held[name]} of {count}")
    print(f"all: {held.total()} of {given.total()}; unexcited parameters called determined: {wrongly_determined}")
    print(f"95 % of the errors lie within {np.quantile(shares, 0.95):.2f} of the half-width")
    enough = given.total() >= 0.9 * EXCITED * len(seeds)  # or giving no interval at all would pass
    return enough and all(held[name] >= 0.9 * count for name, count in given.items()) and not wrongly_determined


def trials_needed(experiment: Path, seed: int, designed: bool) -> int:
    """After one routine trial. A random excitation is a draw of the same family, at the same limits and gate."""
    inquiry, generator = (
        Inquiry(stop=StopRule(half_width=PRECISION, max_trials=MOST_TRIALS)),
        np.random.default_rng(seed),
    )
    with rtctl.Session(experiment, experiment.parent / f"book-{designed}", in_process=True, seed=seed) as session:
        session.arm()
        planned, book, count = session.planned, session.book, 0
        routine = on_cycle(planned, book, session.run_trial())
        data_sets = data_sets_of_logbook(planned.experiment, planned.model, book)
        while not reason_to_stop(findings := Findings(planned.model, data_sets, inquiry), inquiry, count):
            table = design_trial(planned, routine, findings, inquiry, 100 * seed + count).table if designed else None
            while table is None:
                exciter = exciter_for(planned, routine, findings, inquiry.design.amplitude)
                table = exciter.judge(exciter.tones(exciter.draw(generator))).table
            trial = session.run_trial(Excitation(table, routine.command, "designed"))
            data_sets, count = (
                data_sets + data_sets_of_logbook(planned.experiment, planned.model, book, trial.index),
                count + 1,
            )
    return count


def real(folder: Path, data: Path, acrobot_hz: tuple[int, ...] = (10, 20, 40)) -> bool:
    met, out = True, folder / "fitted.xml"
    whole = [rigs.acrobot_trial(data, n) for n in (1, 2)]
    passive = [(times, positions, torques * [0, 1]) for times, positions, torques in whole]
    for label, name, joints, logs, cutoffs, most in (
        ("acrobot", "acrobot/swingup.toml", list(rigs.JOINTS), whole, acrobot_hz, 0.75),
        ("acrobot, elbow torque only", "acrobot/swingup.toml", list(rigs.JOINTS), passive, acrobot_hz, 0.75),
        ("Panda", "arm7/swing.toml", [f"joint{n}" for n in range(1, 8)], rigs.panda_halves(data), (3,), 1.0),
    ):
        for training, testing in (logs, logs[::-1]):
            rtctl.identify_model(example(name), logs=rigs.write_log(folder / "log.csv", joints, training), out=out)
            given = example(name).with_name("model.xml")
            ratios = [
                rigs.torque_residual(out, testing, hz) / rigs.torque_residual(given, testing, hz) for hz in cutoffs
            ]
            print(label, "held out, over the given model:", *map("{:.2f} below {} Hz".format, ratios, cutoffs))
            met &= ratios[0] <= most
    return met
