"""Continuous mode: a wearable tracks a torque profile, and learns from cycle to cycle with no reset."""
