"""What compiled code reaches in other libraries is still there, and is what their Python interfaces use."""

import subprocess
import sys

import mujoco
import numba
import numpy as np
import zmq

from rtctl_native.foreign import fence
from rtctl_native.kernels import compiled_for, kernel
from rtctl_native.mujoco_calls import address, mujoco_function
from rtctl_native.zeromq import zmq_recv, zmq_send

PENDULUM = '<mujoco><worldbody><body><joint axis="0 1 0"/><geom size=".1" pos="1 0 0"/></body></worldbody></mujoco>'
mj_step = mujoco_function("mj_step")


@kernel
def step(model, data):
    mj_step(model, data)


@kernel
def echo(socket, buffer):
    size = zmq_recv(socket, buffer.ctypes.data, len(buffer), 1)
    return zmq_send(socket, buffer.ctypes.data, size, 1)


def test_a_kernel_steps_mujoco_as_its_bindings_do():
    model = mujoco.MjModel.from_xml_string(PENDULUM)
    ours, theirs = mujoco.MjData(model), mujoco.MjData(model)
    for _ in range(10):
        step(address(model), address(ours))
        mujoco.mj_step(model, theirs)
    assert ours.qpos[0] == theirs.qpos[0] > 0


def test_mujoco_times_its_steps_until_we_stop_it():
    """If the first fails, MuJoCo no longer sets the clock, and the line that clears it can go."""
    timed = f"m = mujoco.MjModel.from_xml_string({PENDULUM!r}); d = mujoco.MjData(m); mujoco.mj_step(m, d, 10)\n"
    timed += "print(d.timer[0].duration > 0)\n"
    program = f"import mujoco\n{timed}import rtctl_native.mujoco_calls\n{timed}"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]


def test_a_kernel_talks_on_a_socket_that_pyzmq_opened():
    with zmq.Context() as context, context.socket(zmq.PAIR) as ours, context.socket(zmq.PAIR) as theirs:
        ours.bind("inproc://echo")
        theirs.connect("inproc://echo")
        theirs.send(b"hello")
        assert ours.poll(5000) and echo(ours.underlying, np.zeros(16, np.uint8)) == 5
        assert theirs.poll(5000) and theirs.recv() == b"hello"


def test_the_fence_survives_optimisation():
    @numba.njit
    def publish(words):
        words[0] = 1
        fence()
        words[1] = 1

    publish(np.zeros(2))
    assert "fence seq_cst" in publish.inspect_llvm(publish.signatures[0])


def test_a_kernel_can_be_called_without_its_dispatcher():
    model = mujoco.MjModel.from_xml_string(PENDULUM)
    data = mujoco.MjData(model)
    direct = compiled_for(step, address(model), address(data))
    assert data.time == 0 and not hasattr(direct, "signatures")
    direct(address(model), address(data))
    assert data.time == model.opt.timestep
