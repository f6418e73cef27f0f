import psutil
import pytest

from tests.rigs import arm, write_experiment

MOTION = "time_s,shoulder\n0,0\n0.5,0.1\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("experiment.toml", None, "No such file"),
        ("experiment.toml", "", "is missing"),
        ("experiment.toml", "rate_hz = = 1", "line 1"),
        ("model.xml", None, "no such file"),
        ("model.xml", arm()[:150], "XML"),
        ("model.xml", arm().replace("axis", "axes"), "axes"),
        ("model.xml", arm(mass="nan"), "NaN"),
        ("plant.xml", arm().replace("shoulder", "hip"), "no joint shoulder"),
        ("motion.csv", None, "motion.csv"),
        ("motion.csv", "", "motion.csv"),
        ("motion.csv", MOTION.replace("shoulder", "hip"), "no column 'shoulder'"),
        ("motion.csv", MOTION + "1,oops\n", "line 4"),
        ("motion.csv", MOTION + "0.2,0.2\n", "line 4"),
        ("motion.csv", MOTION + "1,inf\n", "line 4"),
        ("motion.csv", MOTION + "0.6,1.5\n", "shoulder needs a velocity"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_gets_exit_2_and_one_line_and_leaves_nothing(tmp_path, cli, name, content, cause):
    path = write_experiment(tmp_path)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    files, children = set(tmp_path.iterdir()), psutil.Process().children()
    for command in (["check", path], ["run", path, "--logbook", tmp_path / "new/book", "--trials", 1, "--json"]):
        status, out, err = cli(*command)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert name in err
        assert cause in err
    assert (set(tmp_path.iterdir()), psutil.Process().children()) == (files, children)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("chek", "chek"),
        ("check", "experiment"),
        ("check .", "directory"),
        ("run experiment.toml --trials 1", "--logbook"),
        ("run experiment.toml --logbook book --trials many", "many"),
        ("run experiment.toml --logbook book --trials -1", "at least 1"),
        ("run experiment.toml --logbook book --trials 1 --seed -1", "seed"),
        ("run experiment.toml --logbook model.xml --trials 1", "model.xml"),
        ("demo --trials 0", "at least 1"),
        ("status book", "book"),
        ("status .", "logbook"),
        ("replay book --json", "book"),
        ("rollback book", "book"),
        ("export book --trial 0 --out trial.csv", "book"),
        ("inspect gone.csv", "gone.csv"),
        ("inspect motion.csv --sample-rate-hz 0", "rate"),
        ("doctor --seconds nan", "--seconds"),
        ("doctor --rate-hz 0", "--rate-hz"),
    ],
)
def test_a_bad_argument_gets_exit_2_and_one_message_and_leaves_nothing(tmp_path, monkeypatch, cli, arguments, cause):
    monkeypatch.chdir(write_experiment(tmp_path).parent)
    files = set(tmp_path.iterdir())
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("rtctl: ")) == (2, "", 1)
    assert cause in err
    assert set(tmp_path.iterdir()) == files
