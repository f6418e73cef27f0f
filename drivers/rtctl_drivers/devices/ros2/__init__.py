"""Robots behind ros2_control. Only the bridge, which is a process of its own, loads DDS."""
