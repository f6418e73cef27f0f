"""Commands, by the logbook's length.

Seconds for the whole command as a new process, from one run each, on a 7-joint chain with a motion of 1 s. Ten trials
are real. For the long logbook the last is entered over and over, each time with a decision and a command of full
size but with no file of its own, so `replay` and `verify`, which take the same time for each file, are left out.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import rtctl
from rtctl.logbook.book import Logbook
from tools.benchmarks.calls import as_process
from tools.benchmarks.chain import write_chain
from tools.benchmarks.page import table
from tools.benchmarks.run import Run, Samples

COMMANDS = {
    "`status`": "status {book}",
    "`status --json`": "status {book} --json",
    "`receipt`": "receipt {book}",
    "`export`": "export {book} --trial 9 --out {book}.csv",
    "`run`, one more trial in lockstep": "run {experiment} --logbook {book} --trials 1 --lockstep",
    "`rollback`": "rollback {book}",
}


def measure(run: Run) -> Samples:
    experiment, book, samples = write_chain(run.folder / "rig", 7, 1), run.new_logbook(), {}
    rtctl.run(experiment, book, 10, in_process=True)
    for trials in (10, run.pick(10_000, 100)):
        _lengthen(book, trials)
        lines = ([word.format(book=book, experiment=experiment) for word in line.split()] for line in COMMANDS.values())
        samples[f"{trials:,} trials"] = [as_process(words) for words in lines]
    return samples | {"commands": list(COMMANDS)}


def report(samples: Samples) -> Iterator[str]:
    commands = map(str, samples.pop("commands"))
    yield table(("Command", *samples), zip(commands, *samples.values(), strict=True))


def _lengthen(logbook: Path, trials: int) -> None:
    with Logbook.open(logbook, write=True) as book, book.transaction():
        trial = book.trials()[-1]
        decision = next(entry for entry in book.decisions() if entry.trial == trial.index)
        command = book.command(decision.active)
        for index in range(book.next_trial(), trials):
            book.add_trial(replace(trial, index=index))
            book.add_decision(replace(decision, trial=index, active=book.add_command(command, trial.command, "copy")))
