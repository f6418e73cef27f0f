"""Starts an experiment's sensor drivers."""

from collections.abc import Sequence
from pathlib import Path

from rtctl.config.signals import SensorSettings
from rtctl.service.rig.child import Child


def feeds(sensors: Sequence[SensorSettings], runtime_folder: str) -> list[tuple[str, int]]:
    """For the driver host: where each sensor reports, and how many channels it has."""
    return [(f"ipc://{runtime_folder}/sensor-{index}", len(sensor.channels)) for index, sensor in enumerate(sensors)]


def start_sensor(sensor: SensorSettings, folder: Path, endpoint: str) -> Child:
    child = Child(f"{sensor.kind} sensor", "rtctl_drivers.sensors")
    child.tell(sensor.model_dump(mode="json") | {"folder": str(folder), "endpoint": endpoint})
    return child
