"""Measures what each part of rtctl_native saves, in CPU time, against the public way to do the same.

python -m tools.benchmarks.native
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import zmq

from rtctl.config.examples import example
from rtctl_drivers.supervisor import inspect, new_supervisor
from rtctl_native.kernels import kernel
from rtctl_native.mujoco_calls import address, mujoco_function
from rtctl_native.pinning import pin
from rtctl_native.zeromq import zmq_recv, zmq_send
from rtctl_safety.compiled import Vector
from rtctl_safety.limits import blank_limits

CALLS, ROUNDS, FRAME_BYTES = 2000, 9, 512
_mj_inverse = mujoco_function("mj_inverse")

_COLD_START = """
import time
from numba.core.compiler import Compiler
from rtctl_native import kernels
if {plain}:
    kernels.EntryCompiler = kernels.PartCompiler = Compiler
    del kernels._Kernel._numba_type_
from rtctl.config.examples import example
from tests.support.stepped_rig import SteppedRig, plan
planned, began = plan(example("arm7/swing.toml")), time.thread_time()
rig = SteppedRig(planned)
compiling, rounds = time.thread_time() - began, []
rig.arm()
for _ in range({rounds}):
    began = time.thread_time()
    rig.runner.run({calls}, linger=True)
    rounds.append(time.thread_time() - began)
print(compiling, 1e6 * min(rounds) / {calls})
"""


def microseconds(work: Callable[[], object], calls: int = CALLS) -> float:
    """The least of several rounds, for each of the `CALLS` operations in a round."""
    rounds = []
    for _ in range(ROUNDS):
        began = time.thread_time()
        for _ in range(calls):
            work()
        rounds.append(time.thread_time() - began)
    return 1e6 * min(rounds) / CALLS


def linking(plain: bool) -> list[float]:
    """Seconds to compile the in-process runner, and microseconds for one of its ticks."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _COLD_START.format(plain=plain, rounds=ROUNDS, calls=CALLS)]
        return list(map(float, subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}).split()))


@kernel
def _pass_frames(sender: int, receiver: int, frame: Vector) -> None:
    for _ in range(CALLS):
        zmq_send(sender, frame.ctypes.data, len(frame), 0)
        zmq_recv(receiver, frame.ctypes.data, len(frame), 0)


@kernel
def _invert(model: int, data: int, rows: Vector, pose: Vector, force: Vector) -> None:
    for row in range(CALLS):
        for joint in range(len(pose)):
            pose[joint] = rows[row, joint]
        _mj_inverse(model, data)
        for joint in range(len(pose)):
            rows[row, len(pose) + joint] = force[joint]


def pinning() -> tuple[float, float]:
    supervisor = new_supervisor(blank_limits(7, 7), False)[0]
    pinned = pin(supervisor)
    return microseconds(lambda: inspect(pinned)), microseconds(lambda: inspect(supervisor))


def zeromq() -> tuple[float, float]:
    frame = np.zeros(FRAME_BYTES, np.uint8)
    with zmq.Context() as context, context.socket(zmq.PAIR) as sender, context.socket(zmq.PAIR) as receiver:
        sender.bind("inproc://frames")
        receiver.connect("inproc://frames")
        ours = microseconds(lambda: _pass_frames(sender.underlying, receiver.underlying, frame), 1)
        return ours, microseconds(lambda: (sender.send(frame.data), receiver.recv_into(frame.data)))


def mujoco_calls(model: Any, data: Any) -> tuple[float, float]:
    rows = np.zeros((CALLS, 2 * model.nv))

    def in_python() -> None:
        for row in rows:
            data.qpos[:] = row[: model.nv]
            mujoco.mj_inverse(model, data)
            row[model.nv :] = data.qfrc_inverse

    ours = microseconds(lambda: _invert(address(model), address(data), rows, data.qpos, data.qfrc_inverse), 1)
    return ours, microseconds(in_python, 1)


def profiling_clock() -> tuple[float, float]:
    """The clock cannot be put back, so each side has a process of its own."""
    program = (
        "import mujoco, sys, time\n"
        "if sys.argv[2] == 'off': import rtctl_native.mujoco_calls\n"
        "model = mujoco.MjModel.from_xml_path(sys.argv[1]); data = mujoco.MjData(model); rounds = []\n"
        f"for _ in range({ROUNDS}):\n"
        "    mujoco.mj_resetData(model, data); began = time.thread_time()\n"
        f"    mujoco.mj_step(model, data, {CALLS}); rounds.append(time.thread_time() - began)\n"
        f"print(1e6 * min(rounds) / {CALLS})"
    )
    command = [sys.executable, "-c", program, str(example("arm7/plant.xml"))]
    return float(subprocess.check_output([*command, "off"])), float(subprocess.check_output([*command, "on"]))


def main() -> None:
    model = mujoco.MjModel.from_xml_path(str(example("arm7/model.xml")))
    data = mujoco.MjData(model)
    compiling, ticking = zip(linking(plain=False), linking(plain=True), strict=True)
    rows = {
        "pinning: one call of the host's checks, µs": pinning(),
        "zeromq: one frame sent and received, µs": zeromq(),
        "mujoco_calls: one row of inverse dynamics, µs": mujoco_calls(model, data),
        "mujoco_calls: one step without the profiling clock, µs": profiling_clock(),
        "linking: compiling the loop, the host and the simulator, s": compiling,
        "linking: one tick of all three, µs": ticking,
    }
    for what, (ours, public) in rows.items():
        print(f"{what}: {ours:.3g} with it, {public:.3g} without")


if __name__ == "__main__":
    main()
