"""The controller's model: its dynamics, kinematics and fit to data."""
