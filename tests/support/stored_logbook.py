"""Makes the small logbook that the tests keep as an example of the stored format.

python -m tests.support.stored_logbook

Run it only when the format changes on purpose: the point of the example is that old logbooks still replay.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import rtctl
from tests.rigs import write_experiment

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests/evidence/replay/stored"
KEYS = {"rate_hz": 100, "feedback.bandwidth_rad_s": 12, "model.delay_s": 0.01}


def main() -> None:
    host = {"node": lambda: "example", "release": lambda: "example"}
    with tempfile.TemporaryDirectory() as scratch, mock.patch.multiple("platform", **host):  # type: ignore[call-overload]
        folder = Path(scratch)
        rtctl.run(write_experiment(folder, KEYS), folder / "book", 2, in_process=True)
        rtctl.rollback(folder / "book")
        rtctl.run(write_experiment(folder, KEYS | {"learning.max_step": 0.05}), folder / "book", 1, in_process=True)
        content = b"".join(path.read_bytes() for path in (folder / "book").rglob("*") if path.is_file())
        if any(str(place).encode() in content for place in (folder, ROOT)):
            sys.exit("the logbook holds a path of this computer")
        shutil.rmtree(STORED, ignore_errors=True)
        shutil.copytree(folder / "book", STORED)
    print(f"{len(content) >> 10} KiB; {rtctl.replay_logbook(STORED)}")


if __name__ == "__main__":
    main()
