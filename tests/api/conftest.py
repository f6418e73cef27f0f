from tests.stations import runtime, start  # noqa: F401 (fixtures)
