# /// script
# requires-python = ">=3.11"
# dependencies = ["crocoddyl>=3.2", "numpy", "scipy"]
# ///
"""TVLQR gains from Crocoddyl: derivatives along the motion, then one backward pass. Arguments: PROBLEM.npz OUT.npz"""

import sys
import time
from typing import Any

import crocoddyl
import numpy as np
import pinocchio
from scipy.linalg import solve_discrete_are


def new_solver(given: Any) -> Any:
    state = crocoddyl.StateMultibody(pinocchio.buildModelFromMJCF(str(given["model"])))
    costs, period = crocoddyl.CostModelSum(state), float(given["period"])
    for name, residual in (("q", crocoddyl.ResidualModelState(state)), ("r", crocoddyl.ResidualModelControl(state))):
        weights = crocoddyl.ActivationModelWeightedQuad(given[name] / period)
        costs.addCost(name, crocoddyl.CostModelResidual(state, weights, residual), 1.0)
    dynamics = crocoddyl.DifferentialActionModelFreeFwdDynamics(state, crocoddyl.ActuationModelFull(state), costs)
    step = crocoddyl.IntegratedActionModelEuler(dynamics, period)
    solver = crocoddyl.SolverDDP(
        crocoddyl.ShootingProblem(given["states"][0], [step] * (len(given["states"]) - 1), step)
    )
    solver.setCandidate(list(given["states"]), list(given["commands"][:-1]), True)
    solver.preg = solver.dreg = 0.0
    return solver


def main(problem: str, out: str) -> None:
    given, seconds = dict(np.load(problem)), []
    solver = new_solver(given)
    last, end = solver.problem.runningDatas[-1], solver.problem.terminalData
    for _ in range(given["repeats"] + 1):
        began = time.perf_counter()
        solver.calcDiff()
        end.Lxx = solve_discrete_are(last.Fx, last.Fu, np.diag(given["q"]), np.diag(given["r"]))
        solver.backwardPass()
        seconds.append(time.perf_counter() - began)
    np.savez(out, seconds=seconds[1:], gains=solver.K.tolist(), name=f"Crocoddyl {crocoddyl.__version__}")


if __name__ == "__main__":
    main(*sys.argv[1:])
