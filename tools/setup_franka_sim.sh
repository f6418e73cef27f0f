#!/usr/bin/env bash
# Installs franka-sim for tools/franka_sim.py. It needs an older MuJoCo and NumPy, so it gets an environment of its own.
#
#   tools/setup_franka_sim.sh FOLDER
set -euo pipefail
folder=${1:?give the folder for the virtual environment}
uv venv --quiet --allow-existing --python 3.11 "$folder"
uv pip install --quiet --python "$folder/bin/python" franka-sim==1.1.7 'mujoco<3.3'
echo "Now run: python tools/franka_sim.py $folder"
