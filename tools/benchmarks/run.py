"""What each row is given: a scratch folder, the length of the run, and ways to start rtctl and its peers."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rtctl.config.examples import example
from rtctl_drivers.realtime import choose_placement, claim
from tools.benchmarks.learning_rigs import variant

Samples = dict[str, Any]  # arrays, numbers and text, by name
Size = TypeVar("Size")

PEERS = Path(__file__).parent / "peers"
RTCTL = (sys.executable, "-m", "rtctl")
PEER_TIMEOUT_S = 300


@dataclass(frozen=True)
class Run:
    folder: Path
    quick: bool

    def pick(self, usual: Size, quick: Size) -> Size:
        return quick if self.quick else usual

    def new_logbook(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), "logbook")

    def swing(self, changes: dict[str, Any] | None = None) -> Path:
        """The demo's experiment, with other values for some dotted keys."""
        return variant(example("arm7/swing.toml"), self.folder, changes or {})

    def ask_peer(self, script: str, real_time: bool = False, **problem: Any) -> Samples:
        """The script reads the problem from one NPZ file, and writes its answer to another."""
        path, files = PEERS / f"{script}.py", [self.folder / "problem.npz", self.folder / "answer.npz"]
        subprocess.run(["uv", "sync", "--quiet", "--compile-bytecode", "--script", path], check=True)
        python = subprocess.check_output(["uv", "python", "find", "--script", path], text=True).strip()
        np.savez(files[0], **problem)
        subprocess.run([python, path, *files], check=True, timeout=PEER_TIMEOUT_S, **placed(real_time))
        return dict(np.load(files[1]))


def placed(real_time: bool) -> dict[str, Any]:
    """Options for a child with one thread of arithmetic and, if asked, the loop's own core and priority."""
    return {
        "env": os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        "preexec_fn": (lambda: claim(choose_placement(lockstep=False))) if real_time else None,  # it outlasts exec
    }


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def repeated(work: Callable[[], object], count: int) -> list[float]:
    """After one call that loads whatever it needs."""
    return [timed(work) for _ in range(count + 1)][1:]


def require_agreement(what: str, difference: float, allowed: float) -> float:
    if not difference <= allowed:
        raise RuntimeError(f"{what} differ by {difference:.2g}, over {allowed:g}: this is not the same problem")
    return difference
