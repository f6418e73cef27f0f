import pytest

from tests.rigs import write_experiment
from tests.workflows.identify.logs import PLANT, simulate


@pytest.fixture(scope="session")
def recorded():
    return simulate(PLANT)


@pytest.fixture
def experiment(tmp_path):
    return write_experiment(tmp_path / "rig", joints=2)
