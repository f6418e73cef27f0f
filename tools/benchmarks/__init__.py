"""The rows of `tools/bench.py`. Each has its method as its docstring, a `measure` and a `report`."""
