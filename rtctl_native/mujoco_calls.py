"""MuJoCo's C functions, for compiled code. Importing this also turns MuJoCo's profiling clock off."""

import ctypes
from typing import Any

from mujoco import _functions

from rtctl_native.foreign import ADDRESS, VOID, external

# The bindings set the clock, which every step then reads many times, and `set_mjcb_time` cannot clear it.
ctypes.c_void_p.in_dll(ctypes.CDLL(_functions.__file__), "mjcb_time").value = None


def mujoco_function(name: str, *more_arguments: Any) -> Any:
    """A function that returns nothing, and whose first arguments are the `address` of a model and of its data."""
    return external(_functions.__file__, name, VOID, ADDRESS, ADDRESS, *more_arguments)


def address(struct: Any) -> int:
    """Of an MjModel or an MjData, which the caller must keep alive."""
    return struct._address
