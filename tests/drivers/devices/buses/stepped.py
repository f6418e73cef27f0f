"""The real loop, host and driver, with an emulator behind a real pseudo-terminal, on a clock that the test turns."""

import numpy as np

from rtctl.realtime.control.controller import ControllerState, as_words, store
from rtctl.realtime.control.plan import new_plan
from rtctl.realtime.control.tick import is_waiting, tick
from rtctl.service.rig.rig import driver_config
from rtctl_drivers.frames import Frame, sample_layout
from rtctl_drivers.host import Host, Report
from rtctl_drivers.registry import find_driver
from rtctl_drivers.supervisor import decide, inspect, note_silence
from rtctl_safety.modes import Event

PATIENT_S = 5.0  # so that a healthy reply is never missed on a busy computer


class Bench:
    """An open driver and its emulator."""

    def __init__(self, planned, emulator):
        self.planned, self.emulator, self.now = planned, emulator, emulator.clock()
        emulator.clock = lambda: self.now
        order = driver_config(planned, 0)
        self.driver = find_driver(order.settings["kind"])(order)
        self.driver.patience = PATIENT_S
        self.sample = Frame(sample_layout(len(order.wanted.measured), len(order.wanted.commanded))).sample()

    def wait(self, seconds):
        self.emulator.catch_up()
        self.now += seconds
        self.emulator.catch_up()

    def read(self):
        """The positions, or None."""
        return self.sample.readings["value"].copy() if self.driver.read(self.sample) else None

    def drive(self, command):
        self.read()
        self.driver.release()
        self.driver.write(np.array(command, float))
        self.wait(0.001)

    def expect_silence(self):
        self.driver.patience = 0.002

    @property
    def torques(self):
        return self.emulator.data.qfrc_applied.copy()


class SteppedRig:
    """Stands in for the processes. `on_tick` may strike a blow, and `diary` has the true plant."""

    stop_counter = None

    def __init__(self, emulator):
        self._emulator, self.is_loop_dead, self.on_tick, self.diary = emulator, False, lambda: None, []

    def connect(self, planned, seed):
        self.bench = Bench(planned, self._emulator)
        return self.bench.driver.describe()

    def start(self, planned):
        limits, self.report, self._orders, self._ticks = planned.limits, Report(), [], 0
        self._host = Host(self.bench.driver, limits, False, bool, self.report)
        self._loop = ControllerState(limits, planned.setup.controller_settings)
        self._plan = new_plan(len(limits.measured), len(limits.commanded), 2, 2, 0)
        return []

    def order(self, event, plan=None):
        self._orders.append((event, plan))

    def collect(self):
        controller, rows = self._loop.controller, []
        while self._orders:
            controller.order.event, plan = self._orders.pop(0)
            self._plan = plan or self._plan
        while len(rows) < 100 and (controller.order.event != Event.NONE or not is_waiting(controller)):
            rows += self.step()
        return np.concatenate([np.empty(0, self._loop.layout), *rows])

    def step(self):
        host, loop, period, data = self._host, self._loop, self.bench.planned.experiment.period, self._emulator.data
        self.bench.wait(period)
        self._ticks += 1
        self.diary.append((self.bench.now, *data.qpos, *data.qvel, *data.qfrc_applied))
        self.on_tick()
        supervisor, now, rows = host._supervisor, self._ticks * period, []
        if note_silence(supervisor, now, host._read(now)):
            inspect(supervisor)
            if not self.is_loop_dead:
                rows = [np.empty(1, loop.layout)]
                loop.row.sample[:] = host._sample.words
                tick(loop.controller, self._plan)
                store(loop.row, as_words(rows[0])[0])
                loop.controller.order.event = Event.NONE
                supervisor.inbox_words[:] = loop.row.command
            decide(supervisor)
            host._apply(bool(supervisor.head.released))
        return rows

    def close(self):
        self.bench.driver.stop()
        self.bench.driver.close()
        return self.report.device_error or None
