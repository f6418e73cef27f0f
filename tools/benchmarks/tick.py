"""One tick.

rtctl's whole `tick` for 7 joints: estimate, every safety check, look-up, law, filter and the copy of its record. It is
timed as replay runs it, over the recorded samples of a swing, so each sample is the mean of one pass with warm caches.
Drake evaluates its TVLQR law alone, from Python, on the same errors.
"""

from collections.abc import Iterator

import numpy as np

import rtctl
from rtctl.logbook.segment import Segment, read_segment
from rtctl.realtime.control.controller import ControllerState
from rtctl.realtime.control.plan import Plan, Stage
from rtctl.realtime.control.rerun import rerun
from rtctl_safety.compiled import Matrix
from tools.benchmarks.page import percentile, spread, table, targets
from tools.benchmarks.regulator import swing_problem
from tools.benchmarks.run import Run, Samples, repeated, require_agreement


def measure(run: Run) -> Samples:
    planned, for_peers = swing_problem(run)
    with rtctl.Session(planned.path, logbook := run.new_logbook(), in_process=True) as session:
        session.arm()
        segment = read_segment(logbook, session.book.file(session.run_trial().file))
    assert segment is not None
    state, plan = (
        ControllerState(planned.limits, planned.controller_settings),
        Plan(**next(iter(segment.plans.values()))),
    )

    def replay() -> None:
        state.snapshot[:] = segment.opening["memory"]
        rerun(state, plan, segment.ticks)

    ours = np.array(repeated(replay, run.pick(200, 5))) / len(segment.ticks)
    in_motion = segment.ticks["trace"]["stage"] == Stage.MOTION
    drake = run.ask_peer("drake_gains", errors=_errors(state, plan, segment)[in_motion], **for_peers)
    feedback = segment.ticks["efforts"]["feedback"][in_motion]
    difference = np.linalg.norm(drake["commands"] - for_peers["commands"] - feedback) / np.linalg.norm(feedback)
    require_agreement("Drake's feedback and rtctl's", float(difference), 0.05)
    return {"rtctl": ours, "drake": drake["seconds"], "name": drake["name"], "difference": difference}


def report(samples: Samples) -> Iterator[str]:
    yield table(
        ("Controller", "Median, µs", "p99", "RMS difference from rtctl's feedback"),
        [
            ("rtctl, the whole tick", *spread(samples["rtctl"], 1e6, 50, 99), ""),
            (f"{samples['name']}, the law", *spread(samples["drake"], 1e6, 50, 99), f"{samples['difference']:.1%}"),
        ],
    )
    speed = percentile(samples["drake"], 50) / percentile(samples["rtctl"], 50)
    yield targets(("20 times faster than Drake", speed, speed >= 20))


def _errors(state: ControllerState, plan: Plan, segment: Segment) -> Matrix:
    """Of position and velocity, as the law saw them. The velocity's estimate is not among what is recorded."""
    state.snapshot[:], errors = segment.opening["memory"], []
    wanted, estimates = state.controller.setpoint.targets, state.controller.monitor.estimates
    for index in range(len(segment.ticks)):
        rerun(state, plan, segment.ticks[index : index + 1])
        errors.append(np.concatenate([wanted[part] - estimates[part] for part in ("value", "rate")]))
    return np.array(errors)
