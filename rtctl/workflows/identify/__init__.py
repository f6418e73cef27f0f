"""Finds out what the plant is: fits with intervals, rival structures, and the trials that tell them apart."""
