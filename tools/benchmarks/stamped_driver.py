"""rtctl's own driver process, which also notes when it reads the device. A simulator's samples carry simulated time."""

import itertools
import os
import runpy
import time
from unittest.mock import patch

import numpy as np

from rtctl_drivers.frames import Sample
from rtctl_drivers.sim.simulator import Simulator

if __name__ == "__main__":
    stamps, places, read = np.load(os.environ["STAMPS"], "r+").data, itertools.count(), Simulator.read

    def stamp_and_read(simulator: Simulator, sample: Sample) -> bool:
        stamps[next(places) % len(stamps)] = time.monotonic()
        return read(simulator, sample)

    with patch.object(Simulator, "read", stamp_and_read):
        runpy.run_module("rtctl_drivers", run_name="__main__")
