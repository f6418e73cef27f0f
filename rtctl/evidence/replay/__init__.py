"""Feeds a logbook through the same code again, and compares."""
