"""All that rtctl takes from below the public interfaces of Numba, llvmlite, pyzmq and MuJoCo. It knows of no rig.

An upgrade of one of these libraries can break only this package, and `tests/native` then says where.
"""
