"""The example in configs/ros2-arm, on a real rclpy node. DDS multicasts, so only in a namespace with loopback alone."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from tests.support.emulators.examples import CONFIGS, rewrite

EXAMPLE = CONFIGS / "ros2-arm" / "position.toml"
PEER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "rtctl-ros2-peer")
JOINTS = 3
EFFORT = {
    "mode": "torque",
    "limits.torque_rate": 2000,
    "limits.continuous_torque": 50,
    "feedback.bandwidth_rad_s": 10,
    "driver.controller": "/forward_effort_controller",
    "driver.timeout_s": 0.1,
    "driver.after_timeout": "hold",
}
MARK = "RTCTL_OWN_NETWORK"
LOOPBACK = "ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo"


def isolated(*command: str, as_root: bool = False) -> list[str]:
    """Anyone but root needs a user namespace too, in which real-time priority is refused."""
    user = [] if as_root else ["--map-root-user"]
    return ["unshare", *user, "--net", "sh", "-c", f'{LOOPBACK} && {MARK}=1 exec "$@"', "sh", *command]


def is_isolated() -> bool:
    """A computer may have loopback alone and yet be shared, so `isolated` also leaves a mark."""
    return MARK in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]


def why_not() -> str | None:
    """Why the node cannot run on this computer."""
    if not (PEER / "complete").exists():
        return "this needs rclpy, which tools/upkeep/setup_ros2_peer.sh installs where it has wheels"
    if not shutil.which("unshare") or subprocess.run(isolated("true"), capture_output=True).returncode:
        return "this needs `unshare`, `ip` and the right to make a network namespace"
    return None


class Robot:
    """`data` shows the node's true plant."""

    _node: Any
    thread_id = 0  # it has none in this process

    def __init__(self, folder: Path, driver: Mapping[str, Any], interface: str) -> None:
        truth = np.memmap(folder / "truth", float, "w+", shape=(3, JOINTS))
        self.data = SimpleNamespace(qpos=truth[0], qvel=truth[1], qfrc_applied=truth[2])
        self._domain, self.clock = str(driver["domain_id"]), time.monotonic
        files = {"model": str(folder / "model.xml"), "truth": str(folder / "truth")}
        self._options = json.dumps(files | {"interface": interface, "timeout_s": driver.get("timeout_s")})

    def __enter__(self) -> Self:
        if not is_isolated():
            raise RuntimeError("start this through `isolated`, in a network namespace of its own")
        self._node = subprocess.Popen(
            [PEER / "bin" / "python", "-P", Path(__file__).with_name("ros2_node.py"), self._options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"ROS_DOMAIN_ID": self._domain, "ROS_LOG_DIR": str(PEER / "log")},
        )
        if not self._node.stdout.readline():
            raise RuntimeError("the node did not start")
        return self

    def __exit__(self, *_: object) -> None:
        self._node.communicate()
        self.mend_cable()

    def catch_up(self) -> None:
        """The node keeps its own time."""

    def cut_cable(self) -> None:
        subprocess.run(["ip", "link", "set", "lo", "down"], check=True)

    def mend_cable(self) -> None:
        subprocess.run(LOOPBACK.replace("add", "replace"), shell=True, check=True)

    def intrude(self, topic: str) -> None:
        """Publish once on `states` or `commands`, as a second node would."""
        print(topic, file=self._node.stdin, flush=True)


def emulate(interface: str, folder: Path, keys: Mapping[str, Any] | None = None) -> tuple[Path, Robot]:
    """Copy the example into `folder`, for this command interface and with these keys changed."""
    path = shutil.copytree(EXAMPLE.parent, folder, dirs_exist_ok=True) / EXAMPLE.name
    experiment = rewrite(path, (EFFORT if interface == "effort" else {}) | dict(keys or {}))
    return path, Robot(folder, experiment["driver"], interface)
