"""The checks that test_lsl.py runs in its namespace, against pylsl's own outlets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pylsl
import pytest

from rtctl_drivers.sensors.lsl import LslStream
from rtctl_safety.errors import InputError

REFUSALS = [
    ({"name": "Nothing", "timeout_s": 0.1}, "there is no stream 'Nothing'"),
    ({"name": "Twin"}, "must tell these streams apart: 'Twin' from 'left', 'Twin' from 'right'"),
    ({"name": "Markers"}, "carries text"),
    ({"name": "Plate", "columns": {"heel": "Mz"}}, "its labels are Fx, Fy, Fz"),
    ({"name": "Twin", "source_id": "left", "columns": {"heel": 3}}, "an index from 0 to 2"),
]


def outlet(name, source, labels=None, form="double64"):
    info = pylsl.StreamInfo(name, "test", 3, 100, form, source)
    if labels:
        info.set_channel_labels(labels)
    return pylsl.StreamOutlet(info)


def check_refusal(settings, words):
    with pytest.raises(InputError, match=words):
        LslStream(settings, ["heel"], Path())


def check_samples(plate):
    sensor = LslStream({"name": "Plate", "columns": {"heel": "Fz", "first": 0}}, ["heel", "Fy", "first"], Path())
    plate.push_sample([9, 9, 9], 1.0)  # before anyone listens

    def push():
        plate.wait_for_consumers(60)
        for step in range(3):
            plate.push_sample([1, 2, 3 + step], 1000.0 + step)

    pusher = threading.Thread(target=push)
    pusher.start()
    assert [sensor.read() for _ in range(3)] == [(1000.0 + step, [3 + step, 2, 1]) for step in range(3)]
    pusher.join()
    return sensor


def main():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert {route.split()[0] for route in routes} == {"lo"}, "run this through test_lsl.py"
    outlets = [outlet("Plate", "plate", ["Fx", "Fy", "Fz"]), outlet("Markers", "markers", form="string")]
    outlets += [outlet("Twin", side) for side in ("left", "right")]
    with ThreadPoolExecutor(len(REFUSALS)) as pool:
        refusals = [pool.submit(check_refusal, *refusal) for refusal in REFUSALS]
        sensor = check_samples(outlets[0])
        for refusal in refusals:
            refusal.result()
    outlets.clear()
    with pytest.raises(OSError, match="has gone"):
        sensor.read()
    print("all checked")


if __name__ == "__main__":
    main()
