"""The packaged ankle experiment with some keys changed, and what its logbook holds."""

import shutil
import tomllib

import numpy as np

import rtctl
from rtctl.config.examples import example
from rtctl.logbook.book import Logbook
from rtctl.logbook.segment import read_segment
from tests.support.emulators.examples import rewrite

WALK = example("ankle/walk.toml")
PEAK = 45.0
RIGHT = tomllib.loads(WALK.read_text())["legs"][0]
TWO_LEGS = {"legs": [RIGHT, {key: name.replace("right", "left") for key, name in RIGHT.items()}], "driver.legs": 2}
# A busy machine may make a cycle invalid, but must not stop the rig.
PATIENT = {
    "limits.watchdog_s": 1.0,
    "limits.torque": 1e6,
    "limits.torque_rate": 1e9,
    "limits.tracking_error": 1e6,
    "limits.position": [-100, 100],
    "limits.velocity": 1e3,
}


def write_walk(folder, keys=None):
    """`keys` maps dotted keys to values, and None removes one."""
    shutil.copyfile(WALK, folder / "walk.toml")
    rewrite(folder / "walk.toml", {"reference.file": str(WALK.parent / "torque.csv"), **(keys or {})})
    return folder / "walk.toml"


def walk(folder, cycles, keys=None, **options):
    return rtctl.run(write_walk(folder, keys), folder / "book", cycles, **{"in_process": True} | options)


def all_ticks(folder):
    with Logbook.open(folder / "book") as book:
        segments = [read_segment(book.folder, file) for file in sorted(book.files())]
    return np.concatenate([segment.ticks for segment in segments if segment])


def true_torque(ticks, leg=0):
    return ticks["sample"]["truth"]["positions"]["value"][:, 3 * leg]


def pushes(ticks, leg=0):
    """How many times the device was asked for more than a twentieth of its peak."""
    asked = (ticks["command"]["targets"]["value"][:, 3 * leg] > PEAK / 20) & (ticks["legs"]["level"][:, leg] > 0)
    return int(np.count_nonzero(np.diff(asked.astype(int)) > 0))


def status(folder):
    return rtctl.status(folder / "book")


def assert_replays(folder):
    found = rtctl.replay_logbook(folder / "book")
    assert found.identical
    assert found.ticks_compared == len(all_ticks(folder))
