"""Takes the rig through arming, the way to the start, a trial and the stop."""

from typing import Any

import numpy as np

from rtctl.planning.plan import homing
from rtctl.planning.plan.planner import Planned
from rtctl.realtime.control.plan import SETTLE_S, Plan
from rtctl.service.recording import settling
from rtctl.service.rig.live import Live
from rtctl.service.tasks.trials.commissioning import Commissioning
from rtctl_safety.compiled import Matrix, Record, Records, Vector
from rtctl_safety.errors import InputError, RunError, about
from rtctl_safety.modes import Event, Mode

AT_REST = 0.002  # of the tracking limit: the most that a joint may move in one coast
NEAR_START = 0.2  # of the tracking limit


def first_move(planned: Planned, tick: Record, table: Matrix) -> Plan:
    """The move that arming begins with. Raises InputError if the rig cannot be armed where `tick` saw it."""
    pose = tick["sample"]["readings"]["value"].copy()
    for name, position, limit in zip(planned.names, pose, planned.limits.measured, strict=True):
        if not limit.lower <= position <= limit.upper:
            raise InputError(
                f"{name} stands at {position:.4g}, outside its range of {limit.lower:g} to {limit.upper:g}; "
                "bring it inside by hand"
            )
    return _move_from(planned, pose, table)


def _move_from(planned: Planned, pose: Vector, table: Matrix) -> Plan:
    if not planned.is_fully_actuated:
        return homing.coast(planned)
    with about("on the straight way from where the rig stands to the start"):
        return homing.move_to(planned, pose, planned.start, table[-1] - planned.nominal[-1])


class Pilot:
    def __init__(self, planned: Planned, live: Live) -> None:
        self._planned, self._live = planned, live
        self._at_start = False
        self._turns: Vector | float = 0.0

    @property
    def heat(self) -> float:
        return float(self._live.last["trace"]["heat"])

    def arm(self, table: Matrix) -> None:
        self._turns = 0.0
        move = first_move(self._planned, self._live.last, table)
        if not self._live.simulated:
            steps = Commissioning(self._planned, self._live, self._pose_of(move))
            if (steps.pose != self._pose_of(move)).any():  # eased off a range's end
                move = _move_from(self._planned, steps.pose, table)
            steps.hold()
            if not self._live.commissioning:
                steps.nudge_each_joint()
            ticks = self._play(Event.HOME, move)
            steps.judge_gravity(ticks)  # where it stood, it may have been resting on something
        else:
            ticks = self._play(Event.ARM, move)
        if self._planned.is_fully_actuated:
            self._settle(move, ticks)
        self._at_start = self._planned.is_fully_actuated

    def commission(self, table: Matrix) -> dict[str, Any]:
        move = first_move(self._planned, self._live.last, table)
        steps = Commissioning(self._planned, self._live, self._pose_of(move))
        steps.hold()
        found = steps.nudge_each_joint()
        self._live.perform(Event.STOP)
        return found

    def go_to_start(self) -> None:
        if not self._at_start:
            self._come_to_rest()
            pose = self._live.last["sample"]["readings"]["value"].copy()
            self._turns = homing.whole_turns(self._planned, pose)
            self._play(Event.HOME, homing.move_to(self._planned, pose, self._planned.start + self._turns))
            self._at_start = True

    def run_slowed(self) -> None:
        self._play(Event.HOME, homing.slowed(self._planned))

    def run_trial(self, index: int, command: int, table: Matrix) -> Records:
        """A fault or a stop raises nothing here, as the trial must be filed first."""
        plan = self._planned.cycle.plan(table, self._planned.limits, index, self._turns)
        self._at_start = self._planned.is_fully_actuated
        return self._live.perform(Event.RUN, plan, command)

    def park(self) -> None:
        goal = homing.park_pose(self._planned)
        if goal is not None and self._live.mode == Mode.HOLDING:
            if not self._planned.is_fully_actuated:
                self._come_to_rest()
            held = self._live.last["command"]["targets"]["value"]
            self._at_start = False
            self._play(Event.HOME, homing.move_to(self._planned, held, goal + self._turns))

    def _pose_of(self, move: Plan) -> Vector:
        """Where it begins. A coast begins anywhere."""
        first = move.targets[0] if self._planned.is_fully_actuated else self._live.last["sample"]["readings"]
        return first["value"].copy()

    def _play(self, event: Event, plan: Plan) -> Records:
        ticks = self._live.perform(event, plan)
        self._live.require_mode(Mode.HOLDING)
        return ticks

    def _settle(self, move: Plan, ticks: Records) -> None:
        """A move is not learned, so it ends with an error that a trial begun at once would take for its own."""
        hold, tracking = settling.hold_after(move), self._planned.limits.measured["tracking"]
        seconds, waited = homing.SETTLE_AT_GOAL_S, 0.0
        while waited < settling.LONGEST_S and not settling.has_settled(ticks, seconds, tracking):
            ticks, seconds = self._play(Event.HOME, hold), SETTLE_S + settling.HOLD_S
            waited += seconds

    def _come_to_rest(self) -> None:
        """With fewer motors than joints there is no straight way back: the rig must settle there by itself."""
        planned, coast = self._planned, homing.coast(self._planned)
        tracking, start = planned.limits.measured["tracking"], planned.start
        passive = np.setdiff1d(range(len(start)), planned.model.driven)
        for _ in range(int(planned.experiment.homing.timeout_s / homing.COAST_S) + 1):
            positions = self._play(Event.HOME, coast)["sample"]["readings"]["value"]
            averages = np.array([part.mean(axis=0) for part in np.array_split(positions, min(20, len(positions)))])
            offset = np.abs(averages[-1] - start - homing.whole_turns(planned, averages[-1]))
            if (np.ptp(averages, axis=0) < AT_REST * tracking).all() and (offset < NEAR_START * tracking)[
                passive
            ].all():
                return
        raise RunError(f"the rig did not come to rest at the start within {planned.experiment.homing.timeout_s:g} s")
