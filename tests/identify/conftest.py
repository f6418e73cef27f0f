import pytest

from tests.identify.logs import PLANT, simulate
from tests.rigs import write_experiment


@pytest.fixture(scope="session")
def recorded():
    return simulate(PLANT)


@pytest.fixture
def experiment(tmp_path):
    return write_experiment(tmp_path / "rig", joints=2)
