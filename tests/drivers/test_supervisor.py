"""The driver host's judgement of frames, with time as an argument. A twin that gets no frame shows what one did."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtctl_drivers.frames import Drive, Frame, Request, command_layout, decode
from rtctl_drivers.supervisor import decide, inspect, new_supervisor, note_silence
from rtctl_safety.faults import Fault
from rtctl_safety.limits import Stop
from tests.safety.rigs import NOT_FINITE, PERIOD, WATCHDOG, leg

LAYOUT = command_layout(3, 2)
SUPPORT, PATIENCE = (1.0, 0.5), round(WATCHDOG / PERIOD)
payloads = st.binary(min_size=LAYOUT.itemsize, max_size=LAYOUT.itemsize)


class Bench:
    """A host whose rig stands at zero."""

    def __init__(self, stop=Stop.HOLD, limp=False):
        self.host, _, self.inbox = new_supervisor(leg(stop), limp)
        self.sample, self.fault, self.now = self.host.sample, self.host.monitor.head.fault, 0.0

    def frame(self, request=Request.DRIVE, values=SUPPORT, support=SUPPORT, **head):
        """The answer to the next sample, unless `head` says otherwise."""
        frame = Frame(LAYOUT)
        command = frame.command()
        command.values[:], command.support[:] = values, support
        fields = {"sequence": self.sample.head.sequence + 1, "time": self.now + PERIOD, "request": request} | head
        for name, value in fields.items():
            command.head[name] = value
        return frame.message.tobytes()

    def tick(self, data=b"", reading=0.0, fresh=True):
        self.now += PERIOD
        self.sample.head.time, self.sample.readings["value"] = self.now, reading
        if note_silence(self.host, self.now, fresh):
            inspect(self.host)
            decode(np.frombuffer(data, np.uint8).copy(), len(data), self.inbox.message)
            decide(self.host)
        return self.state()

    def state(self):
        return Drive(self.host.head.drive), self.host.head.released, self.fault.code, self.sample.applied.tolist()

    def ask(self, request, **fields):
        return self.tick(self.frame(request, **fields))

    def coast(self, ticks=30):
        return [self.tick() for _ in range(ticks)]


def idle():
    bench = Bench()
    for _ in range(8):
        bench.ask(Request.IDLE)
    return bench


def driving(**rig):
    bench = Bench(**rig)
    for request in [Request.PRELOAD] + 7 * [Request.DRIVE]:
        bench.ask(request)
    assert bench.state() == (Drive.DRIVING, 1, Fault.NONE, list(SUPPORT))
    return bench


def assert_ignored(start, data):
    bench, twin = start(), start()
    assert [bench.tick(data), *bench.coast()] == [twin.tick(), *twin.coast()]


def test_only_a_preload_and_then_a_drive_release_the_rig():
    for request in set(Request) - {Request.PRELOAD}:
        assert idle().ask(request) == (Drive.OFF, 0, Fault.NONE, [0, 0])
    bench = idle()
    assert bench.ask(Request.PRELOAD) == (Drive.PRELOADING, 0, Fault.NONE, list(SUPPORT))
    assert bench.ask(Request.DRIVE)[:2] == (Drive.DRIVING, 1)


def test_the_host_limits_commands_again():
    bench = driving()
    assert bench.ask(Request.DRIVE, values=(1e9, -1e9))[3] == [SUPPORT[0] + 1, SUPPORT[1] - 0.5]


def test_silence_is_bridged_for_a_watchdog_period_and_then_stops_the_rig():
    bench = driving()
    bench.ask(Request.DRIVE, values=(2, 1))
    states = bench.coast()
    assert states[:PATIENCE] == PATIENCE * [(Drive.DRIVING, 1, Fault.NONE, [2, 1])]
    assert states[PATIENCE] == (Drive.STOPPING, 1, Fault.WATCHDOG, list(SUPPORT))
    assert states[-1] == (Drive.OFF, 0, Fault.WATCHDOG, [0, 0])


def test_a_device_that_would_drop_the_rig_is_not_given_it():
    assert driving(limp=True).coast()[-1] == (Drive.STOPPED, 1, Fault.WATCHDOG, list(SUPPORT))


def test_a_fault_latches_until_a_reset_and_a_stop_cannot_be_reset():
    bench = driving()
    bench.coast(PATIENCE + 1)
    assert bench.ask(Request.RESET)[:3] == (Drive.STOPPING, 1, Fault.WATCHDOG)
    bench.coast()
    assert bench.ask(Request.PRELOAD)[:3] == (Drive.OFF, 0, Fault.WATCHDOG)
    assert bench.ask(Request.RESET)[:3] == (Drive.OFF, 0, Fault.NONE)
    assert bench.ask(Request.PRELOAD)[0] == Drive.PRELOADING


@pytest.mark.parametrize(("reading", "code"), [(math.nan, Fault.BAD_READING), (1.0, Fault.JUMP)])
def test_a_bad_sensor_hands_the_rig_to_the_device_at_once(reading, code):
    bench = driving()
    assert bench.tick(bench.frame(), reading)[:3] == (Drive.OFF, 0, code)


def test_a_silent_device_is_a_fault_after_a_watchdog_period():
    bench = driving()
    codes = [bench.tick(fresh=False)[2] for _ in range(PATIENCE + 1)]
    assert codes == PATIENCE * [Fault.NONE] + [Fault.STALE]


@pytest.mark.parametrize("bad", NOT_FINITE)
@pytest.mark.parametrize("field", ["values", "support"])
def test_a_command_that_is_not_finite_stops_the_rig_on_the_last_good_one(field, bad):
    assert driving().ask(Request.DRIVE, **{field: (1, bad)}) == (Drive.STOPPING, 1, Fault.BAD_COMMAND, list(SUPPORT))


@pytest.mark.parametrize(("start", "tempting"), [(idle, Request.PRELOAD), (driving, Request.DRIVE)])
@pytest.mark.parametrize(
    "head",
    [
        {"sequence": 8},
        {"sequence": 3},
        {"sequence": -(2**63)},
        {"sequence": 10},
        {"sequence": 2**63 - 1},
        {"sequence": 11, "time": 11 * PERIOD},
        {"time": 10 * PERIOD},
        {"time": 9 * PERIOD - 1.01 * WATCHDOG},
        *({"time": time} for time in NOT_FINITE),
        {"request": -1},
        {"request": 6},
    ],
    ids=str,
)
def test_a_repeated_expired_future_or_unknown_frame_moves_nothing_now_or_later(start, tempting, head):
    """Eight samples have been answered."""
    assert_ignored(start, start().frame(**{"request": tempting, "values": (9, 4)} | head))


def test_a_late_answer_is_used_until_it_expires():
    bench = driving()
    late = bench.frame(values=(2, 1))
    bench.coast(PATIENCE)
    assert bench.tick(late) == (Drive.DRIVING, 1, Fault.NONE, [2, 1])


def test_repeating_a_frame_does_not_feed_the_watchdog():
    bench, twin = driving(), driving()
    frame = bench.frame()
    assert [bench.tick(frame) for _ in range(31)] == [twin.tick(frame), *twin.coast()]


@given(st.sampled_from([idle, driving]), st.binary(max_size=400))
def test_arbitrary_bytes_move_nothing(start, data):
    assert_ignored(start, data)


@given(st.sampled_from([idle, driving]), payloads)
def test_arbitrary_bytes_in_a_frames_envelope_move_nothing(start, payload):
    assert_ignored(start, Frame(LAYOUT).message[:3].tobytes() + payload)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(Stop), st.booleans(), st.lists(st.tuples(st.sampled_from(Request), payloads), max_size=12))
def test_whatever_timely_frames_hold_the_device_gets_legal_commands(stop, limp, frames):
    bench, timely = driving(stop=stop, limp=limp), 3 + 3 * 8  # the envelope, sequence, time and request
    applied = [bench.state()[3]]
    applied += [bench.tick(bench.frame(request)[:timely] + payload[timely - 3 :])[3] for request, payload in frames]
    applied += [state[3] for state in bench.coast(80)]
    assert bench.state()[0] in (Drive.OFF, Drive.STOPPED)
    assert (np.clip(applied, (-10, -4), (20, 8)) == applied).all()
    steps = np.diff(applied, axis=0)
    np.testing.assert_allclose(np.clip(steps, (-3, -0.5), (1, 2)), steps, atol=1e-12)
