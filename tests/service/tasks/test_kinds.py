import pytest

import rtctl
from rtctl.service.tasks.kinds import TASKS


def test_nothing_reads_a_new_kind_of_task_as_one_of_the_others(tmp_path, monkeypatch):
    def juggling(experiment, logbook):
        raise rtctl.RunError(f"{experiment.name} has reached its own task")

    monkeypatch.setitem(TASKS, "juggling", juggling)
    (tmp_path / "balls.toml").write_text('mode = "juggling"\nballs = 3\n')
    with pytest.raises(rtctl.RunError, match="has reached its own task"):
        rtctl.run(tmp_path / "balls.toml", tmp_path / "book", 1)
