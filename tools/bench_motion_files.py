"""Time and memory of loading large CSV motions, as ratios from one run.

Exits with 1 if a million plain rows take 3 s, or if four times the rows cost over six times as much.
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from rtctl.config.reference import Reference
from rtctl.motion import JointSpec, load_motion

JOINTS = [JointSpec(f"joint{i}", "rad", -3, 3) for i in range(1, 8)]
SMALL, LARGE = 250_000, 1_000_000
BUDGET_S, MAX_GROWTH = 3.0, 6.0
STYLES: dict[str, Callable[[str], str]] = {
    "plain": lambda text: text,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "text column": lambda text: text.replace("\n", ",motion\n"),
}


def plain_table(rows: int) -> str:
    seconds = np.arange(rows) / 1000
    table = np.column_stack([seconds, np.sin(np.outer(seconds, np.arange(1, len(JOINTS) + 1)))])
    row_format = ",".join(["%.9f"] * table.shape[1]) + "\n"
    header = ",".join(["time", *(joint.name for joint in JOINTS)]) + "\n"
    return header + "".join(row_format % tuple(row) for row in table.tolist())


def best_seconds(work: Callable[[], object]) -> float:
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        durations.append(time.perf_counter() - start)
    return min(durations)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> int:
    seconds, memory = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "motion.csv")
        load = partial(load_motion, Reference(file=path), JOINTS)
        for rows in (SMALL, LARGE):
            text = plain_table(rows)
            path.write_text(text)
            yardstick = best_seconds(partial(np.loadtxt, path, delimiter=",", skiprows=1))
            memory[rows] = peak_bytes(load)
            print(f"{rows:,} rows: peak memory {memory[rows] / len(text):.1f} x the file")
            for style, restyle in STYLES.items():
                path.write_text(restyle(text))
                seconds[style, rows] = took = best_seconds(load)
                print(f"  {style:15} {took:5.2f} s, {took / yardstick:.1f} x numpy.loadtxt on the plain file")
    growth = {style: seconds[style, LARGE] / seconds[style, SMALL] for style in STYLES}
    growth["memory"] = memory[LARGE] / memory[SMALL]
    print(f"{LARGE // SMALL} x the rows:", ", ".join(f"{key} {ratio:.1f} x" for key, ratio in growth.items()))
    return int(seconds["plain", LARGE] >= BUDGET_S or max(growth.values()) > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
