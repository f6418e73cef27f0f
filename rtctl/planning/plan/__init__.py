"""From an experiment to a cycle that fits the rig: reference, feedforward, gains and limits."""
