import pytest

from tests.rigs import write_experiment
from tests.support.mock_hardware import install
from tests.support.stepped_rig import SteppedRig, plan


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """A folder on every process's path, which installs the driver kinds `witness` and `bench`."""
    folder = tmp_path / "plugins"
    monkeypatch.setenv("PYTHONPATH", install(folder))
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def armed(tmp_path):
    """Makes a small rig that holds at its start."""

    def make(keys=None, faults=(), hosted=False, **files):
        rig = SteppedRig(plan(write_experiment(tmp_path, keys, **files)), faults=faults, hosted=hosted)
        rig.arm()
        assert not rig.fault
        return rig

    return make
