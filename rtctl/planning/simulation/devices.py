"""Lets the compiled runner step any of the simulated devices, chosen by type when it compiles."""

from collections.abc import Callable
from typing import Any

from rtctl_drivers.sim import ankle, plant
from rtctl_native.kernels import kernel_overload

_DEVICES = {plant.Plant: plant, ankle.Ankle: ankle}


def _by_device(name: str) -> Callable[..., Any]:
    def call(device: Any, *arguments: Any) -> Any:
        return getattr(_DEVICES[type(device)], name)(device, *arguments)

    def choose(device: Any, *arguments: Any) -> Callable[..., Any]:
        function = getattr(_DEVICES[device.instance_class], name)
        return lambda device, *arguments: function(device, *arguments)

    kernel_overload(call, choose)
    return call


read, intercept, apply = map(_by_device, ("read", "intercept", "apply"))
