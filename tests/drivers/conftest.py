from tests.service.conftest import plugins  # noqa: F401
