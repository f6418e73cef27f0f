"""Stand-ins for actuators on a CAN bus and a Dynamixel line, for tests and campaigns."""
