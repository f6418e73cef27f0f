from tests.faults.conftest import plugins  # noqa: F401
