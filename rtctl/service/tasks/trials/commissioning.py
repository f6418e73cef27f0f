"""Checks signs, the gravity convention and delay at low torque, before real hardware moves anywhere."""

from typing import Any, NamedTuple

import numpy as np

from rtctl.planning.model import responses
from rtctl.planning.model.responses import Response, explain, reversed_sign, weight_torques
from rtctl.planning.plan.actuation.nudges import NUDGES
from rtctl.planning.plan.limits import command_scale
from rtctl.planning.plan.planner import Planned
from rtctl.realtime.control.plan import Plan, Stage
from rtctl.service.rig.live import Live
from rtctl_drivers.frames import Drive
from rtctl_safety.compiled import Records, Vector
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode

SPARE_DELAY = 0.5  # time constants of the feedback, beyond the model's delay: it has little phase margin left then
FRICTIONS = 3.0  # gravity tells nothing below this many times the torque that it took to move the joint
NOISES = 6.0  # standard deviations
MOST_HOLDS = 20  # in all, for a swinging rig to come to rest
AT_REST = 0.02  # visible movements
AGREEING, MOST_ROUNDS = 3, 5  # a touch or a swing can spoil one nudge, so a delay takes several
FIRM_ENOUGH = 3.0  # visible movements
CLEAR_GRAINS = 40.0  # an encoder's counts, or standard deviations of its noise


class Twitch(NamedTuple):
    """What a nudge did."""

    size: float
    sign: float  # of the first visible movement, along the nudge; 0 if there was none
    is_faint: bool  # a firmer one would tell more, and is still gentle
    seconds: float | None  # a torque's delay or a servo's lag, where the movement shows it


