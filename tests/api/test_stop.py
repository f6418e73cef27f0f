import contextlib
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import zmq

import rtctl
from rtctl.cli import main
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl.realtime.gateway.address import rig_address, running_rigs
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.modes import Event, Mode
from tests.service.tasks.cycles.walks import write_walk
from tests.stations import until, write_patient


def test_stop_reaches_a_plain_run_whose_service_is_frozen(tmp_path, start, runtime):
    book = tmp_path / "book"
    process = start("run", write_patient(tmp_path), "--logbook", book, "--trials", 1000)
    until((book / "trials/000000.mcap").exists)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(f"ipc://{rig_address(book)}")
        for junk in (b"", b"\xc1", pack([1]), pack({}), pack({"do": np.zeros(2)}), pack({"do": "arm"})):
            socket.send(junk)
            assert socket.poll(60_000) and unpack(socket.recv())["error"]
    process.send_signal(signal.SIGSTOP)
    assert rtctl.stop() == [str(book)]
    time.sleep(1.5)
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == 1
    with Logbook.open(book) as opened:
        ticks = np.concatenate([part.ticks for file in opened.files() if (part := read_segment(book, file))])
    stops = ticks["sample"]["head"]["time"][ticks["order"]["event"] == Event.STOP]
    assert np.ptp(stops) > 0.2, "the loop should have had its stop well before the service woke and sent its own"
    assert not list(Path(runtime).iterdir())


def test_stop_says_when_there_is_nothing_to_stop(tmp_path, runtime, capsys):
    Path(runtime, "left-behind.rig").touch()
    assert running_rigs() == []
    assert (main(["stop"]), main(["stop", str(tmp_path)])) == (1, 1)
    assert capsys.readouterr().err.count("no rig is running") == 2


def test_sockets_are_never_put_where_others_could_reach_them(runtime):
    Path(runtime).chmod(0o777)
    with pytest.raises(rtctl.InputError, match="only you"):
        running_rigs()


def stop_when_armed(book, session):
    def stop():
        until(lambda: session.mode == Mode.RUNNING)
        rtctl.stop(book)

    threading.Thread(target=stop, daemon=True).start()


def test_stop_reaches_a_python_session_which_cannot_undo_it(tmp_path):
    book = tmp_path / "book"
    with rtctl.Session(write_patient(tmp_path), book) as session:
        session.arm()
        stop_when_armed(book, session)
        with pytest.raises(rtctl.RunError, match="stopped"):
            for _ in range(50):
                session.run_trial()
        session.reset()
        with pytest.raises(rtctl.RunError, match="rtctl stop"):
            session.arm()
        assert session.mode == Mode.DISABLED
        session.connection.require_not_stopped = lambda: None  # as if the stop had come just after that look
        with contextlib.suppress(rtctl.RunError):
            session.arm()
        until(lambda: session.mode == Mode.DISABLED, 30)
    assert running_rigs() == []


def test_stop_ends_a_wearables_rest_and_nothing_is_armed_after_it(tmp_path):
    events = []

    def listener(event):
        events.append(event["event"])
        if event["event"] == "rest":
            rtctl.stop()

    person = {"participant.id": "P07", "protocol.max_trials": 9, "protocol.rest_every": 1, "protocol.rest_s": 600}
    with pytest.raises(rtctl.RunError, match="rtctl stop"):
        rtctl.run(write_walk(tmp_path, person), tmp_path / "book", 3, lockstep=True, listener=listener)
    assert events.count("arming") == 1
