"""Checks of a driver's class. They open the device and read it, and never release it."""

import os
import time
from dataclasses import replace

import numpy as np

from rtctl_drivers.conformance.findings import Finding, Nonconforming, expect, run_checks
from rtctl_drivers.driver import Description, Driver, DriverConfig
from rtctl_drivers.frames import Frame, command_layout, sample_layout
from rtctl_drivers.handshake import find_mismatch
from rtctl_drivers.messages import pack, unpack
from rtctl_safety.errors import InputError

READS = 40
UNKNOWN_KEY = "no_such_setting"


def check_class(kind: type[Driver], config: DriverConfig) -> list[Finding]:
    bench = _Bench(kind, config)
    try:
        return run_checks(
            [
                ("opens without changing the thread's priority", bench.open),
                ("describes the experiment's rig", bench.describe),
                ("reads finite values, in time", bench.read),
                ("can be stopped twice, reset, and still read", bench.stop_twice),
                ("refuses an unknown setting", bench.refuse_unknown_key),
                ("opens again after closing", bench.reopen),
            ]
        )
    finally:
        bench.close()


class _Bench:
    def __init__(self, kind: type[Driver], config: DriverConfig) -> None:
        self._kind, self._config, self._is_open = kind, config, False

    def open(self) -> None:
        before = os.sched_getscheduler(0), os.sched_getparam(0)
        self._driver = self._kind(self._config)
        self._is_open, self._opened_at = True, time.monotonic()
        after = os.sched_getscheduler(0), os.sched_getparam(0)
        os.sched_setscheduler(0, *before)
        expect(after == before, f"it left the thread at priority {after[1].sched_priority}")

    def describe(self) -> None:
        self._device = device = self._driver.describe()
        expect(Description.from_message(unpack(pack(device.to_message()))) == device, "it changes on the wire")
        mismatch = find_mismatch(self._config.wanted, device)
        expect(mismatch is None, str(mismatch))
        expect(self._kind.preview(self._config) in (None, device), "preview and describe disagree")
        sizes = len(device.measured), len(device.commanded)
        frame = Frame(sample_layout(*sizes, len(device.signals)))
        frame.row["readings"]["value"] = frame.row["readings"]["rate"] = np.nan
        self._sample = frame.sample()
        self._driver.attach(frame, Frame(command_layout(*sizes)))

    def read(self) -> None:
        period, watchdog = 1 / self._device.rate_hz, self._config.watchdog_s
        ticks = [self._tick(period) for _ in range(READS)]
        stamps = [stamp for stamp, _ in ticks if stamp is not None]
        expect(len(stamps) > max(1, READS * period / watchdog), f"only {len(stamps)} of {READS} reads gave a sample")
        expect((np.diff(stamps) > 0).all(), "the time of a sample was not later than that of the one before")
        cost, step = np.median([cost for _, cost in ticks]), np.median(np.diff(stamps))
        if self._driver.answer_within_s is None:
            expect(cost < period, f"read and write take {cost:.2g} s, and the period is {period:g} s")
        else:
            expect(cost > 0.5 * period, "it owns the clock, but read does not wait for the device")
            expect(step < 1.5 * period, f"its samples come {step:.2g} s apart, and the period is {period:g} s")

    def stop_twice(self) -> None:
        self._driver.stop()
        self._driver.stop()
        self._driver.reset()
        self.read()

    def refuse_unknown_key(self) -> None:
        self.close()
        try:
            self._kind(replace(self._config, settings=self._config.settings | {UNKNOWN_KEY: 1})).close()
        except InputError as error:
            expect(UNKNOWN_KEY in str(error), f"its message does not name the key: {error}")
        else:
            raise Nonconforming("a misspelt key would go unnoticed")

    def reopen(self) -> None:
        try:
            self.open()
        except InputError as error:
            raise Nonconforming(str(error)) from error
        self.describe()
        self.read()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._driver.stop()
            self._driver.close()

    def _tick(self, period: float) -> tuple[float | None, float]:
        """As the host does while the device is stopped. Returns a new sample's time, and how long the calls took."""
        if self._driver.answer_within_s is None:
            time.sleep(period)
        sample, began = self._sample, time.monotonic()
        sample.head.time = began - self._opened_at
        fresh = self._driver.read(sample)
        expect(isinstance(fresh, bool | np.bool_), f"read returned {fresh!r}, not True or False")
        if not fresh:
            return None, time.monotonic() - began
        names = [channel.name for channel in self._device.measured]
        for name, reading in zip(names, sample.readings, strict=True):
            expect(np.isfinite(reading["value"]) and not np.isinf(reading["rate"]), f"it read {name} as {reading}")
        for index, channel in enumerate(self._device.commanded):
            if channel.kind == "position":
                sample.applied[index] = sample.readings["value"][names.index(channel.name)]
        self._driver.write(sample.applied)
        return float(sample.head.time), time.monotonic() - began
