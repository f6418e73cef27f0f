"""Takes a logbook's decisions again, through the very code that took them: learner, gate and commit."""

import functools
from collections.abc import Callable, Iterator

from threadpoolctl import threadpool_limits

from rtctl.evidence.replay.restored import within
from rtctl.evidence.replay.shadow import Redone, Shadow
from rtctl.learn.learner import Learner
from rtctl.logbook.book import Logbook
from rtctl.logbook.facts import Bounds
from rtctl.logbook.segment import read_segment
from rtctl.logbook.table import stride_ticks
from rtctl.planning.plan.planner import Planned
from rtctl.service.study.decider import Decider
from rtctl.service.study.rollback import BY_THE_OPERATOR, restore
from rtctl.service.tasks.cycles.planner import Gait
from rtctl.service.tasks.cycles.stride_book import StrideBook
from rtctl.service.tasks.cycles.strides import Stride


def decide_again(
    book: Logbook, planned: Planned | Gait, bounds: list[Bounds], operator: bool = True
) -> Iterator[Redone]:
    """`bounds` are those at the start and after each amendment. Each decision starts from the recorded commands.

    What the `operator` chose is judged by the gate again, or left out.
    """
    with Shadow(book) as shadow, threadpool_limits(1):
        borrowed = book.models()[0][2] if book.facts.warm_start and shadow.first == 1 else None
        shadow.facts.learner = {"fits": [borrowed]} if borrowed else None
        shadow.facts.bounds = bounds[0]
        amendments, decide = iter(bounds[1:]), None
        for step in shadow.walk(shadow.count_decisions()):
            if step.recorded.kind == "amended":
                shadow.facts.bounds = next(amendments, shadow.facts.bounds)
                decide = None
            elif step.recorded.reasons == (BY_THE_OPERATOR,):
                decide = None  # a walk resumes from what was stored, and so sees the other command
                if operator:
                    restore(shadow, step.recorded.active, as_baseline=step.recorded.kind == "promoted")
                    yield step
            elif step.recorded.trial is not None or (operator and step.recorded.kind == "imported"):
                decide = decide or _decide_for(shadow, planned)
                decide(step)
                yield step


def _decide_for(shadow: Shadow, planned: Planned | Gait) -> Callable[[Redone], None]:
    baseline = shadow.command(shadow.latest().baseline)
    bounded = within(planned, shadow.facts.bounds, baseline)
    return _Trials(shadow, bounded).decide if isinstance(bounded, Planned) else _Strides(shadow, bounded).decide


class _Trials:
    def __init__(self, shadow: Shadow, planned: Planned) -> None:
        self._shadow, self._decider = shadow, Decider(shadow, planned, Learner(planned, shadow.facts.learner))

    def decide(self, step: Redone) -> None:
        recorded = step.recorded
        if recorded.trial is None:
            self._decider.learner.vet(self._shadow.command(recorded.active))
            step.decision = recorded
        elif (trial := self._shadow.trial(recorded.trial)).valid:
            outcome = recorded.figures.get("outcome")
            decision = self._decider.learn_from(trial, outcome, lambda _: recorded.kind != "declined")
            if decision.active != recorded.active:
                self._decider.learner.expect(recorded.active, declined=True)
        else:
            self._decider.retreat_if_to_blame(trial)


class _Strides:
    def __init__(self, shadow: Shadow, gait: Gait) -> None:
        self._shadow, self._gait, self._strides = shadow, gait, StrideBook(shadow, gait)
        self._read = functools.lru_cache(4)(lambda name: read_segment(shadow.folder, shadow.file(name)))

    def decide(self, step: Redone) -> None:
        trial = self._shadow.trial(step.recorded.trial or 0)
        metrics = trial.metrics
        leg = [leg.name for leg in self._gait.experiment.legs].index(metrics["leg"])
        self._strides.enter(Stride(leg, stride_ticks(trial, self._read), metrics["files"]), None, metrics["learns"], {})
