"""The cycles of a motion file, and their mean as a reference."""

import csv
from pathlib import Path
from typing import Any

from rtctl.logbook.output import as_text, writing
from rtctl.motion.cycles import Cycle, find_cycles, mean_cycle
from rtctl.motion.read import read_recording
from rtctl.motion.units import RAD_OR_M, UNKNOWN
from rtctl_safety.errors import InputError


def repetitions(file: str | Path, channel: str, out: str | Path | None = None, **options: Any) -> list[Cycle]:
    """`options` are those of `read_recording`. The mean keeps the file's names and, in a second row, its units."""
    recording = read_recording(file, **options)
    cycles = find_cycles(recording, channel)
    if out is not None:
        if Path(out).resolve() == recording.path.resolve():
            raise InputError(f"{out}: that is the recording itself; choose another place")
        time, means = mean_cycle(recording, cycles)
        with writing(Path(out)) as path, path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(["time_s", *(as_text(mean.name) for mean in means)])
            writer.writerow(["s", *("" if mean.unit in (UNKNOWN, RAD_OR_M) else as_text(mean.unit) for mean in means)])
            writer.writerows(zip(time.tolist(), *(mean.values.tolist() for mean in means), strict=True))
    return cycles
