"""The parts of the `bench` scripts. A row of bench.py has its method as its docstring, a `measure` and a `report`."""
