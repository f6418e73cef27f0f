"""Dynamixel X servos, on the maker's SDK with Protocol 2.0."""
