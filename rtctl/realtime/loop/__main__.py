"""Starts `process` as the service's child."""

from rtctl_drivers.lifeline import live

if __name__ == "__main__":
    live("rtctl.realtime.loop.process")
