# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "osqp>=1", "piqp>=0.6", "scipy"]
# ///
"""Minimises z'Pz/2 + q'z for Az = 0 and lower <= z <= upper, with PIQP and OSQP. Arguments: PROBLEM.npz OUT.npz"""

import functools
import sys
import time
from importlib.metadata import version
from typing import Any

import numpy as np
import osqp
import piqp
from scipy import sparse

TOLERANCE = 1e-6


def with_piqp(given: Any, method: Any) -> tuple[bool, Any]:
    solver = piqp.SparseSolver()
    solver.settings.kkt_solver = method
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = TOLERANCE
    zeros = np.zeros(given["A"].shape[0])
    solver.setup(given["P"], given["q"], given["A"], zeros, x_l=given["lower"], x_u=given["upper"])
    return solver.solve() == piqp.PIQP_SOLVED, solver.result.x.copy()


def with_osqp(given: Any) -> tuple[bool, Any]:
    bounded, zeros = np.isfinite(given["lower"]), np.zeros(given["A"].shape[0])
    rows = sparse.vstack([given["A"], sparse.eye(len(bounded), format="csr")[bounded]], format="csc")
    sides = (np.concatenate([zeros, given[side][bounded]]) for side in ("lower", "upper"))
    solver, limits = osqp.OSQP(), {"max_iter": 10**6, "time_limit": float(given["patience"])}
    solver.setup(given["P"], given["q"], rows, *sides, eps_abs=TOLERANCE, eps_rel=TOLERANCE, verbose=False, **limits)
    result = solver.solve(raise_error=False)
    return result.info.status == "solved", result.x


def main(problem: str, out: str) -> None:
    given = dict(np.load(problem))
    given |= {name: sparse.csc_matrix(sparse.load_npz(str(given[name]))) for name in ("P", "A")}
    solvers: dict[str, Any] = {
        f"PIQP {version('piqp')}, {method}": functools.partial(
            with_piqp, method=getattr(piqp.KKTSolver, f"sparse_{method}")
        )
        for method in ("ldlt", "multistage")
    }
    found: dict[str, Any] = {}
    for name, solve in (solvers | {f"OSQP {version('osqp')}": with_osqp}).items():
        seconds: list[float] = []
        while len(seconds) < given["repeats"] and sum(seconds) < given["patience"] / 4:
            began = time.perf_counter()
            found[f"{name}:solved"], found[f"{name}:answer"] = solve(given)
            seconds.append(time.perf_counter() - began)
        found[name] = seconds
    np.savez(out, **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
