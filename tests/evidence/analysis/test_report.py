import io
import re

import pytest

import rtctl
from rtctl.cli import main
from rtctl.evidence.analysis.report.sources import _learning_curves
from rtctl.logbook.entries import Trial
from tests.rigs import arm, write_experiment

CLAIMS = """claims = [
    {name = "<script>learns", metric = "error_ratio", at_most = 0.5},
    {name = "is perfect", metric = "final_rms_error", at_most = 0},
]"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("lab"), "$a^$<b>"
    model, plant = (arm(mass=mass).replace("shoulder", "$a^$&lt;b>") for mass in (1.0, 1.2))
    rtctl.run(write_experiment(folder, model=model, plant=plant, names=[name]), folder / "book", 2, in_process=True)
    return folder


def test_a_logbooks_page_stands_alone_judges_claims_and_keeps_text_as_text(lab):
    (lab / "claims.toml").write_text(CLAIMS)
    claims = rtctl.report(lab / "book", lab / "page.html", lab / "claims.toml")
    assert [claim["status"] for claim in claims] == ["passed", "failed", "passed"]
    page = (lab / "page.html").read_text()
    assert "&lt;script&gt;learns" in page and "<script" not in page and "<b>" not in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert rtctl.receipts(lab / "book")[0]["config_sha256"] in page


def test_a_round_trip_in_lockstep_is_not_given_as_measured(lab):
    assert "missing" in rtctl.receipts(lab / "book")[0]["round_trip_median_s"]
    assert rtctl.metrics(lab / "book")["timing"]["round_trip_p99_s"] is None


def test_a_claim_about_a_logbook_picks_no_cases(lab):
    (lab / "picked.toml").write_text('claims = [{name = "a", metric = "faults", at_most = 0, where.seed = 0}]')
    with pytest.raises(rtctl.InputError, match=r"picked\.toml.*no cases"):
        rtctl.report(lab / "book", lab / "page.html", lab / "picked.toml")


def test_legs_and_reference_trials_get_curves_of_their_own():
    kinds = [{"leg": "left"}, {"leg": "right"}, {"leg": "left", "kind": "reference"}, {"leg": "left"}]
    curves = _learning_curves([Trial(index, 0, "", True, None, 1.0, kind) for index, kind in enumerate(kinds)])
    assert [curve.trials for curve in curves] == [[0, 3], [1], [2]]


def test_claims_print_where_the_locale_lacks_their_characters(lab, monkeypatch):
    (lab / "claims.toml").write_text(CLAIMS)
    monkeypatch.setattr("sys.stdout", screen := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["report", str(lab / "book"), "--out", str(lab / "a.csv"), "--claims", str(lab / "claims.toml")]) == 0
    assert b"is perfect" in screen.buffer.getvalue()


def test_an_undeclared_comparison_is_shown_as_exploratory(lab):
    (lab / "plan.toml").write_text('pairs = [{reference = "book", candidate = "book"}]')
    assert rtctl.report(lab / "plan.toml", lab / "plan.html")[0]["status"] == "exploratory"


@pytest.mark.parametrize(("source", "out"), [("book", "page.pdf"), ("book", "book/inputs/a.csv"), (".", "a.html")])
def test_a_wrong_source_or_place_is_refused(lab, source, out):
    assert main(["report", str(lab / source), "--out", str(lab / out)]) == 2
    assert not (lab / out).exists()
