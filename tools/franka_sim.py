"""Runs the franka driver, through pylibfranka, against franka-sim with its checks on.

    tools/setup_franka_sim.sh FOLDER
    python tools/franka_sim.py FOLDER [learn] [check] [killed] [unplugged] [frozen] [short] [corrupt] [OPTIONS]

franka-sim binds every interface, so all of this happens in a new network namespace that has only loopback. That and
real-time priority need root. The figures come from the packets on that loopback, not from rtctl's own records.
franka-sim waits for late answers, so they are no evidence of timing on a robot.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import tomli_w

import rtctl
from rtctl.config.examples import example
from rtctl.config.experiment import read_table
from rtctl_safety.modes import Mode

INSIDE = "--inside-namespace"
STATE_BYTES, COMMAND_BYTES, HEADER_BYTES = 1377, 371, 28  # protocol 10; the IP and UDP headers
Q_AT, DQ_AT = 596, 652  # in a state
TORQUES_AT = 314  # in a command
SO_RCVBUFFORCE, SO_TIMESTAMPNS, ETH_P_IP = 33, 35, 0x0800
TRIALS, DEADLINE_S, REST = 6, 300e-6, 0.02


class Packet(NamedTuple):
    time: float
    port: int  # to which it went
    data: bytes


class Bench:
    """A fresh franka-sim, an experiment for it, and a tap on the packets between them."""

    def __init__(
        self, folder: Path, server: subprocess.Popen[bytes], tap: socket.socket, within_us: float | None
    ) -> None:
        self.folder, self.server, self._tap = folder, server, tap
        self.experiment, self.logbook = folder / "swing.toml", folder / "book"
        source = example("franka/swing.toml")
        table = read_table(source)
        for key in ("model", "reference"):
            table[key]["file"] = str(source.parent / table[key]["file"])
        table["driver"] |= {"address": "127.0.0.1", "realtime_kernel": False}
        table.setdefault("learning", {})["ask_before_update"] = False
        if within_us:
            table["driver"]["answer_within_s"] = within_us / 1e6
        self.experiment.write_text(tomli_w.dumps(table))

    def start(self, *words: object) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "rtctl", *map(str, words)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def run(self, trials: int) -> subprocess.Popen[str]:
        return self.start("run", self.experiment, "--logbook", self.logbook, "--trials", trials, "--armed", "--json")

    def packets(self) -> list[Packet]:
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                data, notes, _, _ = self._tap.recvmsg(2048, 64, socket.MSG_DONTWAIT)
                if data[9] == socket.IPPROTO_UDP:
                    seconds, nanoseconds = struct.unpack("qq", notes[0][2])
                    found.append(
                        Packet(seconds % 1e5 + nanoseconds / 1e9, int.from_bytes(data[22:24]), data[HEADER_BYTES:])
                    )
        return found

    def await_speed(self, run: subprocess.Popen[str], speed: float) -> Packet:
        while run.poll() is None:
            states = [packet for packet in self.packets() if len(packet.data) == STATE_BYTES]
            if states and speed_of(states[-1]) > speed:
                return states[-1]
            time.sleep(0.005)
        sys.exit(f"the run ended before the arm moved: {run.communicate()[1]}")

    @property
    def server_log(self) -> str:
        return (self.folder / "server.log").read_text()


def speed_of(state: Packet) -> float:
    return float(np.abs(np.frombuffer(state.data, "<f4", 7, DQ_AT)).max())


@contextlib.contextmanager
def keep_awake() -> Iterator[None]:
    """Keeps the real-time core from halting, as the kernel's `idle=poll` would. A virtual one is slow to wake."""
    spin = "import time; end = time.monotonic() + 300\nwhile time.monotonic() < end: pass"
    core = str(max(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", core, "chrt", "--idle", "0", sys.executable, "-c", spin]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


@contextlib.contextmanager
def stand_aside() -> Iterator[None]:
    """Keeps this process off the real-time core: a kernel without preemption would finish its system calls first."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _take_a_core(core: int) -> None:
    """Its physics follows the wall clock, but the time in its states counts packets, so they must be prompt."""
    os.sched_setaffinity(0, {core})
    resource.setrlimit(resource.RLIMIT_RTTIME, (2_000_000, 2_000_000))  # µs without sleeping, before it is killed


@contextlib.contextmanager
def open_bench(chosen: argparse.Namespace) -> Iterator[Bench]:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    options = ["--no-gripper", "--enforce-comm-constraints", "--enforce-motion-limits"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "server.log").open("w") as log,
        socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_IP)) as tap,
    ):
        os.environ["RTCTL_DEVICES"] = str(Path(folder, "devices"))
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 29)
        tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        server = subprocess.Popen(
            [chosen.folder / "bin/run-franka-sim-server", *options],
            env=os.environ | {"FR3_MJCF": str(example("franka/plant.xml")), "OMP_NUM_THREADS": "1"},
            stdout=log,
            stderr=log,
            preexec_fn=lambda: _take_a_core((max if chosen.same_core else min)(os.sched_getaffinity(0))),
        )
        try:
            while not any(each.status == "LISTEN" for each in psutil.Process(server.pid).net_connections()):
                if server.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            for thread in psutil.Process(server.pid).threads():
                os.sched_setscheduler(thread.id, os.SCHED_FIFO, os.sched_param(10))
            yield Bench(Path(folder), server, tap, chosen.within_us)
        finally:
            server.kill()
            server.wait()


def answer_times(packets: list[Packet]) -> np.ndarray[Any, Any]:
    """For each state sent during torque control, how long its answer took. One that got none took for ever."""
    states, answers = (
        {packet.data[:8]: packet.time for packet in reversed(packets) if len(packet.data) == size}
        for size in (STATE_BYTES, COMMAND_BYTES)
    )
    first, last = min(answers.values()), max(answers.values())
    return np.array([answers.get(key, np.inf) - sent for key, sent in states.items() if first < sent < last])


def largest_step(packets: list[Packet]) -> float:
    torques = [np.frombuffer(each.data, "<f8", 7, TORQUES_AT) for each in packets if len(each.data) == COMMAND_BYTES]
    return float(np.abs(np.diff(torques, axis=0)).max()) if len(torques) > 1 else 0.0


def repeated_share(bench: Bench, trials: list[dict[str, Any]]) -> float:
    """From rtctl's own records, as the wire cannot tell."""
    trips = [rtctl.trial_table(bench.logbook, trial["index"])["round_trip_s"] for trial in trials]
    return float(np.isnan(np.concatenate(trips)).mean())


def learn(bench: Bench) -> bool:
    run, packets = bench.run(TRIALS), []
    with keep_awake(), stand_aside():
        while run.poll() is None:
            packets += bench.packets()
            time.sleep(0.02)
    printed, progress = run.communicate()
    print(progress, end="")
    if run.returncode:
        return False
    trials = [trial for trial in json.loads(printed)["trials"] if trial["valid"]]
    cut, times = trials[0]["rms_error"] / trials[5]["rms_error"], answer_times(packets)
    prompt, reflexes = np.mean(times <= DEADLINE_S), bench.server_log.count("discontinuity")
    print(f"error cut {cut:.1f} times by trial 5; steps up to {largest_step(packets):.3f} N m; {reflexes} reflexes")
    print(f"{prompt:.3%} of {len(times)} cycles answered within 300 µs; median {1e6 * np.median(times):.0f} µs")
    late, lost = times[times > DEADLINE_S], np.isinf(times).sum()
    print(f"of {len(late)} late: {np.sum(late < 1e-3)} within 1 ms, and {lost} never, as a newer state had come")
    print(f"the loop was too late, and its last command was repeated, in {repeated_share(bench, trials):.3%} of ticks")
    sent = [each.time for each in packets if len(each.data) == STATE_BYTES]
    print(f"franka-sim sent {1 / np.mean(np.diff(sent)):.0f} states a second")
    return bool(cut >= 10 and prompt >= 0.999 and not reflexes)


def check(bench: Bench) -> bool:
    run = bench.start("driver", "check", bench.experiment, "--armed")
    print(*run.communicate(), end="")
    return run.returncode == 0


def killed(bench: Bench) -> bool:
    """The driver host must bring the arm to rest itself, with no reflex."""

    def kill(run: subprocess.Popen[str], state: Packet) -> None:
        (loop,) = (child for child in psutil.Process(run.pid).children() if "rtctl.realtime.loop" in child.cmdline())
        loop.send_signal(signal.SIGKILL)

    return _mishap(bench, kill, "loop process was killed") and "violation" not in bench.server_log


def unplugged(bench: Bench) -> bool:
    """Here the robot must stop by itself. Afterwards only the operator's reset lets it run again."""

    def unplug(run: subprocess.Popen[str], state: Packet) -> None:
        for word, seconds in (("down", 1.5), ("up", 0.0)):
            subprocess.run(["ip", "link", "set", "lo", word], check=True)
            time.sleep(seconds)

    if not _mishap(bench, unplug, "driver sent nothing"):
        return False
    refused = bench.run(1)
    print(refused.communicate()[1], end="")
    bench.start("reset", bench.logbook).communicate()
    again = bench.run(1)
    print(again.communicate()[1], end="")
    return (refused.returncode, again.returncode) == (1, 0) and "communication_constraints" in bench.server_log


def frozen(bench: Bench) -> bool:
    """Lost packets end in a reflex, on a connection that stays open."""

    def listen(event: dict[str, Any]) -> None:
        if event.get("device_error"):
            print(f"the device said: {event['device_error']}")

    with rtctl.Session(bench.experiment, bench.logbook, listener=listen) as session:
        session.arm()
        (driver,) = (child for child in psutil.Process().children() if "rtctl_drivers" in child.cmdline())
        for number, seconds in ((signal.SIGSTOP, 0.1), (signal.SIGCONT, 1.0)):
            driver.send_signal(number)
            time.sleep(seconds)
        print(f"fault: {session.live.fault}")
        waited = session.mode == Mode.FAULTED and "AutomaticErrorRecovery" not in bench.server_log
        session.reset()
        session.arm()
        return waited and session.mode == Mode.HOLDING and "AutomaticErrorRecovery" in bench.server_log


def short(bench: Bench) -> bool:
    return _mishap(bench, lambda _, state: _send(state.port, lambda: state.data[:100]), "incorrect object size")


def corrupt(bench: Bench) -> bool:
    def spoilt() -> bytes:
        last = [packet.data for packet in bench.packets() if len(packet.data) == STATE_BYTES][-1]
        number = (int.from_bytes(last[:8], "little") + 3).to_bytes(8, "little")
        return number + last[8:Q_AT] + struct.pack("<f", np.nan) + last[Q_AT + 4 :]

    return _mishap(bench, lambda _, state: _send(state.port, spoilt), "not finite")


def _send(port: int, make: Callable[[], bytes]) -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(5):
            time.sleep(0.003)
            sender.sendto(make(), ("127.0.0.1", port))


def _mishap(bench: Bench, cause: Callable[[subprocess.Popen[str], Packet], None], words: str) -> bool:
    """At speed, in the half-speed run or the first trial. A new client then sees whether the arm is at rest."""
    import pylibfranka

    run = bench.run(1)
    before = bench.await_speed(run, 0.7)
    cause(run, before)
    said = run.communicate()[1]
    print(said, end="")
    step = largest_step(bench.packets())
    state = pylibfranka.Robot("127.0.0.1", pylibfranka.RealtimeConfig.kIgnore).read_once()
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    travel, speed = np.abs(state.q - np.frombuffer(before.data, "<f4", 7, Q_AT)).max(), np.abs(state.dq).max()
    print(f"from {speed_of(before):.2f} rad/s to {speed:.2g} within {travel:.3f} rad; largest step {step:.3f} N m")
    return bool(run.returncode == 1 and words in said and speed < REST and "discontinuity" not in bench.server_log)


def main(words: list[str]) -> int:
    if words[:1] != [INSIDE]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, __file__, INSIDE, *words])
    if [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup]:
        sys.exit("this is not a new network namespace")
    cases = {case.__name__: case for case in (learn, check, killed, unplugged, frozen, short, corrupt)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--same-core", action="store_true", help="run franka-sim on the real-time core, below rtctl")
    parser.add_argument("--within-us", type=float, help="how long the driver waits for the loop")
    chosen, passed = parser.parse_args(words[1:]), True
    if not set(chosen.cases) <= cases.keys():
        parser.error(f"the cases are {', '.join(cases)}")
    for name in chosen.cases or cases:
        with open_bench(chosen) as bench:
            passed &= (result := cases[name](bench))
            print(f"{name}: passed\n" if result else f"{bench.server_log[-3000:]}{name}: FAILED\n", flush=True)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
