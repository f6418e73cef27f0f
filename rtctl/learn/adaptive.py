"""The default law: the norm-optimal step, asked for the move that the trials say will remove the error."""

import numpy as np

from rtctl.learn import friction
from rtctl.learn.bands import Bands
from rtctl.learn.estimate import ModelEstimate
from rtctl.learn.law import Change, Step
from rtctl.learn.optimal import NormOptimal, eased_in, finish
from rtctl.learn.response import Evidence, Response, first_gain
from rtctl_safety.compiled import Matrix, Vector

BANDWIDTHS = 25.0  # of the feedback's


class Adaptive(NormOptimal):
    """Its state is the evidence of the response, and the dry friction that the last step added."""

    adapts = True
    cutoff_share = 1.0
    _latest: tuple[dict[str, object], ModelEstimate, Response] | None = None

    def bandwidth(self, estimate: ModelEstimate) -> float:
        return BANDWIDTHS * estimate.feedback_bandwidth

    def observe(self, change: Change) -> None:
        estimate, response = change.estimate, self._response(change.estimate, change.bandwidth)
        added, is_repeat = self.state.pop("added_friction", None), np.array_equal(change.before, change.after)
        if (reaching := self.state.pop("reaching", None)) and not is_repeat:
            self.state["reached"] = reaching

        def forecast(commands: Matrix) -> Matrix:
            move = estimate.closed_loop.move(commands, estimate.planned.cycle.step, change.bandwidth)
            return change.trust[:, None] * move

        if is_repeat:
            response.add_repeat(change.moved)
        elif added is None:  # the step may have held the model's own friction, which only a rehearsal knows
            rehearsed = estimate.rehearse(change.after).positions - estimate.rehearse(change.before).positions
            rivals = forecast(change.after - change.before), change.trust[:, None] * rehearsed
            response.add_update(min(rivals, key=lambda one: np.linalg.norm(one - change.moved)), change.moved)
        else:
            planned = forecast(change.after - change.before - added)
            pushes = [forecast(added * phase[:, estimate.model.driven]) for phase in friction.phases(estimate)]
            left = change.moved - response.expected(planned)
            needless = np.array([friction.needless_part(response.expected(push), left) for push in pushes])[:, None]
            response.add_update(planned + (needless * pushes).sum(axis=0), change.moved)
            self.state["sharpness"] = friction.next_sharpness(self._sharpness, needless)
        self.state["evidence"] = vars(response.evidence)

    def propose(self, step: Step) -> Matrix:
        (base, errors), response = self._starting_point(step), self._response(step.estimate, step.bandwidth)
        goal = step.gain * eased_in(step, response.move_for(errors, step.repeats))
        move = self.solve(self.correction_for(step, base, goal), base, goal, step)
        table = finish(step, base + move.commands)
        if base is not step.parent or not step.estimate.model.physics.dof_frictionloss.any():
            return table
        more = friction.friction_for(step, response.expected(move.velocities), self._sharpness)
        with_friction = finish(step, base + move.commands + more)
        self.state["added_friction"] = with_friction - table
        return with_friction

    def expected_move(self, step: Step, rehearsed: Matrix) -> Matrix:
        return self._response(step.estimate, step.bandwidth).expected(rehearsed)

    def gain_by_frequency(
        self, estimate: ModelEstimate, response: Matrix, frequencies: Vector, bandwidth: float
    ) -> Matrix:
        share = first_gain(frequencies, estimate.feedback_bandwidth, bandwidth)
        return share[:, None, None] * super().gain_by_frequency(estimate, response, frequencies, bandwidth)

    @property
    def _sharpness(self) -> Matrix | float:
        return self.state.get("sharpness", 1.0)

    def _response(self, estimate: ModelEstimate, bandwidth: float) -> Response:
        """Of the evidence in the state. Other bands make that useless."""
        if self.state.get("bandwidth") != bandwidth:
            self.state |= {"evidence": {}, "bandwidth": bandwidth}
        known, cycle = self.state["evidence"], estimate.planned.cycle
        if self._latest is None or self._latest[0] is not known or self._latest[1] is not estimate:
            bands = Bands(len(cycle.support), cycle.step, bandwidth)
            response = Response(bands, friction.resting(estimate), estimate.feedback_bandwidth, Evidence(**known))
            self._latest = known, estimate, response
        return self._latest[2]

    def _starting_point(self, step: Step) -> tuple[Matrix, Matrix]:
        """The parent or, if it promises less error, a fit's own command; and the errors that it leaves.

        Once that command has been within reach it has no more to give: going back would undo what was learned.
        """
        estimate, errors = step.estimate, step.command_errors
        if not estimate.is_fitted or step.gain < 1 or self.state.get("reached") == estimate.model.name:
            return step.parent, errors
        if (np.abs(estimate.command - step.parent) <= estimate.planned.trust_region.max_step).all():
            self.state["reaching"] = estimate.model.name
        table = finish(step, estimate.command)
        left = errors - (estimate.rehearse(table).positions - estimate.rehearse(step.parent).positions)
        sizes = [np.linalg.norm(step.weights.features(one, whole_cycle=True)) for one in (left, errors)]
        return (table, left) if sizes[0] < sizes[1] else (step.parent, errors)
