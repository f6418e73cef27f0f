"""An idle rig writes next to nothing, and all that is kept replays."""

import numpy as np
import pytest

import rtctl
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from rtctl_safety.faults import Fault
from rtctl_safety.modes import Event, Mode
from tests.rigs import write_experiment
from tests.service.tasks.cycles.walks import write_walk

RATE_HZ = 500
BYTES_PER_S = 30e6 / 3600


@pytest.fixture
def session(tmp_path):
    with rtctl.Session(write_experiment(tmp_path), tmp_path / "book", in_process=True) as session:
        yield session


def let_pass(session, seconds, event=Event.NONE):
    """As in real time, where ticks come without an order."""
    commander, runner = session.live.commander, session._rig._runner
    for _ in range(round(10 * seconds)):
        with commander._changed:
            runner.order(event)
            commander._keep(runner.run(round(0.1 / session.live.setup.limits.rig.period), linger=True))


def break_down(session):
    with session.live.commander._changed:
        session._rig._runner._host.monitor.head.fault.code = Fault.DEVICE
        let_pass(session, 0.1)


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def kept_ticks(folder):
    assert rtctl.replay_logbook(folder).identical and rtctl.verify(folder)["intact"]
    with Logbook.open(folder) as book:
        ticks = np.concatenate([segment.ticks for entry in book.files() if (segment := read_segment(folder, entry))])
    return ticks[np.argsort(ticks["sample"]["head"]["time"])]


@pytest.mark.parametrize("event", [Event.NONE, Event.GO_ON])
@pytest.mark.parametrize("mode", [Mode.DISABLED, Mode.HOLDING, Mode.FAULTED])
def test_an_idle_rig_writes_under_30_mb_an_hour(session, mode, event):
    if mode != Mode.DISABLED:
        session.arm()
        session.run_trial()
    if mode == Mode.FAULTED:
        break_down(session)
        let_pass(session, 6)
    before = size(session.book.folder)
    let_pass(session, 20, event)
    assert session.mode == mode
    session.close()
    assert size(session.book.folder) - before < 20 * BYTES_PER_S
    kept_ticks(session.book.folder)


def test_an_idle_wearable_writes_as_little_and_then_walks(tmp_path):
    with rtctl.WearableSession(write_walk(tmp_path), tmp_path / "book", in_process=True) as session:
        session.walk(1)
        before = size(tmp_path / "book")
        let_pass(session, 10)
        assert size(tmp_path / "book") - before < 10 * BYTES_PER_S
        session.walk(1)
    kept_ticks(tmp_path / "book")


@pytest.mark.parametrize("incident", [break_down, lambda session: let_pass(session, 0.1, Event.STOP)])
def test_every_tick_within_five_seconds_of_a_fault_or_stop_is_kept(session, incident):
    session.arm()
    let_pass(session, 8)
    session.run_trial()  # the seconds before reach back past it
    let_pass(session, 1)
    moment = session.live.time
    incident(session)
    let_pass(session, 8)
    session.close()
    ticks = kept_ticks(session.book.folder)
    times = ticks["sample"]["head"]["time"]
    near = np.round(RATE_HZ * (times[np.abs(times - moment) < 5 + 1e-6] - moment))
    assert near.tolist() == list(range(-5 * RATE_HZ, 5 * RATE_HZ + 1))
    assert not (np.abs(np.abs(times - moment) - 7) < 1).any()
    assert (Fault.DEVICE in ticks["command"]["head"]["fault"]["code"]) == (incident is break_down)


def test_the_seconds_before_the_loop_is_lost_are_kept(session, monkeypatch):
    session.arm()
    let_pass(session, 8)
    moment = session.live.time

    def lost():
        raise rtctl.RunError("the loop process died")

    monkeypatch.setattr(session._rig, "collect", lost)
    with pytest.raises(rtctl.RunError, match="died"):
        session.run_trial()
    session.close()
    times = kept_ticks(session.book.folder)["sample"]["head"]["time"]
    assert np.count_nonzero(times > moment - 5 + 1e-6) == 5 * RATE_HZ
