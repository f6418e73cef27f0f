import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rtctl
from rtctl.config.continuous import load_continuous
from rtctl.config.examples import example
from rtctl.config.experiment import Experiment, is_continuous, load_experiment
from rtctl.workflows.identify.inquiry import load_inquiry
from rtctl_drivers.section import Section
from tests.rigs import DEFAULTS, write_experiment


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rate_hz": None}, "rate_hz is missing"),
        ({"model": None}, "model is missing"),
        ({"rate_hz": None, "rate": 500}, "rate is not a known key; did you mean rate_hz?"),
        ({"limits.velocty": 1}, "limits.velocty is not a known key; did you mean velocity?"),
        ({"velocity": 1}, "velocity is not a known key; did you mean limits.velocity?"),
        ({"limits.max_step": 1}, "limits.max_step is not a known key; did you mean learning.max_step?"),
        ({"driver.position_nois": 1}, "driver.position_nois is not a known key; did you mean position_noise?"),
        ({"mode": "velocity"}, "mode should be 'torque' or 'position', not 'velocity'"),
        ({"limits.velocity": {"shoulder": -1}}, "limits.velocity.shoulder should be greater than 0, not -1"),
        ({"limits.velocity": {"knee": 1}}, "limits.velocity.knee is not one of the joints it applies to: shoulder"),
        ({"limits.position": [1, -1]}, "limits.position should be [lower, upper] with lower below upper"),
        ({"limits.torque": 50}, "limits.torque may only tighten the model's limit"),
        ({"feedback.position_weight": 1}, "feedback takes bandwidth_rad_s or weights, not both"),
        ({"feedback.bandwidth_rad_s": 400}, "feedback.bandwidth_rad_s"),
        ({"model.file": 3}, "model.file should be a path in quotes"),
        ({"model.file": "a\0b"}, "model.file should be a path"),
        ({"model.file": "~no-such-user/a.xml"}, "a.xml: there is no such file"),
        ({"driver.kind": "simm"}, "there is no driver 'simm'"),
    ],
)
def test_a_wrong_key_is_named_with_its_cause(tmp_path, keys, message):
    with pytest.raises(rtctl.InputError) as caught:
        rtctl.check(write_experiment(tmp_path, keys))
    assert message in str(caught.value)
    assert str(caught.value).startswith(str(tmp_path))


@pytest.mark.parametrize("key", ["rate_hz", "limits.velocity", "limits.torque", "feedback.bandwidth_rad_s"])
@pytest.mark.parametrize("value", [True, "5", float("inf"), float("nan"), 0, -1, 10**400])
def test_only_a_finite_positive_number_is_a_limit(tmp_path, key, value):
    with pytest.raises(rtctl.InputError, match=f"experiment.toml: {key} should"):
        load_experiment(write_experiment(tmp_path, {key: value}))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# 20 µm\n{text}".encode("cp1252"),
    ],
)
def test_the_file_reads_the_same_as_windows_saves_it(tmp_path, resave):
    path = write_experiment(tmp_path)
    clean = load_experiment(path)
    path.write_bytes(resave(path.read_text()))
    assert load_experiment(path) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"rate_hz = 500\nrate_hz = 1\n", "line 2"),
        (b"[model\n", "line 1"),
        (b"\x89PNG\r\n\x1a\n\0\0", "line 1"),
        (b"a = " + b"[" * 5000, "nested"),
        (b"a = " + b"1" * 5000, "digits"),
        (b"#" * 2_000_000, "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_toml_is_refused(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(rtctl.InputError, match=f"bad.toml: .*{cause}"):
        load_experiment(tmp_path / "bad.toml")


SCALARS = st.one_of(st.booleans(), st.integers(), st.floats(), st.text("a.~/ ", max_size=3))


@given(st.sampled_from(list(DEFAULTS)), SCALARS | st.lists(SCALARS) | st.dictionaries(st.just("shoulder"), SCALARS))
def test_any_value_is_read_or_refused_by_its_key(tmp_path_factory, key, value):
    path = write_experiment(tmp_path_factory.getbasetemp() / "any", {key: value})
    try:
        assert isinstance(load_experiment(path), Experiment)
    except rtctl.InputError as error:
        assert key in str(error)


def test_the_packaged_experiments_load():
    paths = list(example("").glob("*/*.toml"))
    assert paths
    inquiries = [path for path in paths if "[[candidates]]" in path.read_text()]
    assert all(load_inquiry(path).candidates for path in inquiries)
    for path in set(paths) - set(inquiries):
        assert (load_continuous(path).reference if is_continuous(path) else load_experiment(path).model).file.is_file()


def test_the_manual_names_every_key():
    manual = "".join(path.read_text() for path in (example("").parent / "docs").glob("*.md"))
    own = ("Experiment", "ModelSettings", "Feedback", "Phase", "Homing", "LinkSettings", "Reference")
    keys = [key for kind in Section.__subclasses__() if kind.__name__ in own for key in kind.model_fields]
    assert len(keys) > 30
    assert [key for key in keys if not re.search(rf"[`.[]{key}[]`.]", manual)] == []
