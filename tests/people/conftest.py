from dataclasses import replace

import pytest

from rtctl.config.people import Participant, Protocol
from rtctl.people import Moment, Visit


class Time:
    def __init__(self):
        self.now = Moment(1000.0, 1.7e9, "first boot", "lab")

    def __call__(self):
        return self.now

    def passes(self, seconds):
        self.jumps(uptime_s=self.now.uptime_s + seconds, wall_s=self.now.wall_s + seconds)

    def jumps(self, **changes):
        self.now = replace(self.now, **changes)


@pytest.fixture
def time():
    return Time()


@pytest.fixture
def visit(tmp_path, time):
    def open_visit(logbook="book", who="P07", continuous=False, **protocol):
        return Visit(Participant(id=who), Protocol(**protocol), tmp_path / logbook, continuous=continuous, clock=time)

    return open_visit


@pytest.fixture
def attempt(time):
    def make(visit, valid=True, seconds=2.0):
        slot = visit.upcoming()
        visit.begin(slot, seconds)
        time.passes(seconds)
        visit.end(valid, seconds)
        return slot

    return make
