"""Lets the compiled runner step any of the simulated devices, chosen by type when it compiles."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from rtctl_drivers.sim import ankle, plant

_DEVICES = {plant.Plant: plant, ankle.Ankle: ankle}


def _by_device(name: str) -> Callable[..., Any]:
    def call(device: Any, *arguments: Any) -> Any:
        return getattr(_DEVICES[type(device)], name)(device, *arguments)

    def choose(device: Any, *arguments: Any) -> Callable[..., Any]:
        function = getattr(_DEVICES[device.instance_class], name)
        return lambda device, *arguments: function(device, *arguments)

    overload(call, jit_options={"_nrt": False}, strict=False)(choose)
    return call


read, intercept, apply = map(_by_device, ("read", "intercept", "apply"))
