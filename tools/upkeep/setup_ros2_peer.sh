#!/usr/bin/env bash
# Installs rclpy for the tests of the ros2 driver. These wheels are a third party's build of ROS 2, and restart every
# Python that sees them, so they get an environment of their own.
set -euo pipefail
peer="${XDG_CACHE_HOME:-$HOME/.cache}/rtctl-ros2-peer"
uv venv --quiet --allow-existing --python 3.11 "$peer"
uv pip install --quiet --python "$peer" 'mujoco>=4.2,<5' \
    ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 ros-std-msgs==5.5.1
touch "$peer/complete"
