"""Checks signs, the gravity convention and delay at low torque, before real hardware moves anywhere."""

from typing import Any

import numpy as np

from rtctl.control.plan import Plan, Stage
from rtctl.model.responses import Response, explain, pulse_delay, reversed_sign, step_delay, weight_torques
from rtctl.plan.limits import command_scale
from rtctl.plan.nudges import Nudges
from rtctl.plan.planner import Planned
from rtctl.service.live import Live
from rtctl_drivers.frames import Drive
from rtctl_safety.compiled import Records, Vector
from rtctl_safety.errors import RunError
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode

SPARE_DELAY = 0.5  # time constants of the feedback, beyond the model's delay: it has little phase margin left then
LOADED = 0.01  # of the torque limit: less gravity than this tells nothing
FRICTIONS = 3.0  # nor does less than this many times the torque that it took to move the joint
NOISES = 6.0  # standard deviations


class Commissioning:
    """A step that fails stops the rig and raises RunError."""

    def __init__(self, planned: Planned, live: Live, pose: Vector) -> None:
        self._planned, self._model, self._live = planned, planned.model, live
        self._nudges, self._names = Nudges(planned, pose), planned.model.mechanism.driven_names

    def hold(self) -> None:
        """Arm the rig where it stands."""
        self.judge_gravity(self._play(Event.ARM, self._nudges.hold()), has_moved=False)

    def judge_gravity(self, ticks: Records, has_moved: bool = True) -> None:
        """From the end of `ticks`, where the rig is held. After a move, friction holds an unknown part of it."""
        if not self._nudges.is_torque:
            return
        response, scale = self._last_moments(ticks), command_scale(self._planned.limits)
        found = self._live.commissioning if has_moved else None
        friction = np.array([found["joints"][name]["nudge"] for name in self._names]) if found else 0.0
        weight, _ = weight_torques(self._model, response.positions[-1])
        telling = np.abs(weight) > np.maximum(LOADED * scale, FRICTIONS * friction)
        if cause := explain(self._model, response, telling / scale, signs=False):
            raise self._refusal(cause)

    def nudge_each_joint(self) -> dict[str, Any]:
        joints = {name: self._nudge(command) for command, name in enumerate(self._names)}
        delays = [joint["delay_s"] for joint in joints.values() if joint["delay_s"] is not None]
        delay = float(np.median(delays)) if delays else None
        bandwidth = self._planned.experiment.feedback.bandwidth_rad_s or self._nudges.bandwidth
        if self._nudges.is_torque and delay and delay > self._model.delay + SPARE_DELAY / bandwidth:
            raise self._refusal(
                f"a command takes {1e3 * delay:.0f} ms to act, and the gains are made for "
                f"{1e3 * self._model.delay:.0f} ms; set model.delay_s, and lower feedback.bandwidth_rad_s"
            )
        found = {"joints": joints, "delay_s": delay}
        self._live.note_commissioning(found)
        return found

    def _nudge(self, command: int) -> dict[str, Any]:
        nudges, name, joint = self._nudges, self._names[command], self._model.driven[command]
        self._live.log.info("commissioning", joint=name)
        for size in nudges.sizes(command):
            ticks = self._play(Event.HOME, nudges.nudge(command, size))
            response, before = _response(ticks), ticks["trace"]["stage"][:-1] == Stage.SETTLE
            positions = nudges.directions[command] * response.positions[:, joint]
            away = positions[~before] - positions[before].mean()
            seen = away[np.abs(away) > max(nudges.visible[command], NOISES * positions[before].std())]
            if len(seen) and seen[0] < 0:
                raise self._refusal(reversed_sign(name))
            if len(seen) and nudges.is_torque:
                onset = int(before.sum()) + 1  # the plan's first row is still at rest
                delay = pulse_delay(self._model, response, command, onset, 1 / nudges.bandwidth)
                return {"nudge": size, "delay_s": delay}
            if len(seen):
                return {"nudge": size, "delay_s": step_delay(response, command, joint)}
        unit = self._model.mechanism.commanded[command].unit
        raise self._refusal(
            f"{name} did not move under a nudge of {size:.3g} {unit}; check its motor, brake and encoder"
        )

    def _play(self, event: Event, plan: Plan) -> Records:
        ticks = self._live.recorder.perform(event, plan)
        if Fault.TRACKING <= ticks[-1]["command"]["head"]["fault"]["code"] <= Fault.SINKING:
            raise self._refusal(f"{self._live.fault}; {self._cause_of_trip(ticks)}")
        self._live.require_mode(Mode.HOLDING)
        return ticks

    def _cause_of_trip(self, ticks: Records) -> str:
        response, cause = self._last_moments(ticks), None
        if self._nudges.is_torque and len(response.times) > 3:
            cause = explain(self._model, response, 1 / command_scale(self._planned.limits), signs=True)
        return cause or "check the signs, the model's masses and the link's delay"

    def _last_moments(self, ticks: Records) -> Response:
        driven = ticks[ticks["sample"]["head"]["drive"] == Drive.DRIVING]
        times = driven["sample"]["head"]["time"]
        return _response(driven[times >= times.max(initial=0.0) - 1 / self._nudges.bandwidth])

    def _refusal(self, cause: str) -> RunError:
        """Stops the rig first."""
        self._live.recorder.perform(Event.STOP)
        return RunError(f"commissioning failed: {cause}")


def _response(ticks: Records) -> Response:
    """A sample reports what was applied just after the sample before it."""
    samples = ticks["sample"]
    return Response(samples["head"]["time"][:-1], samples["readings"]["value"][:-1], samples["applied"]["value"][1:])
