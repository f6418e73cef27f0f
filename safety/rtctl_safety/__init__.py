"""Limits, faults, modes, the command filter and the update gate. No check here reads a clock or does I/O."""
