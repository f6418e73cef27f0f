"""Starts `bridge` as the driver host's child."""

from rtctl_drivers.lifeline import live

if __name__ == "__main__":
    live("rtctl_drivers.devices.ros2.bridge")
