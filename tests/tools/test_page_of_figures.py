import sys

import numpy as np
import pytest

from tools import bench
from tools.benchmarks import page, rows


@pytest.fixture
def write(tmp_path, monkeypatch):
    """The page after `--write-only`, from one row's samples that were saved under these conditions."""
    (copy := tmp_path / "performance.md").write_text("before\n<!-- turnaround -->\nold\n<!-- /turnaround -->\nafter\n")
    monkeypatch.setattr(bench, "PAGE", copy)
    monkeypatch.setattr(sys, "argv", ["bench", "--write-only", "--results", str(tmp_path)])

    def write(**conditions):
        usual = {"pauses": [0.75, 0.25, 0.125], "_quick": False, "_other_work": 0.0, "_machine": "a computer"}
        np.savez(tmp_path / "turnaround.npz", **usual | conditions)
        assert bench.main() == 0
        return copy.read_text()

    return write


def test_a_row_replaces_only_its_section_and_shows_its_misses(write):
    text = write()
    assert text.startswith("before\n<!-- turnaround -->\n## ")
    assert text.endswith("*a computer*\n<!-- /turnaround -->\nafter\n")
    assert "| 0.25 s | yes |" in text
    assert "| 0.75 s | **no** |" in text


@pytest.mark.parametrize("conditions", [{"_quick": True}, {"_other_work": 0.5}])
def test_a_quick_or_disturbed_run_stays_off_the_page(write, conditions):
    assert "\nold\n" in write(**conditions)


@pytest.mark.parametrize("name", rows.ALL)
def test_the_page_has_a_place_for_each_row(name, tmp_path):
    (copy := tmp_path / "performance.md").write_bytes(bench.PAGE.read_bytes())
    page.replace_section(copy, name, "a new section")
    assert copy.read_text(encoding="utf-8").count("a new section") == 1
