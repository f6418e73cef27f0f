"""Separate trials: how the rig is commissioned, taken to the start and run through the motion."""