class Commissioning:
    """A step that fails stops the rig and raises RunError."""

    def __init__(self, planned: Planned, live: Live, pose: Vector) -> None:
        self._planned, self._model, self._live = planned, planned.model, live
        nudges = NUDGES[planned.experiment.mode](planned.experiment, planned.model, planned.limits, planned.start, pose)
        self._nudges, self._is_servoed = nudges, planned.actuation.is_servoed
        self._names = self._model.mechanism.driven_names
        self.pose, self._holds_left = self._nudges.pose, MOST_HOLDS

    def hold(self) -> None:
        """Arm the rig where it stands."""
        self.judge_gravity(self._play(Event.ARM, self._nudges.hold()), has_moved=False)

    def judge_gravity(self, ticks: Records, has_moved: bool = True) -> None:
        """From the end of `ticks`, where the rig is held. After a move, friction holds an unknown part of it."""
        if self._is_servoed:
            return
        response, scale = self._last_moments(ticks), command_scale(self._planned.limits)
        found = self._live.commissioning if has_moved else None
        friction = np.array([found["joints"][name]["nudge"] for name in self._names]) if found else 0.0
        weight = np.abs(weight_torques(self._model, response.positions[-1])[0])
        loaded = weight > responses.LOADED * scale
        cause = explain(self._model, response, (loaded & (weight > FRICTIONS * friction)) / scale, signs=False)
        # A payload may double the load of a joint near it, but not that of every joint.
        if cause and (cause != responses.LACKS_GRAVITY or explain(self._model, response, loaded / scale, signs=False)):
            raise self._live.fail_commissioning(cause)

    def nudge_each_joint(self) -> dict[str, Any]:
        first = [self._move(command) for command in range(len(self._names))]
        joints = {name: {"nudge": twitch.size} for name, twitch in zip(self._names, first, strict=True)}
        found: dict[str, Any] = {"joints": joints, "delay_s": None, "servo_lag_s": None}
        if not self._is_servoed:
            found["delay_s"] = self._judge_delay(first)
        else:
            found["servo_lag_s"] = float(np.median(_seconds(first)))
        self._live.note_commissioning(found)
        return found

    def _await_rest(self) -> None:
        """A joint that swings could pass for one that answers its nudge, either way, and it blurs the delay."""
        while self._holds_left and not self._is_at_rest():
            self._holds_left -= 1
            self._play(Event.HOME, self._nudges.hold())

    def _is_at_rest(self) -> bool:
        positions = self._last_moments(self._played, 3.0).positions[:, self._model.driven]
        jitter = np.diff(positions, 2, axis=0).std(axis=0)  # which smooth movement hardly has
        return bool((positions.std(axis=0) < AT_REST * self._nudges.visible + jitter).all())

    def _move(self, command: int) -> Twitch:
        """The smallest nudge that moves the joint."""
        name = self._names[command]
        for size in self._nudges.sizes(command):
            twitch = self._nudge(command, size)
            if twitch.sign < 0:  # once may be a touch, or a limb that relaxes
                twitch = self._nudge(command, size)
                if twitch.sign < 0:
                    raise self._live.fail_commissioning(reversed_sign(name))
            if twitch.sign > 0:
                return twitch
        unit = self._model.mechanism.commanded[command].unit
        raise self._live.fail_commissioning(
            f"{name} did not move under a nudge of {size:.3g} {unit}; check its motor, brake and encoder"
        )

    def _judge_delay(self, twitches: list[Twitch]) -> float | None:
        """Nudges on until several show a delay that the gains can bear. None if too few show any."""
        bandwidth = self._planned.experiment.feedback.bandwidth_rad_s or self._nudges.bandwidth
        bearable, delays = self._model.delay + SPARE_DELAY / bandwidth, _seconds(twitches)
        for _ in range(MOST_ROUNDS):
            if len(delays) >= AGREEING and np.median(delays) <= bearable:
                break
            twitches = [self._repeat(command, last) for command, last in enumerate(twitches)]
            delays += _seconds(twitches)
            if sum(delay > bearable for delay in delays) >= max(AGREEING, 0.75 * len(delays)):
                raise self._live.fail_commissioning(
                    f"a command takes {1e3 * np.median(delays):.0f} ms to act, and the gains are made for "
                    f"{1e3 * self._model.delay:.0f} ms; set model.delay_s, and lower feedback.bandwidth_rad_s"
                )
        return float(np.median(delays)) if len(delays) >= AGREEING else None

    def _repeat(self, command: int, last: Twitch) -> Twitch:
        return self._nudge(command, self._nudges.firmer(command, last.size) if last.is_faint else last.size)

    def _nudge(self, command: int, size: float) -> Twitch:
        nudges, joint = self._nudges, self._model.driven[command]
        self._live.log.info("commissioning", joint=self._names[command])
        self._await_rest()
        ticks = self._play(Event.HOME, nudges.nudge(command, size))
        response, before = _response(ticks), ticks["trace"]["stage"][:-1] == Stage.SETTLE
        positions = nudges.directions[command] * response.positions[:, joint] / nudges.visible[command]
        away = positions[~before] - positions[before].mean()
        seen = away[np.abs(away) > max(1.0, NOISES * positions[before].std())]
        sign, onset = float(np.sign(seen[:1]).sum()), int(before.sum()) + 1  # the plan's first row is still at rest
        seconds = nudges.lateness(response, command, onset) if sign > 0 else None
        travel, grain = np.abs(away).max(), max(positions[before].std(), np.diff(np.unique(positions)).min(initial=1.0))
        is_faint = travel < FIRM_ENOUGH and (seconds is None or travel < CLEAR_GRAINS * grain)
        return Twitch(size, sign, bool(is_faint), seconds)

    def _play(self, event: Event, plan: Plan) -> Records:
        self._played = ticks = self._live.perform(event, plan)
        if Fault.TRACKING <= ticks[-1]["command"]["head"]["fault"]["code"] <= Fault.SINKING:
            raise self._live.fail_commissioning(f"{self._live.fault}; {self._cause_of_trip(event, ticks)}")
        self._live.require_mode(Mode.HOLDING)
        return ticks

    def _cause_of_trip(self, event: Event, ticks: Records) -> str:
        response, cause = self._last_moments(ticks), None
        if not self._is_servoed and len(response.times) > 3:
            cause = explain(self._model, response, 1 / command_scale(self._planned.limits), signs=True)
        if event != Event.ARM and cause not in [reversed_sign(name) for name in self._names]:
            cause = None  # the rig has held its weight already, so gravity fits only by chance
        return cause or "check the signs, the model's masses and the link's delay"

    def _last_moments(self, ticks: Records, time_constants: float = 1.0) -> Response:
        driven = ticks[ticks["sample"]["head"]["drive"] == Drive.DRIVING]
        times = driven["sample"]["head"]["time"]
        return _response(driven[times >= times.max(initial=0.0) - time_constants / self._nudges.bandwidth])


def _seconds(twitches: list[Twitch]) -> list[float]:
    return [twitch.seconds for twitch in twitches if twitch.seconds is not None]


def _response(ticks: Records) -> Response:
    """A sample reports what was applied just after the sample before it."""
    samples = ticks["sample"]
    return Response(samples["head"]["time"][:-1], samples["readings"]["value"][:-1], samples["applied"]["value"][1:])
