import select
from contextlib import ExitStack

import pytest

from rtctl_drivers.devices.serial_bus import Port
from tests.drivers.devices.buses.stepped import PATIENT_S, Bench, SteppedRig
from tests.support.emulators.examples import emulate
from tests.support.stepped_rig import plan


@pytest.fixture(autouse=True)
def brief_ping(monkeypatch):
    """A real line needs 0.8 s for every id to have its turn, and emulated servos answer at once."""

    def expect(port, milliseconds):
        select.select([port.ser], [], [], PATIENT_S)
        port.expect(0.03)

    monkeypatch.setattr(Port, "setPacketTimeoutMillis", expect)


@pytest.fixture
def emulated(tmp_path):
    """Makes an example's experiment, and its running emulator, whose clock stands still."""
    with ExitStack() as stack:

        def make(example, keys=None):
            experiment, emulator = emulate(example, tmp_path, keys)
            emulator.clock = lambda: 0.0
            return experiment, stack.enter_context(emulator)

        yield make


@pytest.fixture
def opened(emulated):
    """Makes a `Bench`. `before` may change the emulator before the driver opens it."""
    with ExitStack() as stack:

        def make(example, keys=None, before=lambda emulator: None):
            experiment, emulator = emulated(example, keys)
            before(emulator)
            bench = Bench(plan(experiment), emulator)
            stack.callback(bench.driver.close)
            return bench

        yield make


@pytest.fixture
def stepped(emulated, monkeypatch):
    """Makes an experiment whose sessions run on a `SteppedRig`."""

    def make(example, keys=None):
        experiment, emulator = emulated(example, keys)
        rig = SteppedRig(emulator)
        monkeypatch.setattr("rtctl.service.session.session.ProcessRig", lambda lockstep: rig)
        return experiment, emulator, rig

    return make
