"""The process between the driver and DDS. Whatever happens to it, the driver host's watchdog runs on."""

import contextlib
import gc
import os
import socket
import statistics
import threading
import time
from collections.abc import Iterator

from rtctl_drivers.devices.ros2 import dds
from rtctl_drivers.devices.ros2.settings import Wanted
from rtctl_drivers.devices.ros2.states import States
from rtctl_drivers.lifeline import Parent
from rtctl_drivers.messages import pack, unpack
from rtctl_drivers.realtime import PRIORITY
from rtctl_safety.errors import InputError, RunError

MOST_BYTES = 65536
POLL_S = 0.05
PARAMETERS_S = 3.0  # once the controller has been found
RATE_STATES, RATE_TOLERANCE = 20, 1.1


def main(parent: Parent) -> None:
    setup = parent.hear()
    with contextlib.suppress(PermissionError):  # before DDS starts its threads; the host reports its own refusal
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY // 2))
    try:
        bridge = Bridge(Wanted.model_validate(setup["wanted"]), socket.socket(fileno=setup["descriptor"]))
    except (InputError, RunError) as error:
        parent.tell({"input_error": str(error)})
        return
    gc.freeze()  # a full collection of everything imported takes longer than the watchdog allows
    threading.Thread(target=bridge.pass_states, daemon=True).start()
    parent.tell({"ready": True})
    bridge.pass_commands()


class Bridge:
    def __init__(self, wanted: Wanted, host: socket.socket) -> None:
        """Finds the robot, and publishes no command."""
        self._wanted, self._settings, self._host = wanted, wanted.settings, host
        self._node, commands = dds.Node(self._settings.domain_id), f"rt{self._settings.controller}/commands"
        self._commands = self._node.writer(commands, dds.Float64MultiArray)
        self._rivals = self._node.reader(commands, dds.Float64MultiArray)
        self._reader = self._node.reader(f"rt{self._settings.joint_states}", dds.JointState)
        self._states = States(self._settings.joint_states, wanted.measured, wanted.period)
        self._await_states()
        self._await_controller()
        self._order = [wanted.commanded.index(joint) for joint in self._controllers_joints()]

    def pass_commands(self) -> None:
        """Until the driver closes. A command that has waited here through a stall is no longer safe to obey."""
        with contextlib.suppress(ConnectionResetError):
            while data := self._host.recv(MOST_BYTES):
                sent, values = unpack(data)
                if time.monotonic() - sent <= self._wanted.watchdog_s:
                    self._commands.write(dds.Float64MultiArray([], 0, [values[index] for index in self._order]))

    def pass_states(self) -> None:
        while True:
            try:
                messages, now = self._reader.take(POLL_S), time.monotonic()
                states = [state for message in messages if (state := self._states.note(message, now))]
                if not self._commands.get_publication_matched_status().current_count:
                    raise RunError(f"nothing listens to {self._settings.controller}/commands any more")
                if states and self._states.is_due():
                    self._tell({"state": states[-1], "rival": bool(self._rivals.take())})
            except RunError as error:
                self._tell({"trouble": str(error)})

    def _tell(self, news: object) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):  # the host is not reading yet, or has gone
            self._host.send(pack(news), socket.MSG_DONTWAIT)

    def _await_states(self) -> None:
        settings, gaps = self._settings, []
        for _ in _until(settings.discovery_s):
            for message in self._reader.take(POLL_S):
                gaps += [self._states.gap] if self._states.note(message, time.monotonic()) else []
            if len(gaps) >= RATE_STATES:
                break
        else:
            remedy = "check driver.domain_id, and that the robot's joint_state_broadcaster is active"
            if gaps:
                remedy = "their stamps do not advance, or they come too seldom"
            elif self._states.other_joints:
                remedy = f"it has {', '.join(sorted(self._states.other_joints))}; driver.names can translate names"
            raise InputError(
                f"{settings.joint_states} gave {len(gaps)} states of {', '.join(self._wanted.measured)} "
                f"in {settings.discovery_s:g} s; {remedy}"
            )
        if (gap := statistics.median(gaps)) > RATE_TOLERANCE * self._wanted.period:
            raise InputError(f"{settings.joint_states} comes at {1 / gap:.0f} Hz, so rate_hz may be that at most")

    def _await_controller(self) -> None:
        for _ in _until(self._settings.discovery_s):
            if self._commands.get_matched_subscriptions():
                return
            time.sleep(POLL_S)
        raise InputError(
            f"nothing takes a Float64MultiArray on {self._settings.controller}/commands; "
            "driver.controller should name a forward controller that `ros2 control list_controllers` shows as active"
        )

    def _controllers_joints(self) -> list[str]:
        """In the order of its commands. What the controller says itself outranks the settings."""
        settings, (joints, interface) = self._settings, self._ask_controller()
        if joints and settings.joints and joints != settings.joints:
            raise InputError(f"driver.joints is not the order of {settings.controller}, which is {', '.join(joints)}")
        joints, interface = joints or settings.joints, interface or settings.command_interface
        self._wanted.require_controller(joints, interface)
        if not (joints and interface):
            raise InputError(
                f"{settings.controller} does not tell its joints and its interface; copy them from its configuration "
                "into driver.joints, in the same order, and driver.command_interface"
            )
        return joints

    def _ask_controller(self) -> tuple[list[str] | None, str | None]:
        """Only on Fast DDS. Each vendor frames a request in its own way, and one that is misread can crash a node."""
        service = f"{self._settings.controller}/get_parameters"
        replies = self._node.reader(f"rr{service}Reply", dds.Reply)
        requests = self._node.writer(f"rq{service}Request", dds.Request)
        for _ in _until(PARAMETERS_S):
            servers = map(requests.get_matched_subscription_data, requests.get_matched_subscriptions())
            if {server and server.key.bytes[:2] for server in servers} == {dds.FAST_DDS}:
                requests.write(dds.Request(["joints", "interface_name"]))
            for reply in replies.take(POLL_S):
                # The replies to every client come on this topic.
                if [value.type for value in reply.values] == [dds.STRING_ARRAY, dds.STRING]:
                    return reply.values[0].string_array_value, reply.values[1].string_value
        return None, None


def _until(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
