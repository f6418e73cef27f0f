import os

from rtctl.realtime.loop.arena import Arena, Sizes, new_memory
from rtctl_safety.modes import Event


def test_memory_is_shared_on_a_python_without_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    descriptor = new_memory()
    service, loop = (Arena(Sizes(1, 1, 2, 2, 2), descriptor) for _ in range(2))
    service.order(Event.STOP)
    assert loop.shared.desk.stops == 1
    assert not os.get_inheritable(descriptor)
    os.close(descriptor)
