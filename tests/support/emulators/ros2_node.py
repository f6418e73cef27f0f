"""A real rclpy node that acts as ros2_control's joint_state_broadcaster and forward controller do, on a MuJoCo arm.

It runs in the environment that tools/upkeep/setup_ros2_peer.sh makes, and imports nothing of rtctl.
`ros2.Robot` starts it.
"""

import collections
import contextlib
import gc
import json
import os
import select
import sys
import time
from typing import Any

import mujoco
import numpy as np
import rclpy
from rclpy.qos import qos_profile_system_default
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

PERIOD_S, STEPS = 0.004, 2
DEAD_PERIODS, SERVO_RAD_S = 3, 50.0  # 12 ms of dead time, and 40 ms of lag in a critically damped servo
EXTRA_MASS, FRICTION_NM, NOISE_RAD = 0.2, 1.5, 1e-5


class Arm:
    """It holds up its own weight. Without a command it holds its pose."""

    def __init__(self, model: str, truth: str) -> None:
        self.model = mujoco.MjModel.from_xml_path(model)
        self.model.opt.timestep, self.model.opt.gravity = PERIOD_S / STEPS, 0
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ACTUATION)
        self.model.body_mass *= 1 + EXTRA_MASS
        self.model.dof_frictionloss = FRICTION_NM
        self.data, self.target = mujoco.MjData(self.model), np.zeros(self.model.nv)
        mujoco.mj_forward(self.model, self.data)
        self.names = [self.model.joint(index).name for index in range(self.model.njnt)]
        self._truth = np.memmap(truth, float, "r+", shape=(3, self.model.nv))

    def step(self, interface: str | None, command: Any) -> None:
        data = self.data
        if interface:
            self.target = command if interface == "position" else data.qpos.copy()
        for _ in range(STEPS):
            acceleration = SERVO_RAD_S**2 * (self.target - data.qpos) - 2 * SERVO_RAD_S * data.qvel
            mujoco.mj_mulM(self.model, data, data.qfrc_applied, acceleration)
            if interface == "effort":
                data.qfrc_applied[:] = command
            mujoco.mj_step(self.model, data)
        self._truth[:] = data.qpos, data.qvel, data.qfrc_applied


def main(model: str, truth: str, interface: str, timeout_s: float | None) -> None:
    """It ends with its standard input. Each line there names a topic, on which it then plays a second node's part."""
    with contextlib.suppress(PermissionError):  # as the controller manager does
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
    rclpy.init()
    arm, random = Arm(model, truth), np.random.default_rng(0)
    node = rclpy.create_node(f"forward_{interface}_controller")
    joints, listed = arm.names[1:] + arm.names[:1], sorted(arm.names)  # neither is the model's order
    node.declare_parameters("", [("joints", joints), ("interface_name", interface)])
    last: list[Any] = [None, -np.inf]

    def hear(message: Any) -> None:
        last[:] = np.array([message.data[joints.index(name)] for name in arm.names]), time.monotonic()

    qos = qos_profile_system_default
    node.create_subscription(Float64MultiArray, "~/commands", hear, qos)
    node.create_subscription(Float64MultiArray, "/silent_controller/commands", hear, qos)  # it has no parameters
    states, gripper = (node.create_publisher(JointState, "/joint_states", qos) for _ in range(2))
    rival = node.create_publisher(Float64MultiArray, "~/commands", qos)
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)
    on_the_way = collections.deque([(None, None)] * DEAD_PERIODS, DEAD_PERIODS + 1)
    gc.freeze()
    print("ready", flush=True)
    began, epoch = time.monotonic(), time.time_ns()
    while True:
        while (left := began + arm.data.time + PERIOD_S - time.monotonic()) > 0:
            executor.spin_once(left)
        is_live = last[0] is not None and time.monotonic() - last[1] <= (timeout_s or np.inf)
        while began + arm.data.time + PERIOD_S <= time.monotonic():
            on_the_way.append((interface if is_live else None, last[0]))  # type: ignore[arg-type]
            arm.step(*on_the_way[0])
        positions = [arm.data.qpos[arm.names.index(name)] + random.normal(0, NOISE_RAD) for name in listed]
        message = JointState(name=listed, position=positions)
        message.header.stamp = rclpy.time.Time(nanoseconds=epoch + round(1e9 * arm.data.time)).to_msg()
        states.publish(message)
        if random.random() < 0.1:
            gripper.publish(JointState(name=["finger"], position=[0.01]))
        if select.select([sys.stdin], [], [], 0)[0]:
            if not (topic := sys.stdin.readline().strip()):
                return
            if topic == "states":
                gripper.publish(message)
            else:
                rival.publish(Float64MultiArray(data=[arm.target[arm.names.index(name)] for name in joints]))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
    os._exit(0)
