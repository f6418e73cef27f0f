"""Drivers for real hardware. Each needs an extra."""
