import pytest

from rtctl.config.experiment import load_experiment
from rtctl.planning.plan.planner import plan_experiment
from tests.rigs import write_experiment


@pytest.fixture
def plan(tmp_path):
    """Takes the arguments of `write_experiment`."""

    def plan(keys=None, **parts):
        path = write_experiment(tmp_path, keys, **parts)
        return plan_experiment(path, load_experiment(path))

    return plan
