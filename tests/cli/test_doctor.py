import json

import numpy as np
import pytest

from rtctl.workflows.doctor.advice import advise
from rtctl.workflows.doctor.timing import TICK, judge


def punctual(count=10_000):
    ticks = np.zeros(count, TICK)
    ticks["due"] = 50 + 1e-3 * np.arange(count)
    ticks["woke"], ticks["answered"] = ticks["due"] + 2e-6, ticks["due"] + 42e-6
    return ticks


def test_a_punctual_host_holds_its_rate():
    timing = judge(punctual(), 1000)
    assert (timing.holds, timing.missed_share) == (True, 0)
    assert (timing.lateness_p99_s, timing.round_trip_median_s) == pytest.approx((2e-6, 40e-6))


@pytest.mark.parametrize(("skipped", "holds"), [(15, True), (25, False)])
def test_one_long_stall_is_enough_to_fail(skipped, holds):
    timing = judge(np.delete(punctual(), range(100, 100 + skipped)), 1000)
    assert timing.holds == holds
    assert (timing.longest_gap_s, timing.missed_share) == pytest.approx((skipped * 1e-3, skipped / 10_000))


def test_answers_that_come_too_late_are_missed():
    ticks = punctual()
    ticks["answered"][::20] += 9e-4
    timing = judge(ticks, 1000)
    assert (timing.holds, timing.missed_share) == (False, pytest.approx(0.05))


def test_advice_follows_what_was_found(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/version").write_text("Linux version 6.12 #1 SMP PREEMPT_RT")
    assert list(advise([], 0.001, 1, tmp_path)) == []
    governor = tmp_path / "sys/devices/system/cpu/cpu1/cpufreq/scaling_governor"
    governor.parent.mkdir(parents=True)
    governor.write_text("powersave\n")
    stall, priority, power = advise(["real-time priority (Operation not permitted)"], 0.05, 1, tmp_path)
    assert ("50 ms" in stall, "rtprio" in priority, "powersave" in power) == (True, True, True)


def test_the_command_measures_and_its_exit_status_is_its_verdict(launch):
    process = launch("doctor", "--seconds", 0.2, "--rate-hz", 500, "--json")
    found = json.loads(process.communicate(timeout=120)[0])
    (rate,) = found["rates"]
    assert 0 < rate["round_trip_median_s"] <= rate["round_trip_p99_s"]
    assert (process.returncode, found["holds_hz"]) == ((0, 500) if rate["holds"] else (1, None))
