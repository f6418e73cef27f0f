"""TVLQR.

Gains for the demo's swing, 7 joints and 2,000 steps, on one thread. Each contender starts from the same MJCF file,
motion and diagonal weights, linearises, and ends on the steady-state cost. rtctl gives a gain every 10 ms, between
which the loop interpolates, and it is compared at every step. Drake solves the problem in continuous time, so its
gains differ a little more.
"""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import make_interp_spline

from rtctl.planning.plan.gains import at_knots, design_gains, discretise, knot_spacing
from rtctl.planning.plan.linearise import linearise_along
from rtctl_safety.compiled import Matrix
from tools.benchmarks.page import percentile, spread, table, targets
from tools.benchmarks.regulator import swing_problem, worst_difference
from tools.benchmarks.run import Run, Samples, repeated, require_agreement

PEERS = {"crocoddyl_gains": 0.01, "drake_gains": 0.05}  # how far their gains may be, for the same problem


def measure(run: Run) -> Samples:
    (planned, for_peers), repeats = swing_problem(run), run.pick(40, 3)
    motion, spacing = planned.cycle.motion.rows(planned.cycle.in_motion), knot_spacing(planned.cycle.step)

    def design() -> Matrix:
        return design_gains(planned.experiment, planned.model, at_knots(motion, spacing), spacing)

    samples: Samples = {"rtctl": repeated(design, repeats)}
    knots, model = at_knots(motion, spacing), planned.model
    a, b = linearise_along(model, knots).state_space()
    samples["linearising"] = repeated(lambda: linearise_along(model, knots).state_space(), repeats)
    samples["discretising"] = repeated(lambda: discretise(a, b, planned.cycle.step), repeats)
    ours = make_interp_spline(np.arange(len(a)) * spacing, design(), k=1)
    for script, allowed in PEERS.items():
        peer = run.ask_peer(script, repeats=repeats, **for_peers)
        difference = worst_difference(ours(np.arange(len(peer["gains"]))), peer["gains"])
        samples[f"{script} difference"] = require_agreement(f"the gains of {peer['name']}", difference, allowed)
        samples |= {script: peer["seconds"], f"{script} name": peer["name"]}
    return samples


def report(samples: Samples) -> Iterator[str]:
    rows = [("rtctl", "rtctl", "")]
    rows += [(str(samples[f"{peer} name"]), peer, f"{samples[f'{peer} difference']:.2%}") for peer in PEERS]
    yield table(
        ("Solver", "Median, ms", "Slowest", "Runs", "Worst difference from rtctl's gains"),
        ((name, *spread(samples[key], 1e3, 50, 100), len(samples[key]), difference) for name, key, difference in rows),
    )
    speed = percentile(samples["crocoddyl_gains"], 50) / percentile(samples["rtctl"], 50)
    difference = samples["crocoddyl_gains difference"]
    yield targets(
        ("10 times faster than Crocoddyl", speed, speed >= 10),
        ("Gains within 0.5 % of Crocoddyl's", f"{difference:.2%}", difference <= 0.005),
    )
    first, second = (np.median(samples[part]) / np.median(samples["rtctl"]) for part in ("linearising", "discretising"))
    yield (
        f"Of rtctl's time, linearising takes {first:.0%} and discretising {second:.0%}. "
        "The rest is SciPy's steady-state\nsolution and the Riccati pass."
    )
