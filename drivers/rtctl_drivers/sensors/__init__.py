"""Sensor drivers: side inputs at their own rates, each in its own process, so a slow one delays no tick.

They report to the driver host, which puts their latest values into each sample. The rig's clock is there, and
the participant's stop must act there even if the loop is dead.
"""
