"""Commands, by the rig's size.

Seconds, from one run each, on a hanging chain of 1, 7 or 30 joints with a motion of 1 or 60 s at 1 kHz. The first
column is the whole command as a new process. The others are its call in a Python process that has loaded rtctl.
`run` is one trial in lockstep with its update, which also fits the model; the later rows work on that logbook.
Those that repeat much of its work are not run on the largest rig, to keep the benchmark short. `optimise`, `ik`,
`design`, `investigate` and `compare` need inputs of their own, and are not timed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tools.benchmarks.calls import as_call, as_process
from tools.benchmarks.chain import write_chain
from tools.benchmarks.page import table
from tools.benchmarks.run import Run, Samples

RIGS = ((1, 1), (7, 1), (30, 1), (1, 60), (7, 60), (30, 60))
NOT_ON_LARGEST = ("`replay`", "`open-loop`", "`what-if`", "`identify`", "`import-policy`", "`import-trial`")
COMMANDS = {
    "`inspect`": "inspect {at}/motion.csv",
    "`init`": "init {at}/model.xml {at}/motion.csv --out {at}/first.toml",
    "`check`": "check {at}/experiment.toml",
    "`run`": "run {at}/experiment.toml --logbook {at}/book --trials 1 --lockstep",
    "`status`": "status {at}/book --json",
    "`export` to CSV": "export {at}/book --trial 0 --out {at}/trial.csv",
    "`export` to NPZ": "export {at}/book --trial 0 --out {at}/trial.npz",
    "`export-policy`": "export-policy {at}/book --out {at}/policy.npz",
    "`metrics`": "metrics {at}/book",
    "`verify`": "verify {at}/book",
    "`replay --ticks-only`": "replay {at}/book --ticks-only",
    "`replay`": "replay {at}/book",
    "`open-loop`": "open-loop {at}/book",
    "`what-if`": "what-if {at}/book --set feedback.bandwidth_rad_s=25",
    "`report`": "report {at}/book --out {at}/report.html",
    "`rollback`": "rollback {at}/book",
    "`cycles`": "cycles {at}/motion.csv --channel j0",
    "`identify`": "identify {at}/experiment.toml --logbook {at}/book --out {at}/fitted.xml",
    "`import-policy`": "import-policy {at}/experiment.toml {at}/policy.npz --logbook {at}/other",
    "`export-command`": "export-command {at}/experiment.toml --logbook {at}/files --out {at}/command.csv",
    "`import-trial`": "import-trial {at}/experiment.toml {at}/trial.csv --logbook {at}/files",
}


def measure(run: Run) -> Samples:
    _time_all(write_chain(run.folder / "warm", 1, 1), as_call)
    samples = {"1 joint, 1 s, as a process": _time_all(write_chain(run.folder / "process", 1, 1), as_process)}
    for joints, seconds in run.pick(RIGS, RIGS[:3]):
        name, skipped = f"{joints}, {seconds} s", NOT_ON_LARGEST if (joints, seconds) == RIGS[-1] else ()
        samples[name] = _time_all(write_chain(run.folder / f"{joints}-{seconds}", joints, seconds), as_call, skipped)
    return samples | {"commands": list(COMMANDS)}


def report(samples: Samples) -> Iterator[str]:
    commands = map(str, samples.pop("commands"))
    yield table(("Command", *samples), zip(commands, *(column.round(3) for column in samples.values()), strict=True))


def _time_all(experiment: Path, time: Callable[[Sequence[str]], float], skipped: Sequence[str] = ()) -> list[float]:
    return [
        math.nan if name in skipped else time([word.format(at=experiment.parent) for word in line.split()])
        for name, line in COMMANDS.items()
    ]
