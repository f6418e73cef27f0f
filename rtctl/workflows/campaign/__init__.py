"""Sweeps seeds, plants, faults and ablations through whole learning runs on the simulator."""
