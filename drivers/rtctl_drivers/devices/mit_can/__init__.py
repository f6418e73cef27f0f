"""CubeMars and Damiao actuators in MIT mode, on python-can."""
