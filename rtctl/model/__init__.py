"""The model that the controller believes: its dynamics, kinematics and fit to data."""
