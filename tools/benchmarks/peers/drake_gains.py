# /// script
# requires-python = ">=3.11"
# dependencies = ["drake", "numpy"]
# ///
"""Drake's finite-horizon LQR: its gains or, if given errors, its law's answers. Arguments: PROBLEM.npz OUT.npz"""

import logging
import sys
import time
from importlib.metadata import version
from typing import Any

import numpy as np
from pydrake.multibody.parsing import Parser
from pydrake.multibody.plant import MultibodyPlant
from pydrake.systems import controllers
from pydrake.systems.primitives import Linearize
from pydrake.trajectories import PiecewisePolynomial


def new_problem(given: Any, times: Any) -> tuple[Any, ...]:
    """The arguments that both of Drake's functions take."""
    plant = MultibodyPlant(0.0)
    Parser(plant).AddModels(str(given["model"]))
    plant.Finalize()
    context, port = plant.CreateDefaultContext(), plant.get_actuation_input_port()
    q, r = np.diag(given["q"]), np.diag(given["r"])
    plant.SetPositionsAndVelocities(context, given["states"][-1])
    port.FixValue(context, given["commands"][-1])
    last = Linearize(plant, context, port.get_index(), plant.get_state_output_port().get_index(), np.inf)
    options = controllers.FiniteHorizonLinearQuadraticRegulatorOptions()
    options.Qf = controllers.LinearQuadraticRegulator(last.A(), last.B(), q, r)[1]
    options.x0 = PiecewisePolynomial.CubicWithContinuousSecondDerivatives(times[::10], given["states"][::10].T)
    options.u0 = PiecewisePolynomial.CubicWithContinuousSecondDerivatives(times[::10], given["commands"][::10].T)
    options.input_port_index = port.get_index()
    return plant, context, 0.0, times[-1], q, r, options


def design(given: Any, times: Any) -> dict[str, Any]:
    problem, began = new_problem(given, times), time.perf_counter()
    result = controllers.FiniteHorizonLinearQuadraticRegulator(*problem)
    return {"seconds": [time.perf_counter() - began], "gains": [result.K.value(moment) for moment in times]}


def evaluate(given: Any, times: Any) -> dict[str, Any]:
    law = controllers.MakeFiniteHorizonLinearQuadraticRegulator(*new_problem(given, times))
    context, state, command = law.CreateDefaultContext(), law.get_input_port(), law.get_output_port()
    seconds, commands = [], []
    for moment, measured in zip(times.tolist(), given["states"] - given["errors"], strict=True):
        began = time.perf_counter()
        context.SetTime(moment)
        state.FixValue(context, measured)
        answer = command.Eval(context)
        seconds.append(time.perf_counter() - began)
        commands.append(answer.copy())
    return {"seconds": seconds, "commands": commands}


def main(problem: str, out: str) -> None:
    logging.getLogger("drake").setLevel(logging.ERROR)  # it names each MJCF attribute that it has no use for
    given = dict(np.load(problem))
    times = np.arange(len(given["states"])) * given["period"]
    np.savez(out, name=f"Drake {version('drake')}", **(evaluate if "errors" in given else design)(given, times))


if __name__ == "__main__":
    main(*sys.argv[1:])
